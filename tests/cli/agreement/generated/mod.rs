//! The commands agree on random repositories.
//!
//! A failure prints its seed and its repository. `IACUP_AGREEMENT_SEED` chooses another seed, and
//! `IACUP_AGREEMENT_CASES` tries so many seeds from there on.

mod features;
mod generator;
mod releases;
mod repository;

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use iacup_testkit::Sandbox;
use serde_json::Value;

use super::store::assert_repair_keeps_receipts;
use super::versions::{self, Use};
use super::{clone_with, files_of};
use crate::report::{items, text};
use features::Feature;
use generator::generate;
use releases::Wave;
use repository::{Repository, VersionFrom};

/// These have every `Feature` between them, which a change to the generator must keep true. The
/// first makes `init` put a pin in a folder with no code, whose entry no root shares.
const DEFAULT_SEEDS: [u64; 6] = [0, 100, 101, 102, 104, 105];
const CHECK: &str = "lock --recursive --check";

fn number_in(variable: &str) -> Option<u64> {
    let text = std::env::var(variable).ok()?;
    match text.parse() {
        Ok(number) => Some(number),
        Err(error) => panic!("{variable}: {error}"),
    }
}

fn seeds() -> Vec<u64> {
    let first = number_in("IACUP_AGREEMENT_SEED");
    let count = number_in("IACUP_AGREEMENT_CASES");
    if first.is_none() && count.is_none() {
        return DEFAULT_SEEDS.to_vec();
    }
    let first = first.unwrap_or(0);
    (first..first + count.unwrap_or(1)).collect()
}

/// Checks a property on each seed's repository. The property returns how many `effects` it saw, and
/// the default seeds must give one for each repository on average, or they would prove little.
fn for_each_seed(effects: &str, property: fn(&Repository) -> usize) {
    let mut failed = Vec::new();
    let mut seen = 0;
    for seed in seeds() {
        let repository = generate(seed);
        match catch_unwind(AssertUnwindSafe(|| property(&repository))) {
            Ok(count) => seen += count,
            Err(_) => {
                eprintln!("seed {seed} failed. Its repository began as:\n{repository}");
                failed.push(seed);
            }
        }
    }
    assert!(
        failed.is_empty(),
        "repeat one with IACUP_AGREEMENT_SEED=N, for N in {failed:?}"
    );
    if seeds() == DEFAULT_SEEDS {
        assert!(seen >= DEFAULT_SEEDS.len(), "only {seen} {effects}");
    }
}

/// Whether a pin names one version.
fn is_exact(request: &str) -> bool {
    request.split('.').count() == 3 && !request.contains(' ')
}

#[test]
fn the_default_seeds_have_every_kind_of_input() {
    let mut missing = BTreeSet::from(Feature::ALL);
    for seed in DEFAULT_SEEDS {
        let repository = generate(seed);
        missing.retain(|feature| !repository.has(*feature));
    }
    assert!(missing.is_empty(), "no repository has {missing:?}");
}

/// A machine that meets the repository when every release is out, and has some installed.
fn late_arrival(repository: &Repository) -> Sandbox {
    let sandbox = repository.check_out();
    repository.publish(&sandbox, Wave::Second);
    repository.install_beforehand(&sandbox);
    sandbox
}

/// Runs a command that writes a first lock, and asserts that the check passes and that each root
/// that `is_decided` has its Terraform locked. Returns how many such roots there are.
fn assert_first_lock(
    repository: &Repository,
    command: &str,
    is_decided: fn(VersionFrom) -> bool,
) -> usize {
    let sandbox = late_arrival(repository);
    sandbox.iacup(command).ok();
    sandbox.iacup(CHECK).ok();

    let locked = versions::locked(&sandbox);
    let mut decided = 0;
    for root in &repository.roots {
        if is_decided(root.version_from) {
            let used = Use::new(&root.dir, "terraform");
            assert!(locked.contains_key(&used), "`{command}` left out {used:?}");
            decided += 1;
        }
    }
    decided
}

#[test]
fn the_check_passes_after_init() {
    for_each_seed("roots were locked", |repository| {
        // `init` takes no version from a range alone.
        assert_first_lock(repository, "init", |from| from != VersionFrom::Constraint)
    });
}

#[test]
fn the_check_passes_after_a_first_lock() {
    for_each_seed("roots were locked", |repository| {
        // A root whose version only a workflow states is a gap to `lock`.
        if repository.has(Feature::Workflow) {
            return 0;
        }
        assert_first_lock(repository, "lock --recursive --full", |_| true)
    });
}

