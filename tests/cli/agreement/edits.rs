//! What will the repository be? A command that edits pins locks what `lock` then reads from disk.

use std::path::Path;

use iacup_testkit::Sandbox;
use serde_json::Value;

use super::versions::{self, Use};
use super::{Job, assert_locked, differences, files_of, project, publish, workflow};
use crate::hcl::calling;
use crate::report::{items, text};
use crate::requiring;

/// A project with these roots. Each has a constraint, and so an entry in the lock that differs from
/// that of a folder with a pin and no code.
fn with_roots(roots: &[&str]) -> Sandbox {
    let sandbox = project();
    publish::terraform(&sandbox, &["1.3.9", "1.5.5", "1.5.7", "1.9.8"]);
    for root in roots {
        sandbox.write(format!("{root}/main.tf"), requiring(">= 1.0"));
    }
    sandbox
}

fn with_workflow(jobs: &[Job<'_>]) -> Sandbox {
    let roots: Vec<&str> = jobs.iter().flat_map(|job| job.folders).copied().collect();
    let sandbox = with_roots(&roots);
    sandbox.write(".github/workflows/ci.yml", workflow(jobs));
    sandbox
}

/// Runs `init`, and asserts that it puts a pin in a folder below the top that has no code, and
/// leaves nothing for `lock` or for a second `init` to do.
#[track_caller]
fn assert_init_pins_and_locks(sandbox: &Sandbox) {
    let report = sandbox.iacup("init --json").ok().json();
    let is_without_code = |pin: &Value| {
        let folder = Path::new(text(&pin["file"])).parent().unwrap();
        folder != sandbox.project && !folder.join("main.tf").exists()
    };
    assert!(
        items(&report["pinned"]).iter().any(is_without_code),
        "{report}"
    );

    assert_locked(sandbox);
    sandbox.iacup("init").ok().says("nothing to change");
}

#[track_caller]
fn assert_runs(sandbox: &Sandbox, root: &str, version: &str) {
    let locked = versions::locked(sandbox);
    assert_eq!(locked[&Use::new(root, "terraform")]["version"], version);
}

const LEGACY: Job<'_> = Job {
    version: "1.5.x",
    folders: &["legacy/a", "legacy/b"],
};

const LIVE: Job<'_> = Job {
    version: "1.9.x",
    folders: &["live/a", "live/b", "live/c"],
};

#[test]
fn init_locks_the_pin_that_it_puts_in_a_folder_with_no_code() {
    let sandbox = with_workflow(&[LEGACY, LIVE]);
    assert_init_pins_and_locks(&sandbox);
    assert_runs(&sandbox, "legacy/a", "1.5.7");
    assert_runs(&sandbox, "live/a", "1.9.8");
}

#[test]
fn init_locks_the_pins_of_several_such_folders() {
    let oldest = Job {
        version: "1.3.x",
        folders: &["attic/a", "attic/b"],
    };
    let sandbox = with_workflow(&[oldest, LEGACY, LIVE]);
    assert_init_pins_and_locks(&sandbox);
    assert_runs(&sandbox, "attic/b", "1.3.9");
    assert_runs(&sandbox, "legacy/b", "1.5.7");
}

#[test]
fn init_locks_such_a_pin_inside_a_folder_that_has_another() {
    let outer = Job {
        version: "1.5.x",
        folders: &["legacy/a", "legacy/b", "legacy/c"],
    };
    let inner = Job {
        version: "1.3.x",
        folders: &["legacy/attic/a", "legacy/attic/b"],
    };
    let sandbox = with_workflow(&[outer, inner, LIVE]);
    assert_init_pins_and_locks(&sandbox);
    assert_runs(&sandbox, "legacy/attic/a", "1.3.9");
}

#[test]
fn init_locks_such_a_pin_when_it_is_exact() {
    let exact = Job {
        version: "1.5.5",
        ..LEGACY
    };
    let sandbox = with_workflow(&[exact, LIVE]);
    assert_init_pins_and_locks(&sandbox);
    assert_runs(&sandbox, "legacy/a", "1.5.5");
}

