//! The remote modules in `iacup outdated`.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Commit, Version};
use iacup_shims::resolve::best_module_version;

use super::{HeldBack, Places, Row, Shown};
use crate::ops::{FileLine, ReportPath};
use crate::plan::{
    Inventory, Module, OldEnough, Use, module_version_to_take, module_versions, modules_of,
};
use crate::sources::{ModuleOrigin, Sources, Target};
use crate::sys::concurrent;

pub fn rows(sources: &Sources, inventory: &Inventory, errors: &mut Vec<Error>) -> Vec<Row> {
    let uses = Vec::from_iter(
        concurrent::map(&inventory.roots, |root| modules_of(sources, root))
            .into_iter()
            .flatten(),
    );
    let uses = Vec::from_iter(uses.iter().filter_map(|used| Some((used, used.module()?))));
    let mut rows: BTreeMap<(Shown, bool, Option<HeldBack>), Places> = BTreeMap::new();
    for ((used, module), outcome) in uses.iter().zip(concurrent::map_fetching(&uses, |it| {
        compare(sources, it.0, it.1)
    })) {
        let ([current, allowed, newest], held_back) = outcome.unwrap_or_else(|error| {
            // A source that cannot be asked still leaves a row, with what is known. With no full lock, this machine
            // may never have needed to reach it.
            if module.locked.is_some() {
                errors.push(error)
            } else {
                sources.terminal.warn_with_help(&error)
            }
            (
                [
                    used.current
                        .as_ref()
                        .map(|current| used.label(current))
                        .or(module.reference()),
                    None,
                    None,
                ],
                None,
            )
        });
        let is_outdated = current.is_some()
            && [&allowed, &newest]
                .iter()
                .any(|other| other.is_some() && **other != current);
        let places = rows
            .entry((
                Shown {
                    name: used.name().to_string(),
                    current,
                    allowed,
                    newest,
                },
                is_outdated,
                held_back,
            ))
            .or_default();
        places
            .directories
            .insert(ReportPath(used.root.path.clone()));
        places
            .written_at
            .insert(FileLine::from(&module.used.location));
    }
    let row = |((versions, outdated, held_back), places)| Row {
        kind: "module",
        versions,
        outdated,
        held_back,
        allowed_changes_licence: false,
        newest_changes_licence: false,
        places,
    };
    rows.into_iter().map(row).collect()
}

/// The version in use, the one that `lock --upgrade` would take, and the newest.
fn compare(
    sources: &Sources,
    used: &Use<'_>,
    module: &Module,
) -> Result<([Option<String>; 3], Option<HeldBack>)> {
    let versions = module_versions(sources, module)?;
    let label = |version: Option<Version>| version.map(|version| used.label(&version));
    let best =
        |constraint| label(best_module_version(constraint, &versions).max(used.current.clone()));
    let source = match &module.remote.origin {
        ModuleOrigin::Registry(registry) => {
            let (constraint, limits) = (
                registry.constraint.as_ref(),
                (&used.root.policy, used.current.as_ref()),
            );
            let OldEnough { version, held_back } =
                module_version_to_take(sources, (registry, &versions), constraint, limits)?;
            let allowed = label(version.max(used.current.clone()));
            return Ok((
                [label(used.current.clone()), allowed, best(None)],
                held_back.map(HeldBack::from),
            ));
        }
        ModuleOrigin::Git(source) => source,
        ModuleOrigin::Web(_) => return Ok(Default::default()),
    };
    let name = source.reference.as_deref().unwrap_or("HEAD");
    let at = |commit: &Commit| Some(format!("{name} at {}", commit.short()));
    let locked = module
        .locked
        .as_ref()
        .and_then(|entry| entry.commit.as_ref());
    let versions = match sources.modules().refs(source)?.target(source) {
        Target::Branch(now) => [locked.and_then(at), at(&now), at(&now)],
        Target::Tag(now) if locked.is_some_and(|locked| *locked != now) => {
            [locked.and_then(at), at(&now), best(None)]
        }
        Target::Tag(_) => [Some(name.to_owned()), Some(name.to_owned()), best(None)],
        _ => [Some(name.to_owned()), None, None],
    };
    Ok((versions, None))
}
