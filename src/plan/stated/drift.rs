//! Where a workflow, an image, aqua or Atlantis runs another version than the pins give.

use std::collections::BTreeMap;

use iacup_shims::base::Error;
use iacup_shims::model::{Origin, Request};
use iacup_shims::resolve::Dependency;

use super::{Statement, nearest};
use crate::plan::Inventory;

/// One warning for each line that differs.
pub fn drift(statements: &[Statement], inventory: &Inventory) -> Vec<Error> {
    let has_code = inventory.roots.iter().any(|root| root.runs_engine());
    let pins = inventory.roots.iter().flat_map(|root| {
        let runs_here =
            move |pin: &&Dependency| match pin.name.as_tool().filter(|tool| tool.is_engine()) {
                Some(engine) => *engine == root.engine && (root.runs_engine() || !has_code),
                None => true,
            };
        root.tool_dependencies()
            .filter(runs_here)
            .map(move |pin| (root, pin))
    });
    let (pins, mut warnings) = (Vec::from_iter(pins), BTreeMap::new());
    for (root, dependency) in &pins {
        let Origin::File(pinned_at) = &dependency.pin.origin else {
            continue;
        };
        let of_tool = statements
            .iter()
            .filter(|it| Some(&it.tool) == dependency.name.as_tool());
        for statement in nearest(of_tool, &root.path)
            .into_iter()
            .filter(|it| !agrees(it, dependency))
        {
            // A workflow for the whole repository may not run the one root that has a pin of its own.
            let is_exception = pinned_at
                .path
                .parent()
                .is_some_and(|dir| !statement.scope.starts_with(dir));
            let suits_another = pins.iter().any(|(root, other)| {
                other.name == dependency.name
                    && root.path.starts_with(&statement.scope)
                    && agrees(statement, other)
            });
            if !(is_exception && suits_another) {
                let Statement {
                    tool,
                    text,
                    location,
                    ..
                } = statement;
                let message = format!(
                    "{location} says {tool} {text}, where {pinned_at} says {}",
                    in_force(dependency)
                );
                let fix = "make the two agree, or have that file take its version from iacup";
                warnings
                    .entry((location, text, pinned_at))
                    .or_insert(Error::new(message).help(fix));
            }
        }
    }
    warnings.into_values().collect()
}

fn in_force(dependency: &Dependency) -> Request {
    let locked = dependency
        .locked()
        .filter(|_| dependency.pin.request.is_floating());
    locked.map_or(dependency.pin.request.clone(), |entry| {
        Request::Exact(entry.version.clone())
    })
}

fn agrees(statement: &Statement, dependency: &Dependency) -> bool {
    let pinned = in_force(dependency);
    pinned.is_system()
        || statement
            .request
            .as_ref()
            .is_none_or(|stated| stated.overlaps(&pinned))
}
