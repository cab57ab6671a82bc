//! Runs commands in both worlds, and judges each by the rules of the lock.
//!
//! The tool alone follows the shimmed world: it repeats every run that got through there. A run
//! that iacup stopped is not repeated, since the worlds would drift apart, unless it lost a file.
//! Then the tool alone shows whether it loses that file too.

use std::collections::BTreeSet;
use std::process::Command;
use std::thread;
use std::time::Duration;

use super::code::{self, Difference};
use super::coverage::Coverage;
use super::files::{self, Change, Snapshot};
use super::lock::{LOCK_FILE, Lock};
use super::process::{Outcome, PATIENCE, run_within};
use super::project::{FOLDERS, Project, Request, UNIT_SOURCE};
use super::steps::{Invocation, Trouble};
use super::upstream::{Package, Upstream};
use super::violation::{Kind, Verdict, Violation};
use super::worlds::World;

/// What is unusual about a run.
#[derive(Clone, Copy, PartialEq)]
pub enum Circumstance {
    None,
    Trouble(Trouble),
    KilledAfter(Duration),
    BesideLock,
}

/// A unit's source, as far as Terragrunt decides by it whether to fetch.
#[derive(PartialEq)]
struct Fetch {
    folder: usize,
    package: Package,
    request: Request,
}

pub struct Referee {
    pub shimmed: World,
    pub alone: World,
    pub upstream: Upstream,
    pub project: Project,
    pub coverage: Coverage,
    /// The steps so far, with each command and how it ended.
    pub transcript: String,
    /// The ways in which the history has failed so far.
    pub failures: BTreeSet<Kind>,
    /// What the last shimmed command printed on stderr.
    last_output: String,
    /// The fetches whose hooks have run in the shimmed world, in a run that was not repeated. When
    /// the tool alone catches up, those hooks are not due again.
    fetched_ahead: Vec<Fetch>,
    runs: usize,
}

impl Referee {
    pub fn new(shimmed: World, alone: World, upstream: Upstream, project: Project) -> Self {
        let mut referee = Self {
            shimmed,
            alone,
            upstream,
            project,
            coverage: Coverage::default(),
            transcript: String::new(),
            failures: BTreeSet::new(),
            last_output: String::new(),
            fetched_ahead: Vec::new(),
            runs: 0,
        };
        referee.write_project();
        referee
    }

    pub fn write_project(&mut self) {
        for world in [&mut self.shimmed, &mut self.alone] {
            world.write_project(&self.project, &self.upstream.owner);
        }
    }

    pub fn note(&mut self, text: &str) {
        self.transcript += &format!("      {text}\n");
    }

    pub fn fail(&mut self, violation: Violation) {
        self.failures.insert(violation.kind);
        self.transcript += &format!("  !!! {:?}: {}\n", violation.kind, violation.detail);
        for line in std::mem::take(&mut self.last_output).lines() {
            self.note(&format!("| {line}"));
        }
    }

    /// Takes a verdict after which the history can go on, so that one fault hides no other.
    fn judge(&mut self, verdict: Verdict) {
        if let Err(violation) = verdict {
            self.fail(violation);
        }
    }

    pub fn lock(&self) -> Verdict<Option<Lock>> {
        match self.shimmed.read(LOCK_FILE) {
            Some(text) => Lock::parse(&text).map(Some),
            None => Ok(None),
        }
    }

    fn run_name(&self) -> String {
        format!("run{}", self.runs)
    }

    /// Runs one of iacup's own commands, or one that it advised.
    pub fn run_line(&mut self, mut command: Command) -> Verdict<Outcome> {
        let upgrades = command
            .get_args()
            .any(|word| word == "--upgrade" || word == "upgrade");
        let lock_before = self.lock()?;
        let outcome = run_within(&mut command, PATIENCE);
        self.record(&command, &outcome, Circumstance::None)?;

        let Some(before) = lock_before else {
            self.lock()?;
            return Ok(outcome);
        };
        let after = self.lock_that_was_there()?;
        self.judge(after.check_nothing_in_use_went(&before, &self.project));
        if !upgrades {
            self.judge(after.check_nothing_moved(&before));
        }
        Ok(outcome)
    }

    pub fn lock_command(&self) -> Command {
        self.shimmed
            .sandbox
            .line("", "iacup lock --recursive --full")
    }