#[test]
fn init_locks_such_a_pin_in_a_folder_that_has_other_files() {
    let sandbox = with_workflow(&[LEGACY, LIVE]);
    sandbox.write("legacy/README.md", "");
    sandbox.write("live/README.md", "");
    assert_init_pins_and_locks(&sandbox);
}

#[test]
fn the_dry_run_of_init_shows_the_entry_of_such_a_pin() {
    let sandbox = with_workflow(&[LEGACY, LIVE]);
    let before = files_of(&sandbox);
    let dry_run = sandbox.iacup("init --dry-run").ok();
    assert!(differences(&before, &files_of(&sandbox)).is_empty());
    dry_run
        .shows("+[tools.terraform.\"1.5\"]")
        .shows("+[tools.terraform.\"1.9\"]");
}

/// A locked project with a pin at the top, and two roots below `legacy`.
fn locked_project() -> Sandbox {
    let sandbox = with_roots(&["legacy/a", "legacy/b", "live/a"]);
    sandbox.write(".terraform-version", "1.9\n");
    sandbox.iacup("lock --recursive --full").ok();
    sandbox
}

#[test]
fn pin_in_a_folder_with_no_code_locks_that_folder_and_the_roots_below() {
    let sandbox = locked_project();
    sandbox.run_in("legacy", "iacup pin terraform@1.5").ok();
    assert_locked(&sandbox);
    assert_runs(&sandbox, "legacy/a", "1.5.7");
}

#[test]
fn pin_in_a_called_module_locks_the_root_that_this_makes_of_it() {
    let sandbox = locked_project();
    sandbox.write("live/a/call.tf", calling("net", "../../net"));
    sandbox.write("net/main.tf", requiring(">= 1.2"));
    sandbox.iacup("lock --recursive").ok();

    sandbox.run_in("net", "iacup pin terraform@1.5").ok();
    assert_locked(&sandbox);
    assert_runs(&sandbox, "net", "1.5.7");
}

#[test]
fn unpin_drops_the_entries_of_a_folder_whose_only_file_it_removes() {
    for unpin in ["-C legacy unpin terraform", "-C legacy unpin terraform -r"] {
        let sandbox = locked_project();
        sandbox.write("legacy/.terraform-version", "1.5\n");
        sandbox.iacup("lock --recursive").ok();

        sandbox.iacup(unpin).ok();
        assert!(!sandbox.path("legacy/.terraform-version").exists());
        assert_locked(&sandbox);
        assert_runs(&sandbox, "legacy/a", "1.9.8");
    }
}

/// With its pin gone the folder is no root, so the pin above gets no entry for it.
#[test]
fn unpin_adds_no_entry_for_a_called_module_that_it_makes_a_module_again() {
    let sandbox = locked_project();
    sandbox.write("live/a/call.tf", calling("net", "../../net"));
    sandbox.write("net/main.tf", requiring(">= 1.2"));
    sandbox.write("live/a/versions.tf", requiring("< 2"));
    sandbox.write("net/.terraform-version", "1.5\n");
    sandbox.iacup("lock --recursive").ok();

    sandbox.run_in("net", "iacup unpin terraform").ok();
    assert_locked(&sandbox);
}

#[test]
fn upgrade_locks_the_pin_that_it_edits_in_a_folder_with_no_code() {
    for upgrade in [
        "upgrade --recursive --within patch",
        "-C legacy upgrade --within patch",
        "-C legacy/a upgrade terraform@1.5.7",
    ] {
        let sandbox = locked_project();
        sandbox.write("legacy/.terraform-version", "1.5.5\n");
        sandbox.iacup("lock --recursive").ok();

        sandbox.iacup(upgrade).ok();
        assert_eq!(sandbox.read("legacy/.terraform-version"), "1.5.7\n");
        assert_locked(&sandbox);
        assert_runs(&sandbox, "legacy/b", "1.5.7");
    }
}
