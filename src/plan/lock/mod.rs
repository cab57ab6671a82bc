//! Works out what `iacup.lock` and each `.terraform.lock.hcl` should say.

mod entry;
mod hashes;
mod iacup_lock;
mod provider_versions;
mod terraform_lock;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use entry::EntryUse;
use iacup_shims::base::{Error, Result, real_path};
use iacup_shims::model::{PackageName, Platform, Request, Spec};
use iacup_shims::project::{IACUP_LOCK, LockKey, TERRAFORM_LOCK, repository_top};
use iacup_shims::resolve::{Dependency, Engine};
use iacup_shims::settings::Settings;
use provider_versions::ProviderRoot;

use super::{Gap, Inventory, Root, engine_on};
use crate::sources::Sources;
use crate::sys::concurrent;

#[derive(Default)]
pub struct LockOptions {
    /// From `--platform`.
    pub platforms: Vec<Platform>,
    /// From `--upgrade`, where an empty list means everything.
    pub upgrade: Option<Vec<Spec>>,
    /// Drop the entries that no root needs, from locks at or below this directory.
    pub prune_below: Option<PathBuf>,
    /// Only report what is out of date, and choose no version for what is not locked.
    pub check: bool,
    /// The changes will be written, so this machine's providers are installed once they are downloaded.
    pub writes: bool,
    /// Leave other packages' entries, and every `.terraform.lock.hcl`, alone.
    pub only: Option<Vec<PackageName>>,
}

/// A lock file that should be different.
pub struct Change {
    pub path: PathBuf,
    pub contents: Vec<u8>,
    /// What differs, a line each.
    pub details: Vec<String>,
}

#[derive(Default)]
pub struct LockChanges {
    pub changes: Vec<Change>,
    pub errors: Vec<Error>,
    pub gaps: Vec<Gap>,
    /// Every package that the roots use, changed or not.
    pub names: BTreeSet<PackageName>,
}

impl LockOptions {
    /// If `--upgrade` covers `name`, the request that came with it.
    fn upgrade_of(&self, name: &PackageName) -> Option<Option<&Request>> {
        let specs = self.upgrade.as_ref()?;
        let named = specs.iter().find(|spec| spec.names(name)).map(|spec| spec.request.as_ref());
        named.or(specs.is_empty().then_some(None))
    }
}

/// The lock to write: the one that was `found`, or a new one at the top of the repository.
pub fn lock_file_for(settings: &Settings, found: Option<PathBuf>) -> PathBuf {
    let new = || repository_top(&settings.env, &settings.cwd).unwrap_or(&settings.cwd).join(IACUP_LOCK);
    found.map_or_else(new, behind_link)
}

/// Directories may share a lock file through links, and it must then be written once, for them all.
fn behind_link(path: PathBuf) -> PathBuf {
    path.is_symlink().then(|| real_path(&path)).flatten().unwrap_or(path)
}

pub fn plan_locks(sources: &Sources, inventory: &Inventory, options: &LockOptions) -> LockChanges {
    let mut plan = LockChanges::default();
    let mut locks: BTreeMap<PathBuf, BTreeMap<LockKey, Vec<EntryUse<'_>>>> = BTreeMap::new();
    let mut with_providers = Vec::new();
    for root in &inventory.roots {
        let entries = locks.entry(lock_file_for(&sources.settings, root.lock_path.clone())).or_default();
        match add_root(sources, root, options, entries) {
            Ok(found) => with_providers.extend(found),
            Err(error) => plan.errors.push(error),
        }
    }
    // A root that could not be read may be the one that needs an entry.
    let is_complete =
        inventory.gaps.is_empty() && plan.errors.is_empty() && inventory.tools().all(|used| used.dependency.is_ok());
    for (path, wanted) in locks {
        let prune = is_complete && options.prune_below.as_ref().is_some_and(|top| path.starts_with(top));
        let wanted: Vec<_> = wanted.into_iter().collect();
        let entries = concurrent::map(&wanted, |(key, uses)| (key.clone(), entry::make(sources, uses, options, prune)));
        plan.names.extend(entries.iter().map(|(key, _)| key.name.clone()));
        match iacup_lock::rewrite(&sources.settings.config, &path, entries, options, prune, &mut plan) {
            Ok(change) => plan.changes.extend(change),
            Err(error) => plan.errors.push(error),
        }
    }
    if options.only.is_none() {
        terraform_lock::plan(sources, &with_providers, options, &mut plan);
    }
    plan
}

/// Adds the tools and `[providers]` pins of `root` to `entries`. Returns the root if it may have providers to lock.
fn add_root<'a>(
    sources: &Sources,
    root: &'a Root,
    options: &LockOptions,
    entries: &mut BTreeMap<LockKey, Vec<EntryUse<'a>>>,
) -> Result<Option<ProviderRoot<'a>>> {
    let is_covered = |dependency: &Dependency| options.only.as_ref().is_none_or(|only| only.contains(&dependency.name));
    let mut add = |dependency: Dependency| {
        let machines = root.team_platforms(&options.platforms)?;
        entries.entry(dependency.key()).or_default().push(EntryUse { root, dependency, machines });
        Ok::<_, Error>(())
    };
    root.tool_dependencies()
        .filter(|tool| is_covered(tool) && !tool.pin.request.is_system())
        .cloned()
        .try_for_each(&mut add)?;

    let mut pins = root.pinned_providers(&root.any_engine(root.target))?;
    pins.retain(is_covered);
    let has_module = root.runs_engine() || root.path.join(TERRAFORM_LOCK).exists();
    if pins.is_empty() && (!has_module || options.only.is_some()) {
        return Ok(None);
    }
    let mut machines = root.team_platforms(&options.platforms)?.unwrap_or(vec![sources.settings.host]);
    machines.retain(|machine| root.serves(*machine));
    let engines: Result<Vec<Engine>> = machines.iter().map(|machine| engine_on(sources, root, *machine)).collect();
    // If the engine's version cannot be chosen, its own entry reports why.
    let Some(engines) = engines.ok().filter(|engines| !engines.is_empty()) else { return Ok(None) };
    pins.into_iter().try_for_each(add)?;
    let builds = engines.iter().map(|engine| engine.platform).collect();
    Ok(engines.into_iter().next().map(|engine| ProviderRoot { root, engine, builds }))
}