/// Whether `lock --upgrade` may move the use that a row of `status` describes. It edits no pin, so
/// an exact pin and a ruleset's version stay.
fn is_floating(row: &Value) -> bool {
    let is_pinned = row["source"]["kind"] == "pin" && !text(&row["name"]).starts_with("registry.");
    !(is_pinned && is_exact(text(&row["request"])))
}

/// Runs a command that upgrades a copy of the project, and returns what is locked afterwards.
fn locked_after(sandbox: &Sandbox, command: &str) -> BTreeMap<Use, Value> {
    let machine = clone_with(sandbox, &files_of(sandbox));
    machine.iacup(command).ok();
    machine.iacup(CHECK).ok();
    versions::locked(&machine)
}

/// Returns how many uses moved.
fn assert_upgrades_agree(repository: &Repository) -> usize {
    let sandbox = repository.check_out();
    sandbox.iacup(repository.first_lock()).ok();
    let before = versions::locked(&sandbox);
    repository.publish(&sandbox, Wave::Second);

    // A fresh home has no cached lists of versions from before the second wave.
    let newcomer = clone_with(&sandbox, &files_of(&sandbox));
    repository.install_beforehand(&newcomer);
    let allowed = versions::allowed(&newcomer);
    let upgraded = locked_after(&sandbox, "upgrade --recursive");
    let relocked = locked_after(&sandbox, "lock --recursive --upgrade");

    let mut faults = String::new();
    let mut moved = 0;
    for (used, row) in before.iter().filter(|(_, row)| is_floating(row)) {
        let taken = release_in(&upgraded[used]);
        if taken != release_in(row) {
            moved += 1;
        }
        let other = release_in(&relocked[used]);
        if other != taken {
            faults += &format!("{used:?}: `upgrade` takes {taken}, `lock --upgrade` {other}\n");
        }
        // `outdated` describes a module in Git by its ref, and not by a version.
        let is_in_git = used.name.starts_with("module:github.com");
        if !is_in_git && allowed.get(used) != Some(&Value::from(taken)) {
            let other = allowed.get(used);
            faults += &format!("{used:?}: `upgrade` takes {taken}, `outdated` allows {other:?}\n");
        }
    }
    assert!(faults.is_empty(), "\n{faults}");
    moved
}

/// The commit of a module in Git, or else the version, from a row of `status`.
fn release_in(row: &Value) -> &str {
    row["commit"].as_str().unwrap_or(text(&row["version"]))
}

#[test]
fn outdated_allows_what_both_upgrades_take_and_the_check_passes_after_each() {
    for_each_seed("uses moved", assert_upgrades_agree);
}

/// What `iacup which` answers in each directory that has an answer without a lock.
fn answers_of_which(repository: &Repository, sandbox: &Sandbox) -> BTreeMap<Use, String> {
    let mut questions = Vec::new();
    for root in &repository.roots {
        if root.version_from != VersionFrom::Workflow {
            questions.push(Use::new(&root.dir, "terraform"));
        }
    }
    if repository.has(Feature::ProviderPin) {
        questions.push(Use::new("plugins", "acme/thing"));
    }

    let mut answers = BTreeMap::new();
    for used in questions {
        let which = sandbox.run_in(&used.directory, &format!("iacup which {}", used.name));
        answers.insert(used, which.ok().stdout);
    }
    answers
}

/// Returns how many packages were removed.
fn assert_prune_changes_no_answer(repository: &Repository, sandbox: &Sandbox) -> usize {
    let before = answers_of_which(repository, sandbox);
    let report = sandbox.iacup("prune . --json").ok().json();
    assert_eq!(answers_of_which(repository, sandbox), before);
    items(&report["removed"]).len()
}

#[test]
fn which_answers_the_same_before_and_after_prune() {
    for_each_seed("packages were removed", |repository| {
        assert_prune_changes_no_answer(repository, &late_arrival(repository))
    });
}

/// A machine that locked and installed the repository before the second wave came.
fn early_arrival(repository: &Repository) -> Sandbox {
    let sandbox = repository.check_out();
    sandbox.iacup(repository.first_lock()).ok();
    sandbox.iacup("install --recursive").ok();
    repository.publish(&sandbox, Wave::Second);
    sandbox
}

#[test]
fn a_locked_repository_keeps_all_that_it_needs_through_prune_and_a_repair() {
    for_each_seed("packages were repaired", |repository| {
        let sandbox = early_arrival(repository);
        repository.install_beforehand(&sandbox);
        assert_prune_changes_no_answer(repository, &sandbox);
        let repaired = assert_repair_keeps_receipts(&sandbox);
        sandbox.iacup("install --recursive --offline").ok();
        repaired
    });
}
