//! Damages what a home holds, and reads its receipts.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use iacup_testkit::Sandbox;

use crate::report::{items, text};

fn files_below(top: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(top).sort_by_file_name();
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry.unwrap();
        if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    files
}

/// The text of every receipt, by its path. A module's is in its own folder.
fn receipts(sandbox: &Sandbox) -> BTreeMap<PathBuf, String> {
    let mut receipts = BTreeMap::new();
    for path in files_below(&sandbox.home) {
        let inside = path.strip_prefix(&sandbox.home).unwrap();
        if inside.starts_with("receipts") || inside.ends_with("receipt.json") {
            receipts.insert(inside.to_owned(), sandbox.read(&path));
        }
    }
    receipts
}

/// Changes one file of every installed package and module, and returns how many there are.
pub fn damage_everything(sandbox: &Sandbox) -> usize {
    let report = sandbox.iacup("list --json").ok().json();
    let packages = items(&report["packages"]);
    for package in packages {
        let files = files_below(Path::new(text(&package["path"])));
        let file = &files[0];
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
        fs::write(file, "damaged").unwrap();
    }
    packages.len()
}

/// Damages and repairs the whole home, and asserts that every receipt keeps its bytes. Returns how
/// many packages and modules were repaired.
#[track_caller]
pub fn assert_repair_keeps_receipts(sandbox: &Sandbox) -> usize {
    let before = receipts(sandbox);
    let damaged = damage_everything(sandbox);
    assert_eq!(before.len(), damaged);

    let report = sandbox.iacup("verify --repair --json").ok().json();
    assert_eq!(items(&report["packages"]).len(), damaged);
    for package in items(&report["packages"]) {
        assert_eq!(package["state"], "repaired", "{package}");
    }
    sandbox.iacup("verify").ok();

    let after = receipts(sandbox);
    assert!(after.keys().eq(before.keys()), "{:#?}", after.keys());
    let mut changes = String::new();
    for (path, old) in &before {
        let new = &after[path];
        if new != old {
            changes += &format!("--- {} was\n{old}--- and is\n{new}", path.display());
        }
    }
    assert!(changes.is_empty(), "a repair changed receipts:\n{changes}");
    damaged
}
