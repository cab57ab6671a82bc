//! Counts what happened, so that a run in which little did cannot pass.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::generate;
use super::project::{Request, Source, Spelling, UNIT_SOURCE};
use super::steps::{Action, History, Invocation, OtherLock, Step, Trouble};
use super::tools::{Hooks, Tools};
use crate::e2e::providers::ENGINES;

/// What a run must have met.
const KINDS: [&str; 38] = [
    "Terraform 1.5",
    "Terraform 1.15",
    "OpenTofu",
    "Terragrunt 0.67",
    "Terragrunt 1.0",
    "Kustomize",
    "kubectl",
    "hooks on init-from-module",
    "a Git ref",
    "a constraint",
    "tfr://",
    "get_env",
    "run_cmd",
    "a second call",
    "a removed call",
    "a moved tag",
    "a new version",
    "a branch with no lock",
    "a branch with another lock",
    "a switch back",
    "a fresh clone",
    "a user's file",
    "an edit of a served file",
    "lock",
    "lock --upgrade",
    "init",
    "init -upgrade",
    "init -lockfile=readonly",
    "get",
    "plan",
    "apply",
    "locked mode",
    "--config",
    "a server that is down",
    "a bad source",
    "failing code",
    "a kill",
    "two runs at once",
];

#[derive(Default)]
pub struct Coverage {
    kinds: BTreeMap<&'static str, usize>,
    /// The runs of `plan`, `apply` and `build` under a lock, before a history's closing one.
    pub code_runs: usize,
    pub successful_code_runs: usize,
    /// The runs of hooks by the tool alone that were looked for under iacup.
    pub compared_hooks: usize,
    /// How often a file that the tool alone kept was looked for under iacup.
    pub compared_files: usize,
}

impl Coverage {
    pub fn count(&mut self, kinds: Vec<&'static str>) {
        for kind in kinds {
            *self.kinds.entry(kind).or_default() += 1;
        }
    }

    pub fn add(&mut self, of_history: &Self) {
        for (kind, count) in &of_history.kinds {
            *self.kinds.entry(kind).or_default() += count;
        }
        self.code_runs += of_history.code_runs;
        self.successful_code_runs += of_history.successful_code_runs;
        self.compared_hooks += of_history.compared_hooks;
        self.compared_files += of_history.compared_files;
    }

    pub fn print(&self) {
        println!(
            "{} of {} runs of code succeeded; {} hooks and {} files were compared",
            self.successful_code_runs, self.code_runs, self.compared_hooks, self.compared_files
        );
    }

    pub fn check(&self) -> Result<()> {
        let is_missing = |kind: &&str| !self.kinds.contains_key(kind);
        let missing: Vec<&str> = KINDS.into_iter().filter(is_missing).collect();
        ensure!(missing.is_empty(), "no history met these: {missing:?}");
        ensure!(
            self.successful_code_runs * 2 > self.code_runs,
            "most runs of code failed, so little was checked"
        );
        ensure!(self.compared_hooks > 0, "no hook was compared");
        ensure!(self.compared_files > 0, "no file was compared");
        Ok(())
    }
}

/// A few seeds whose histories have every kind between them.
pub fn seeds_of_every_kind() -> Vec<u64> {
    let candidates: Vec<History> = (0..200).map(generate::history).collect();
    let mut missing = BTreeSet::from(KINDS);
    let mut seeds = Vec::new();

    while !missing.is_empty() {
        let gain = |history: &&History| kinds_of_history(history).intersection(&missing).count();
        let best = candidates.iter().max_by_key(gain).unwrap();
        assert!(gain(&best) > 0, "no history has these: {missing:?}");
        missing = &missing - &kinds_of_history(best);
        seeds.push(best.seed);
    }
    seeds
}

fn kinds_of_history(history: &History) -> BTreeSet<&'static str> {
    let of_steps = history.steps.iter().flat_map(kinds_of_step);
    of_steps
        .chain(kinds_of_tools(history.project.tools))
        .collect()
}

pub fn kinds_of_tools(tools: Tools) -> Vec<&'static str> {
    let tool = tools.started();
    let mut kinds = vec![match tool.name {
        "terraform" if tool.version == ENGINES[0].1 => "Terraform 1.5",
        "terraform" => "Terraform 1.15",
        "tofu" => "OpenTofu",
        "terragrunt" if tool.is_old_terragrunt() => "Terragrunt 0.67",
        "terragrunt" => "Terragrunt 1.0",
        "kustomize" => "Kustomize",
        _ => "kubectl",
    }];
    if tools.hooks() >= Hooks::OnFetch {
        kinds.push("hooks on init-from-module");
    }
    kinds
}

pub fn kinds_of_step(step: &Step) -> Vec<&'static str> {
    let kind = match step {
        Step::SetSource { call, source, .. } => return kinds_of_source(call, *source),
        Step::Run(invocations) => return invocations.iter().flat_map(kinds_of_run).collect(),
        Step::RemoveCall { .. } => "a removed call",
        Step::MoveRef { .. } => "a moved tag",
        Step::PublishVersion { .. } => "a new version",
        Step::StartBranch(OtherLock::None) => "a branch with no lock",
        Step::StartBranch(OtherLock::Upgraded) => "a branch with another lock",
        Step::SwitchBranch => "a switch back",
        Step::FreshClone => "a fresh clone",
        Step::WriteFile { .. } => "a user's file",
        Step::EditServedFile { .. } => "an edit of a served file",
        Step::Lock { upgrades: true, .. } => "lock --upgrade",
        Step::Lock { .. } => "lock",
        Step::RunInTrouble(_, Trouble::ServerDown) => "a server that is down",
        Step::RunInTrouble(_, Trouble::BadSource) => "a bad source",
        Step::RunInTrouble(_, Trouble::FailingCode) => "failing code",
        Step::Kill(..) => "a kill",
        Step::RunAtOnce(_) | Step::RunBesideLock(_) => "two runs at once",
    };
    vec![kind]
}

fn kinds_of_source(call: &str, source: Source) -> Vec<&'static str> {
    let mut kinds = vec![match source.request {
        Request::Ref(_) => "a Git ref",
        Request::Version(_) if call == UNIT_SOURCE => "tfr://",
        Request::Version(_) => "a constraint",
    }];
    match source.spelling {
        Spelling::GetEnv => kinds.push("get_env"),
        Spelling::RunCmd => kinds.push("run_cmd"),
        Spelling::Literal | Spelling::Local => {}
    }
    if call == "beta" {
        kinds.push("a second call");
    }
    kinds
}

fn kinds_of_run(invocation: &Invocation) -> Vec<&'static str> {
    let mut kinds = vec![match invocation.action {
        Action::Init => "init",
        Action::InitUpgrade => "init -upgrade",
        Action::InitReadOnly => "init -lockfile=readonly",
        Action::Get => "get",
        Action::Plan => "plan",
        Action::Apply => "apply",
        Action::Build => "build",
    }];
    if invocation.in_locked_mode {
        kinds.push("locked mode");
    }
    if invocation.names_config {
        kinds.push("--config");
    }
    kinds
}
