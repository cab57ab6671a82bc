//! Which roots are this repository's? Not those of another checkout that lies inside it.

use std::fs;

use iacup_testkit::Sandbox;

use super::versions::relative;
use super::{assert_locked, differences, files_of, git_in, project, publish};
use crate::report::items;

/// Only the older commit pins this version.
const OLDER: &str = "1.5.5";

/// A locked project whose one root is `app`. Its branch `old` has another pin, the root `retired`,
/// and no lock.
fn with_history() -> Sandbox {
    let sandbox = project();
    publish::terraform(&sandbox, &[OLDER, "1.5.7", "1.9.8"]);
    let repository = git_in(&sandbox, "");
    repository.commit(&[(".terraform-version", OLDER), ("retired/main.tf", "")]);
    repository.git("branch old");

    repository.git("mv retired app");
    sandbox.write(".terraform-version", "1.9.8\n");
    sandbox.iacup("init").ok();
    repository.commit(&[]);
    sandbox
}

/// The directories that `status --recursive` reports on, when it is run in `dir`.
#[track_caller]
fn roots_from(sandbox: &Sandbox, dir: &str) -> Vec<String> {
    let run = sandbox.run_in(dir, "iacup status --recursive --json");
    let report = run.ok().json();
    let roots = items(&report["directories"]).iter();
    roots
        .map(|root| relative(sandbox, &root["directory"]))
        .collect()
}

/// Asserts that no command at the top reads or writes the checkout of `old` that is in `folder`.
#[track_caller]
fn assert_is_left_alone(sandbox: &Sandbox, folder: &str) {
    assert!(sandbox.path(folder).join("retired/main.tf").exists());
    let before = files_of(sandbox);
    let mut faults = Vec::new();
    for command in [
        "lock --recursive --check",
        "lock --recursive",
        "status --recursive",
        "install --recursive",
        "outdated --recursive",
        "upgrade --recursive",
        "init",
        "sbom --recursive",
    ] {
        let run = sandbox.iacup(command);
        let printed = format!("{}{}", run.stdout, run.stderr);
        if !run.output.status.success() || printed.contains(folder) || printed.contains(OLDER) {
            faults.push(format!("`{command}` reads it"));
        }
        for name in differences(&before, &files_of(sandbox)) {
            faults.push(format!("`{command}` writes {name}"));
            match before.get(&name) {
                Some(contents) => fs::write(sandbox.path(name), contents).unwrap(),
                None => fs::remove_file(sandbox.path(name)).unwrap(),
            }
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn a_worktree_that_this_clone_excludes_is_another_checkout() {
    let sandbox = with_history();
    git_in(&sandbox, "").git("worktree add .worktrees/old old");
    sandbox.write(".git/info/exclude", ".worktrees/\n");
    assert_is_left_alone(&sandbox, ".worktrees/old");
}

#[test]
fn a_worktree_that_nothing_ignores_is_another_checkout() {
    let sandbox = with_history();
    git_in(&sandbox, "").git("worktree add app/previous old");
    assert_is_left_alone(&sandbox, "app/previous");
}

#[test]
fn a_worktree_that_a_committed_rule_ignores_is_another_checkout() {
    let sandbox = with_history();
    let repository = git_in(&sandbox, "");
    repository.commit(&[(".gitignore", ".worktrees/\n")]);
    repository.git("worktree add .worktrees/old old");
    assert_is_left_alone(&sandbox, ".worktrees/old");
}

#[test]
fn a_clone_inside_the_repository_is_another_checkout() {
    for rule in ["", "scratch/\n"] {
        let sandbox = with_history();
        git_in(&sandbox, "").git("clone --branch old . scratch/copy");
        sandbox.write(".git/info/exclude", rule);
        assert_is_left_alone(&sandbox, "scratch/copy");
    }
}

#[test]
fn a_worktree_inside_a_linked_worktree_is_another_checkout() {
    let mut sandbox = with_history();
    git_in(&sandbox, "").git("worktree add ../linked");
    sandbox.project = sandbox.root.join("linked");
    git_in(&sandbox, "").git("worktree add .worktrees/old old");
    assert_is_left_alone(&sandbox, ".worktrees/old");
}

#[test]
fn init_takes_no_version_from_the_files_of_another_checkout() {
    let sandbox = with_history();
    git_in(&sandbox, "").git("worktree add .worktrees/old old");
    sandbox.write(
        ".worktrees/old/Dockerfile",
        "FROM hashicorp/terraform:1.5.7\n",
    );
    sandbox
        .iacup("init --dry-run --json")
        .ok()
        .never_mentions("Dockerfile");
}

/// Other clones have such a folder, and they must all find the same roots.
#[test]
fn a_plain_folder_is_searched_though_this_clone_excludes_it() {
    let sandbox = with_history();
    sandbox.write(".git/info/exclude", "app/\n");
    assert_eq!(roots_from(&sandbox, ""), ["", "app"]);
}

#[test]
fn the_roots_of_a_submodule_are_the_repositorys_own() {
    let sandbox = with_history();
    let repository = git_in(&sandbox, "");
    repository.git("clone --branch old . vendored");
    repository.git("submodule add https://git.example.test/vendored.git vendored");
    let roots = ["", "app", "vendored", "vendored/retired"];

    // A submodule that was a clone first has a `.git` folder, and any other a `.git` file.
    assert!(sandbox.path("vendored/.git").is_dir());
    assert_eq!(roots_from(&sandbox, ""), roots);
    repository.git("submodule absorbgitdirs");
    assert!(sandbox.path("vendored/.git").is_file());
    assert_eq!(roots_from(&sandbox, ""), roots);

    sandbox.iacup("lock --recursive").ok();
    assert!(sandbox.read("iacup.lock").contains(OLDER));
}

#[test]
fn the_clones_in_a_folder_that_is_no_repository_are_searched() {
    let mut sandbox = with_history();
    git_in(&sandbox, "").git("clone --branch old . ../checkouts/copy");
    sandbox.project = sandbox.root.join("checkouts");
    assert_eq!(roots_from(&sandbox, ""), ["", "copy", "copy/retired"]);
}

#[test]
fn a_command_inside_a_worktree_sees_that_worktrees_roots() {
    let mut sandbox = with_history();
    git_in(&sandbox, "").git("worktree add .worktrees/next");
    sandbox.write(".git/info/exclude", ".worktrees/\n");
    let outer_lock = sandbox.path("iacup.lock");
    let outer_text = sandbox.read(&outer_lock);

    sandbox.project = sandbox.path(".worktrees/next");
    sandbox.write("added/.terraform-version", "1.5.7\n");
    assert_eq!(roots_from(&sandbox, ""), ["", "added", "app"]);
    sandbox.iacup("lock --recursive").ok();
    assert_locked(&sandbox);
    assert!(sandbox.read("iacup.lock").contains("1.5.7"));
    assert_eq!(sandbox.read(outer_lock), outer_text);
}

#[test]
fn prune_keeps_what_a_known_worktree_runs() {
    let sandbox = with_history();
    git_in(&sandbox, "").git("worktree add .worktrees/old old");
    sandbox.run_in(".worktrees/old", "iacup install").ok();
    sandbox.iacup("install terraform@1.5.7").ok();
    sandbox.iacup("prune").ok().shows("1.5.7");
    sandbox
        .run_in(".worktrees/old/retired", "iacup which terraform")
        .ok()
        .shows(OLDER);
}