    /// Runs these at once in the shimmed world, and checks everything that must hold afterwards.
    pub fn run(
        &mut self,
        invocations: &[Invocation],
        circumstance: Circumstance,
    ) -> Verdict<Vec<Outcome>> {
        self.runs += 1;
        let lock_before = self.lock()?;
        let mut work_before = self.shimmed.snapshot();
        if matches!(circumstance, Circumstance::KilledAfter(_)) {
            work_before.forget_states();
        }

        let outcomes = self.run_shimmed(invocations, circumstance)?;

        if let Some(before) = &lock_before {
            for (invocation, outcome) in invocations.iter().zip(&outcomes) {
                self.judge(self.check_code(*invocation, outcome));
            }
            self.judge(self.check_lock(before, invocations, &outcomes, circumstance));
        }
        let runs: Vec<_> = invocations.iter().copied().zip(&outcomes).collect();
        let verdict = self.compare(&runs, circumstance, &work_before, lock_before.is_some());
        self.judge(verdict);
        Ok(outcomes)
    }

    fn run_shimmed(
        &mut self,
        invocations: &[Invocation],
        circumstance: Circumstance,
    ) -> Verdict<Vec<Outcome>> {
        let command = |invocation: &_| self.command(&self.shimmed, *invocation, circumstance);
        let mut commands: Vec<Command> = invocations.iter().map(command).collect();
        let mut limit = PATIENCE;
        match circumstance {
            Circumstance::BesideLock => commands.push(self.lock_command()),
            Circumstance::KilledAfter(delay) => limit = delay,
            Circumstance::Trouble(Trouble::ServerDown) => self.upstream.go_down(),
            _ => {}
        }

        let outcomes = run_at_once(&mut commands, limit);
        self.upstream.come_back();

        for (command, outcome) in commands.iter().zip(&outcomes) {
            self.record(command, outcome, circumstance)?;
        }
        Ok(outcomes)
    }

    fn command(
        &self,
        world: &World,
        invocation: Invocation,
        circumstance: Circumstance,
    ) -> Command {
        let mut command = world.command(invocation, &self.run_name());
        if circumstance == Circumstance::Trouble(Trouble::FailingCode) {
            command.env("TF_VAR_fail", "true");
        }
        command
    }

    fn record(
        &mut self,
        command: &Command,
        outcome: &Outcome,
        circumstance: Circumstance,
    ) -> Verdict {
        let program = command.get_program().to_string_lossy();
        let mut line = program.rsplit('/').next().unwrap_or_default().to_owned();
        for argument in command.get_args() {
            line += &format!(" {}", argument.display());
        }
        let words = outcome.words(&self.run_name());
        let words: Vec<&str> = words.into_iter().collect();
        let status = outcome.run.output.status;
        self.note(&format!("$ {line}: {status} {}", words.join(" ")));
        for said in outcome.iacup_said().lines() {
            self.note(&format!("  {said}"));
        }
        self.last_output = outcome.run.stderr.clone();

        if outcome.run.stderr.contains("panicked") {
            return Err(Kind::Crash.because("it panicked"));
        }
        if outcome.was_killed && !matches!(circumstance, Circumstance::KilledAfter(_)) {
            return Err(Kind::Crash.because("it hung, or a signal ended it"));
        }
        Ok(())
    }

    fn lock_that_was_there(&self) -> Verdict<Lock> {
        self.lock()?
            .ok_or_else(|| Kind::LockUnreadable.because("iacup.lock is gone"))
    }

    /// How the code of the last run differed from the lock's.
    pub fn differences(&self, folder: usize, outcome: &Outcome) -> Verdict<Vec<Difference>> {
        Ok(code::differences(
            &outcome.words(&self.run_name()),
            &self.project.calls[folder],
            &self.lock_that_was_there()?,
            &self.upstream,
        ))
    }

    fn check_code(&self, invocation: Invocation, outcome: &Outcome) -> Verdict {
        if !invocation.runs_code() || !outcome.succeeded() {
            return Ok(());
        }

        let message = outcome.iacup_said();
        for difference in self.differences(invocation.folder, outcome)? {
            let is_unlocked = difference.violation.kind == Kind::UnlockedCodeRan;
            let needs_refusal = is_unlocked && invocation.in_locked_mode;
            if needs_refusal || !difference.is_named_in(&message, &self.upstream.owner) {
                return Err(difference.violation);
            }
        }
        Ok(())
    }

