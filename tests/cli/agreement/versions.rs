//! The versions that `status` and `outdated` report, in a form that can be compared.

use std::collections::BTreeMap;
use std::path::Path;

use iacup_testkit::Sandbox;
use serde_json::Value;

use crate::report::{items, text};

/// One directory's use of a tool, a provider, a ruleset or a module.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Use {
    pub directory: String,
    pub name: String,
}

impl Use {
    pub fn new(directory: &str, name: &str) -> Self {
        Self {
            directory: directory.to_owned(),
            name: name.to_owned(),
        }
    }
}

/// A directory of a report, from the top of the project.
pub fn relative(sandbox: &Sandbox, directory: &Value) -> String {
    let inside = Path::new(text(directory)).strip_prefix(&sandbox.project);
    inside.unwrap().to_str().unwrap().to_owned()
}

/// The row of `status --recursive` for each use that a lock holds. The exit status does not count,
/// since a root that `init` left without a version may run one that its modules refuse.
#[track_caller]
pub fn locked(sandbox: &Sandbox) -> BTreeMap<Use, Value> {
    let report = sandbox.iacup("status --recursive --json").json();
    let mut rows = BTreeMap::new();
    for root in items(&report["directories"]) {
        let directory = relative(sandbox, &root["directory"]);
        for kind in ["tools", "providers", "modules"] {
            for row in items(&root[kind]) {
                if row["locked"] == true {
                    rows.insert(Use::new(&directory, text(&row["name"])), row.clone());
                }
            }
        }
    }
    rows
}

/// The `allowed` version of each use that `outdated --recursive` has a row for.
#[track_caller]
pub fn allowed(sandbox: &Sandbox) -> BTreeMap<Use, Value> {
    let report = sandbox.iacup("outdated --recursive --json").ok().json();
    let mut versions = BTreeMap::new();
    for row in items(&report["versions"]) {
        for directory in items(&row["directories"]) {
            let used = Use::new(&relative(sandbox, directory), text(&row["name"]));
            versions.insert(used, row["allowed"].clone());
        }
    }
    versions
}
