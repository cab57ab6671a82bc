//! The stored mirror, whose manifest is in format 2 and has modules.

use std::fs;
use std::path::Path;

use iacup_testkit::Sandbox;
use serde_json::Value;

use super::super::fixture::{copy, files};
use super::{
    all_in_use, assert_unchanged, installed, publish_stored_sources, sources, stored, with_project,
};
use crate::report::items;

fn with_mirror() -> Sandbox {
    let sandbox = with_project();
    copy(&stored("mirror"), &sandbox.root.join("mirror"));
    sandbox
}

/// A machine with an empty home and no `git`, which takes everything from the mirror.
pub fn client() -> Sandbox {
    let mut sandbox = with_mirror();
    let public_key = sandbox.read(stored("minisign.pub"));
    sandbox.set("IACUP_MIRROR", sandbox.root.join("mirror"));
    sandbox.set("IACUP_MIRROR_KEY", public_key.lines().last().unwrap());
    sandbox
}

fn manifest_of(mirror: &Path) -> Value {
    let bytes = fs::read(mirror.join("_iacup/manifest.json")).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
fn it_verifies_whole_and_a_changed_module_is_found() {
    let sandbox = client();
    let run = sandbox.iacup("mirror ../mirror --verify --json").ok();
    let report = run.says("and its signature").json();
    // The manifest lists all but itself and its signature.
    assert_eq!(report["checked"], files(&stored("mirror")).len() - 2);

    let modules = files(&stored("mirror/_iacup/modules"));
    let module = modules.keys().next().unwrap();
    sandbox.write(format!("../mirror/_iacup/modules/{module}"), "changed");
    sandbox
        .iacup("mirror ../mirror --verify")
        .exits(1)
        .says(module);
}

#[test]
fn it_serves_the_whole_project_to_a_fresh_home() {
    let sandbox = client().set_up();
    sandbox.vendor.stop();
    sandbox.iacup("install --recursive --locked --offline").ok();
    assert_eq!(installed(&sandbox), all_in_use());
    sandbox.iacup("verify").ok();

    sandbox
        .run_in("app", "terraform init")
        .prints("terraform 1.9.8");
    let served = sandbox.read("app/.terraform/modules/storage.queue/main.tf");
    assert_eq!(served, "# queue\n");
    sandbox
        .iacup("install --recursive --locked --platform darwin_arm64")
        .ok();

    sandbox.iacup("lock --recursive --check").ok();
    sandbox.iacup("lock --recursive").ok();
    assert_unchanged(&stored("project"), &sandbox.project);
}

#[test]
fn a_refresh_changes_nothing_and_prunes_nothing() {
    let mut sandbox = with_mirror();
    publish_stored_sources(&mut sandbox);
    let run = sandbox.iacup("mirror ../mirror --recursive --prune --json");
    let report = run.ok().json();
    assert_eq!(report["written"], 0);
    assert_eq!(report["removed"], 0);
    assert_eq!(report["needs_signing"], false);
    assert_unchanged(&stored("mirror"), &sandbox.root.join("mirror"));
}

#[test]
fn adding_a_tool_and_a_module_keeps_every_entry() {
    let sandbox = with_mirror();
    sandbox.vendor.publish_companion("helm", "4.2.0", None);
    sources::publish_label(&sandbox, "1.3.0");
    let additions = "helm@4.2.0 module:acme/label/null@1.3.0";
    let add = format!("iacup mirror ../mirror {additions} --platform darwin_arm64");
    sandbox.run_in("../user", &add).ok();
    sandbox.iacup("mirror ../mirror --verify").ok();

    let before = manifest_of(&stored("mirror"));
    let after = manifest_of(&sandbox.root.join("mirror"));
    assert_eq!(after["format"], 2);
    for table in ["files", "packages"] {
        let old_entries = before[table].as_object().unwrap();
        for (key, entry) in old_entries {
            assert_eq!(&after[table][key], entry, "{table}: {key}");
        }
        let new_entries = after[table].as_object().unwrap();
        assert!(new_entries.len() > old_entries.len(), "{table}");
    }
    let old_modules = items(&before["modules"]);
    let new_modules = items(&after["modules"]);
    for module in old_modules {
        assert!(new_modules.contains(module), "{module} is gone");
    }
    assert_eq!(new_modules.len(), old_modules.len() + 1);

    let from_mirror = "IACUP_MIRROR=../mirror iacup install --recursive --locked --offline";
    let mut teammate = with_project();
    teammate.project.clone_from(&sandbox.project);
    teammate.run(from_mirror).ok();
    assert_eq!(installed(&teammate), all_in_use());
}
