//! The locked modules in `iacup outdated`.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Commit, MODULE_PREFIX, Version};
use iacup_shims::project::LockedModule;
use iacup_shims::resolve::best_module_version;

use super::{Row, Shown};
use crate::ops::ReportPath;
use crate::plan::{Inventory, UsedModule};
use crate::sources::{ModuleOrigin, RemoteModule, Sources, Target};
use crate::sys::concurrent;

pub fn rows(sources: &Sources, inventory: &Inventory, errors: &mut Vec<Error>) -> Vec<Row> {
    let mut uses: BTreeMap<_, (RemoteModule, &LockedModule, BTreeSet<ReportPath>)> = BTreeMap::new();
    for root in &inventory.roots {
        for UsedModule { used, locked } in
            root.modules(&sources.settings.env).ok().flatten().into_iter().flat_map(|it| &it.modules)
        {
            let Some((entry, _)) = locked else { continue };
            // Of a module that another calls, only a registry's can be found from its key, and moved.
            let constraint = Some(&*used.key.request).filter(|request| *request != "latest");
            let from_key = || {
                entry.version.as_ref().and(RemoteModule::of_module(&used.key.address, constraint, &root.engine).ok())
            };
            let Some(remote) = used.remote.clone().or_else(from_key) else { continue };
            let (.., directories) = uses.entry((&used.key, entry.hash)).or_insert((remote, entry, BTreeSet::new()));
            directories.insert(ReportPath(root.path.clone()));
        }
    }
    let mut rows: BTreeMap<(Shown, bool), BTreeSet<ReportPath>> = BTreeMap::new();
    let uses = Vec::from_iter(uses.into_values().filter(|(remote, ..)| !matches!(remote.origin, ModuleOrigin::Web(_))));
    for ((remote, entry, directories), outcome) in
        uses.iter().zip(concurrent::map(&uses, |(remote, entry, _)| compare(sources, remote, entry)))
    {
        let key = remote.key();
        // A source that cannot be asked still leaves a row, with what is known.
        let [current, allowed, newest] =
            outcome.map_err(|error| errors.push(error)).unwrap_or([Some(entry.release(&key).version), None, None]);
        let is_outdated = [&allowed, &newest].iter().any(|other| other.is_some() && **other != current);
        let shown = Shown { name: format!("{MODULE_PREFIX}{}", key.address), current, allowed, newest };
        rows.entry((shown, is_outdated)).or_default().extend(directories.iter().cloned());
    }
    let row = |((versions, outdated), directories)| Row {
        kind: "module",
        versions,
        outdated,
        allowed_changes_licence: false,
        newest_changes_licence: false,
        directories,
    };
    rows.into_iter().map(row).collect()
}

/// The locked version, the one that `lock --upgrade` would take, and the newest.
fn compare(sources: &Sources, remote: &RemoteModule, entry: &LockedModule) -> Result<[Option<String>; 3]> {
    match &remote.origin {
        ModuleOrigin::Registry(registry) => {
            let versions = sources.modules().versions(registry)?;
            let best = |constraint| best_module_version(constraint, &versions).max(entry.version.clone());
            Ok([entry.version.clone(), best(registry.constraint.as_ref()), best(None)]
                .map(|version| Some(version?.to_string())))
        }
        ModuleOrigin::Git(source) => {
            let (refs, name) = (sources.modules().refs(source)?, source.reference.as_deref().unwrap_or("HEAD"));
            let at = |commit: &Commit| Some(format!("{name} at {}", commit.short()));
            let locked = entry.commit.as_ref();
            Ok(match refs.target(source) {
                Target::Branch(now) => [locked.and_then(at), at(&now), at(&now)],
                Target::Tag(now) if locked != Some(&now) => {
                    [locked.and_then(at), at(&now), newest_tag(name, refs.tags())]
                }
                Target::Tag(_) => [Some(name.to_owned()), Some(name.to_owned()), newest_tag(name, refs.tags())],
                _ => [Some(name.to_owned()), None, None],
            })
        }
        ModuleOrigin::Web(_) => Ok([None, None, None]),
    }
}

/// The highest tag that is a version after the same prefix, such as the `vpc-v` of `vpc-v1.2.0`.
fn newest_tag<'a>(current: &'a str, tags: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut starts = current.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at);
    let prefix = &current[..starts.find(|at| current[*at..].parse::<Version>().is_ok())?];
    let version = |tag: &str| {
        tag.strip_prefix(prefix)?.parse::<Version>().ok().filter(|it| tag == current || !it.is_prerelease())
    };
    tags.filter(|tag| version(tag).is_some()).max_by_key(|tag| version(tag)).map(str::to_owned)
}