    fn check_lock(
        &self,
        before: &Lock,
        invocations: &[Invocation],
        outcomes: &[Outcome],
        circumstance: Circumstance,
    ) -> Verdict {
        let after = self.lock_that_was_there()?;
        after.check_nothing_moved(before)?;
        after.check_nothing_in_use_went(before, &self.project)?;
        if circumstance == Circumstance::BesideLock {
            return Ok(());
        }
        after.check_versions_were_kept(before, &self.project)?;

        let may_add = invocations.iter().any(|run| run.may_add_to_lock());
        let is_explained = |added: &str| {
            let mut outcomes = outcomes.iter();
            outcomes.any(|outcome| outcome.was_killed || outcome.iacup_said().contains(added))
        };
        for added in after.added_since(before) {
            if !may_add {
                let detail = format!("{added} was added by a run that may add nothing");
                return Err(Kind::LockChangedWrongly.because(detail));
            }
            if !is_explained(&added) {
                let detail = format!("{added} was added, and not named on stderr");
                return Err(Kind::LockChangedWrongly.because(detail));
            }
        }
        Ok(())
    }

    /// Repeats the runs with the tool alone, and compares the hooks and the files.
    fn compare(
        &mut self,
        runs: &[(Invocation, &Outcome)],
        circumstance: Circumstance,
        work_before: &Snapshot,
        has_lock: bool,
    ) -> Verdict {
        let shimmed = Change {
            before: work_before,
            after: &self.shimmed.snapshot(),
        };
        let alone_before = self.alone.snapshot();

        let mut alike_folders = Vec::new();
        for (invocation, outcome) in runs {
            let mut both_got_through = false;
            if outcome.got_through() || !shimmed.keeps_everything() {
                let alone_outcome = self.run_alone(*invocation, outcome, circumstance);
                both_got_through = outcome.got_through() && alone_outcome.got_through();
            }
            self.compare_hooks(invocation.folder, both_got_through);
            if both_got_through {
                alike_folders.push(FOLDERS[invocation.folder]);
            }
        }

        // With no lock the tool decides what to replace, by the modules that it finds. Those may
        // differ, since the tool alone has never been held to a lock.
        if !has_lock && !work_before.has_same_modules_as(&alone_before) {
            return Ok(());
        }
        let alone = Change {
            before: &alone_before,
            after: &self.alone.snapshot(),
        };
        self.coverage.compared_files += files::check_kept(&shimmed, &alone)?;
        for folder in alike_folders {
            files::check_new_states(&shimmed, &alone, folder)?;
        }
        Ok(())
    }

    /// Where iacup did without the server, the tool alone needs it to do the same.
    fn run_alone(
        &mut self,
        invocation: Invocation,
        shimmed_outcome: &Outcome,
        circumstance: Circumstance,
    ) -> Outcome {
        let was_server_down = circumstance == Circumstance::Trouble(Trouble::ServerDown);
        if was_server_down && !shimmed_outcome.got_through() {
            self.upstream.go_down();
        }
        let mut command = self.command(&self.alone, invocation, circumstance);
        let outcome = run_within(&mut command, PATIENCE);
        self.upstream.come_back();

        if outcome.run.output.status != shimmed_outcome.run.output.status {
            self.note(&format!("  the tool alone: {}", outcome.run.output.status));
        }
        outcome
    }

    /// More hooks may run under iacup, which fetches again when the lock has changed.
    pub fn compare_hooks(&mut self, folder: usize, both_got_through: bool) {
        let Some(source) = self.project.calls[folder].get(UNIT_SOURCE) else {
            return;
        };
        let fetch = Fetch {
            folder,
            package: source.package,
            request: source.request,
        };
        let is_of_fetch = |hook: &String| hook.ends_with("init-from-module");
        let ran = self.shimmed.take_hooks(FOLDERS[folder]);
        let mut due = self.alone.take_hooks(FOLDERS[folder]);

        if !both_got_through {
            if ran.iter().any(is_of_fetch) {
                self.fetched_ahead.push(fetch);
            }
            return;
        }
        if self.fetched_ahead.contains(&fetch) {
            self.fetched_ahead.retain(|ahead| *ahead != fetch);
            due.retain(|hook| !is_of_fetch(hook));
        }

        self.coverage.compared_hooks += due.len();
        let mut rest = ran.iter();
        for hook in &due {
            if !rest.any(|candidate| candidate == hook) {
                let detail = format!("the tool alone ran {due:?}, and under iacup it ran {ran:?}");
                return self.fail(Kind::HookSkipped.because(detail));
            }
        }
    }
}

fn run_at_once(commands: &mut [Command], limit: Duration) -> Vec<Outcome> {
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for command in commands {
            threads.push(scope.spawn(move || run_within(command, limit)));
        }
        threads.into_iter().map(|run| run.join().unwrap()).collect()
    })
}
