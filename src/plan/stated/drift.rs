//! Where a workflow, an image, aqua or Atlantis runs another version than the pins give.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Location};
use iacup_shims::model::{Origin, Request};
use iacup_shims::resolve::Dependency;

use super::statement::{Statement, nearest};
use crate::plan::{Inventory, Root};

/// The pin of a tool that a root runs.
struct RootPin<'a> {
    root: &'a Root,
    dependency: &'a Dependency,
}

/// Gives one warning for each stated version and each pin that it differs from.
pub fn drift(statements: &[Statement], inventory: &Inventory) -> Vec<Error> {
    let pins = pins_in_use(inventory);
    // Many roots can share both the pin and the statement.
    let mut warnings = BTreeMap::new();

    for RootPin { root, dependency } in &pins {
        let Origin::File(pinned_at) = &dependency.pin.origin else {
            continue;
        };
        let of_tool = statements
            .iter()
            .filter(|statement| dependency.name.as_tool() == Some(&statement.tool));
        for statement in nearest(of_tool, &root.path) {
            if agrees(statement, dependency) {
                continue;
            }
            // A workflow for the whole repository may not run the one root that has a pin of its
            // own.
            if is_narrower(pinned_at, statement) && suits_some_root(statement, &pins) {
                continue;
            }
            warnings
                .entry((&statement.location, &statement.text, pinned_at))
                .or_insert_with(|| warning(statement, dependency, pinned_at));
        }
    }
    warnings.into_values().collect()
}

/// The roots' pins, less those of an engine that the root does not run.
fn pins_in_use(inventory: &Inventory) -> Vec<RootPin<'_>> {
    let has_code = inventory.roots.iter().any(|root| root.runs_engine());
    let mut pins = Vec::new();
    for root in &inventory.roots {
        // The engine's pin in a folder with no code counts only if no root has code.
        let engine_counts = root.runs_engine() || !has_code;
        for dependency in root.tool_dependencies() {
            let is_in_use = match dependency.name.as_tool() {
                Some(tool) if tool.is_engine() => *tool == root.engine && engine_counts,
                _ => true,
            };
            if is_in_use {
                pins.push(RootPin { root, dependency });
            }
        }
    }
    pins
}

/// Whether the pin at `pinned_at` is for only a part of what `statement` is about.
fn is_narrower(pinned_at: &Location, statement: &Statement) -> bool {
    let pinned_folder = pinned_at.path.parent();
    pinned_folder.is_some_and(|folder| !statement.scope.starts_with(folder))
}

/// Whether `statement` agrees with the pin of any root that it is about.
fn suits_some_root(statement: &Statement, pins: &[RootPin<'_>]) -> bool {
    pins.iter().any(|pin| {
        pin.dependency.name.as_tool() == Some(&statement.tool)
            && statement.is_about(&pin.root.path)
            && agrees(statement, pin.dependency)
    })
}

fn agrees(statement: &Statement, dependency: &Dependency) -> bool {
    let pinned = request_in_force(dependency);
    pinned.is_system() || statement.overlaps(&pinned)
}

/// The locked version of a floating pin, or else what the pin itself says.
fn request_in_force(dependency: &Dependency) -> Request {
    let request = &dependency.pin.request;
    match dependency.locked() {
        Some(entry) if request.is_floating() => Request::Exact(entry.version.clone()),
        _ => request.clone(),
    }
}

fn warning(statement: &Statement, dependency: &Dependency, pinned_at: &Location) -> Error {
    let pinned = request_in_force(dependency);
    Error::new(format!("{statement}, where {pinned_at} says {pinned}"))
        .help("make the two agree, or have that file take its version from iacup")
}
