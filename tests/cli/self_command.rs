//! Updates need a build with a release key, so `cargo xtask e2e bootstrap` covers them.

use std::fs;

use iacup_testkit::Run;

use crate::{bare, with_terraform};

#[test]
fn a_build_without_a_release_key_cannot_update_whatever_the_environment_says() {
    let sandbox = bare().set_up();
    let origin = "IACUP_RELEASE_URL=https://iacup.test IACUP_RELEASE_KEY=RW";
    sandbox
        .run(&format!("{origin} iacup self update"))
        .exits(1)
        .says("cannot update itself");
    assert!(sandbox.vendor.requests().is_empty());
}

#[test]
fn uninstall_needs_consent() {
    let sandbox = bare().set_up();
    sandbox.iacup("self uninstall").exits(2).says("--yes");
    assert!(sandbox.shim("terraform").exists());
}

#[test]
fn the_placed_iacup_removes_its_whole_home() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.iacup("install terraform@latest").ok();
    for own in ["config.toml", "vendor.asc"] {
        fs::remove_file(sandbox.home.join(own)).unwrap();
    }
    // What a kill leaves of a file that was being written.
    for folder in ["", "keys", "projects", "cache/versions"] {
        sandbox.write(sandbox.home.join(folder).join(".iacup-tmp-Ab3dE9"), "half");
    }
    Run::of(
        sandbox
            .command(sandbox.shim("iacup"))
            .args(["self", "uninstall", "--yes"]),
    )
    .ok()
    .never_mentions("kept");
    assert!(!sandbox.home.exists());
}

#[test]
fn uninstall_keeps_what_iacup_did_not_put_there() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.iacup("install terraform@1.5.7").ok();
    std::fs::remove_file(sandbox.shim("tofu")).unwrap();
    let own =
        ["bin/tofu", "tools/notes.txt"].map(|name| sandbox.write(sandbox.home.join(name), "mine"));
    sandbox
        .iacup("self uninstall --yes")
        .ok()
        .says("config.toml");
    assert!(
        own.iter().all(|path| sandbox.read(path) == "mine")
            && sandbox.home.join("config.toml").exists()
    );
    assert!(!sandbox.shim("terraform").exists() && !sandbox.home.join("tools/terraform").exists());
}

#[test]
fn uninstall_leaves_a_folder_that_is_no_home() {
    let sandbox = bare();
    let file = sandbox.write(sandbox.home.join("cache/data"), "mine");
    sandbox
        .iacup("self uninstall --yes")
        .ok()
        .says("is not an iacup home");
    assert_eq!(sandbox.read(file), "mine");
}

#[test]
fn files_of_the_users_in_folders_named_like_iacups_own_outlast_every_clean_up() {
    let sandbox = with_terraform(&["1.5.7"]);
    let own = [
        "staging/main.tf",
        "staging/eu.west/main.tf",
        "projects/db/main.tf",
        "keys/ours.asc",
        "cache/data",
        "locks/state",
        "receipts/march.pdf",
        "retired/old/main.tf",
    ]
    .map(|name| sandbox.write(sandbox.home.join(name), "mine"));
    for line in [
        "install terraform@1.5.7",
        "setup --no-modify-path",
        "prune .",
        "self uninstall --yes",
    ] {
        sandbox.iacup(line).ok();
        assert!(
            own.iter()
                .all(|path| path.exists() && sandbox.read(path) == "mine"),
            "after {line}"
        );
    }
    assert_eq!(fs::read_dir(sandbox.home.join("locks")).unwrap().count(), 1);
}
