//! Works out what `iacup.lock` and each `.terraform.lock.hcl` should say.

mod entry;
mod iacup_lock;
mod modules;
mod moves;
mod provider_versions;
mod render;
mod signers;
mod terraform_lock;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use entry::EntryUse;
use iacup_lock::{OldLock, Wanted};
use iacup_shims::base::{Error, Result, real_path};
use iacup_shims::model::{PackageName, Platform, Request, Spec, Tool};
use iacup_shims::project::{
    FullLock, IACUP_LOCK, LockEntry, LockKey, TERRAFORM_LOCK, repository_top,
};
use iacup_shims::resolve::{Dependency, Engine};
use iacup_shims::settings::Settings;
pub use modules::follow_modules;
pub use moves::Moves;
use provider_versions::ProviderRoot;

use super::{Gap, Inventory, Root, engine_on};
use crate::sources::{Sources, spec_names_module};
use crate::sys::concurrent;
use crate::sys::files::Edit;

#[derive(Default)]
pub struct LockOptions {
    /// From `--platform`.
    pub platforms: Vec<Platform>,
    /// From `--upgrade`, where an empty list means everything.
    pub upgrade: Option<Vec<Spec>>,
    /// From `--full`.
    pub full: bool,
    /// From `--accept-signer`.
    pub accept_signer: bool,
    /// Drop the entries that no root needs, from locks at or below this directory.
    pub prune_below: Option<PathBuf>,
    /// Only report what is out of date, and choose no version for what is not locked.
    pub check: bool,
    /// The changes will be written, so this machine's providers are installed once they are downloaded.
    pub writes: bool,
    /// Leave other packages' entries, and every `.terraform.lock.hcl`, alone.
    pub only: Option<Vec<PackageName>>,
    /// Make no `iacup.lock`, and no `.terraform.lock.hcl` except under a full lock.
    pub existing_only: bool,
    pub moves: Moves,
}

/// A lock file that should be different.
pub struct Change {
    pub edit: Edit,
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
    /// The same, of modules.
    pub module_addresses: BTreeSet<String>,
    /// Tags that have moved or gone since they were locked.
    pub warnings: Vec<Error>,
    /// A module could not be fetched, or a signer has changed, so every lock stays as it is.
    pub has_stopped: bool,
    /// They end up among `errors`.
    losses_of_trust: Vec<Error>,
}

impl LockOptions {
    /// If `--upgrade` covers `name`, the request that came with it.
    fn upgrade_of(&self, name: &PackageName) -> Option<Option<&Request>> {
        let specs = self.upgrade.as_ref()?;
        let named = specs
            .iter()
            .find(|spec| spec.names(name))
            .map(|spec| spec.request.as_ref());
        named.or(specs.is_empty().then_some(None))
    }

    /// The same for a module.
    fn module_upgrade(&self, address: &str) -> Option<Option<&str>> {
        let specs = self.upgrade.as_ref()?;
        let named = specs
            .iter()
            .filter_map(Spec::module)
            .find(|spec| spec_names_module(spec, address));
        named
            .map(|spec| spec.version.as_deref())
            .or(specs.is_empty().then_some(None))
    }
}

/// The lock to write: the one that was `found`, or a new one at the top of the repository.
pub fn lock_file_for(settings: &Settings, found: Option<PathBuf>) -> PathBuf {
    let new = || {
        repository_top(&settings.env, &settings.cwd)
            .unwrap_or(&settings.cwd)
            .join(IACUP_LOCK)
    };
    found.map_or_else(new, behind_link)
}

/// Directories may share a lock file through links, and it must then be written once, for them all.
fn behind_link(path: PathBuf) -> PathBuf {
    path.is_symlink()
        .then(|| real_path(&path))
        .flatten()
        .unwrap_or(path)
}

/// The roots that share one `iacup.lock`.
#[derive(Default)]
struct Sharing<'a> {
    roots: Vec<&'a Root>,
    entries: BTreeMap<LockKey, Vec<EntryUse<'a>>>,
}

pub fn plan_locks(sources: &Sources, inventory: &Inventory, options: &LockOptions) -> LockChanges {
    let files = &inventory.files;
    let env = &sources.settings.env;
    let mut plan = LockChanges::default();
    let (mut locks, mut with_providers) = (BTreeMap::<PathBuf, Sharing<'_>>::new(), Vec::new());
    for root in &inventory.roots {
        let sharing = locks
            .entry(lock_file_for(&sources.settings, root.lock_path.clone()))
            .or_default();
        sharing.roots.push(root);
        match add_root(sources, root, options, &mut sharing.entries) {
            Ok(found) => with_providers.extend(found),
            Err(error) => plan.errors.push(error),
        }
    }
    // A root that could not be read may be the one that needs an entry.
    let is_readable =
        |root: &Root| !root.has_full_lock || options.only.is_some() || root.own_code(env).is_ok();
    let is_complete = inventory.gaps.is_empty()
        && plan.errors.is_empty()
        && inventory.tools().all(|used| used.dependency.is_ok())
        && concurrent::map(&inventory.roots, is_readable)
            .into_iter()
            .all(|is_readable| is_readable);

    // Modules come first, since they have a say in the providers.
    let (mut pending, mut full_locks, mut module_errors) =
        (Vec::new(), BTreeMap::new(), Vec::new());
    for (path, sharing) in locks {
        let Ok(old) = OldLock::read(&path).map_err(|error| plan.errors.push(error)) else {
            continue;
        };
        let is_full = (options.full || old.lock.full.is_some()) && options.only.is_none();
        let modules = is_full.then(|| {
            let before: &FullLock = full_locks
                .entry(path.clone())
                .or_insert(old.lock.full.clone().unwrap_or_default());
            let modules = modules::plan(
                files,
                sources,
                &sharing.roots,
                &path,
                &before.modules,
                options,
            );
            concurrent::map(&sharing.roots, |root| {
                root.use_modules(&modules.wanted, &modules.unsupported, env)
            });
            plan.module_addresses
                .extend(modules.wanted.keys().map(|key| key.address.clone()));
            plan.warnings.extend_from_slice(&modules.warnings);
            module_errors.extend_from_slice(&modules.errors);
            modules
        });
        pending.push((old, sharing, modules));
    }
    if !module_errors.is_empty() {
        plan.errors.extend(module_errors);
        plan.has_stopped = true;
        return plan;
    }
    let (mut hashes, mut of_providers) = (BTreeMap::new(), LockChanges::default());
    if options.only.is_none() {
        hashes = terraform_lock::plan(
            sources,
            &with_providers,
            &full_locks,
            options,
            &mut of_providers,
        );
    }
    let knows_all_providers = of_providers.errors.is_empty();
    for (
        old,
        Sharing {
            entries,
            roots: sharing,
        },
        modules,
    ) in pending
    {
        let prune = is_complete
            && options
                .prune_below
                .as_ref()
                .is_some_and(|top| old.lock.path.starts_with(top));
        let wanted = Vec::from_iter(entries);
        let entries = concurrent::map_fetching(&wanted, |(key, uses)| {
            (key.clone(), entry::make(sources, uses, options, prune))
        });
        plan.names
            .extend(entries.iter().map(|(key, _)| key.name.clone()));
        for ((_, uses), (_, entry)) in wanted.iter().zip(&entries) {
            let Ok(Some(LockEntry { version, .. })) = entry else {
                continue;
            };
            let roots = uses
                .iter()
                .filter(|it| it.dependency.name.as_tool() == Some(&it.root.engine))
                .map(|it| it.root);
            let conflicts =
                |root: &Root| Some(root.modules(env).ok()??.conflicts(&root.engine, version));
            plan.errors.extend(
                roots
                    .filter(|_| modules.is_some())
                    .filter_map(conflicts)
                    .flatten(),
            );
        }
        let full =
            modules.map(|modules| (modules, hashes.remove(&old.lock.path).unwrap_or_default()));
        let unseen = iacup_lock::unseen_entries(files, &sources.settings, &old.lock, &sharing);
        let change = iacup_lock::rewrite(
            &sources.settings.config,
            old,
            Wanted {
                entries,
                full,
                knows_all_providers,
                unseen,
            },
            options,
            prune,
            &mut plan,
        );
        plan.changes.extend(change);
    }
    plan.changes.extend(of_providers.changes);
    plan.errors.extend(of_providers.errors);
    plan.gaps.extend(of_providers.gaps);
    plan.names.extend(of_providers.names);
    if !plan.losses_of_trust.is_empty() {
        plan.errors.append(&mut plan.losses_of_trust);
        (plan.changes, plan.has_stopped) = (Vec::new(), true);
    }
    plan
}

/// Adds the tools, rulesets and `[providers]` pins of `root` to `entries`. Returns the root if it may have providers to lock.
fn add_root<'a>(
    sources: &Sources,
    root: &'a Root,
    options: &LockOptions,
    entries: &mut BTreeMap<LockKey, Vec<EntryUse<'a>>>,
) -> Result<Option<ProviderRoot<'a>>> {
    let is_covered = |dependency: &Dependency| {
        options
            .only
            .as_ref()
            .is_none_or(|only| only.contains(&dependency.name))
    };
    let mut add = |dependency: Dependency| {
        if options.existing_only && root.lock_path.is_none() {
            return Ok(());
        }
        let machines = root.team_platforms(&options.platforms)?;
        entries.entry(dependency.key()).or_default().push(EntryUse {
            root,
            dependency,
            machines,
        });
        Ok::<_, Error>(())
    };
    root.tool_dependencies()
        .filter(|tool| is_covered(tool) && !tool.pin.request.is_system())
        .filter(|tool| options.upgrade_of(&tool.name).is_some() || !root.leaves_open(tool))
        .cloned()
        .try_for_each(&mut add)?;
    if root.has_full_lock
        && options
            .only
            .as_ref()
            .is_none_or(|only| only.contains(&PackageName::Tool(Tool::TFLINT)))
    {
        root.rulesets
            .dependencies
            .iter()
            .cloned()
            .try_for_each(&mut add)?;
    }

    let mut pins = root.pinned_providers(&root.any_engine(root.target))?;
    pins.retain(is_covered);
    let may_get_lock_file = root.runs_engine() && (root.has_full_lock || !options.existing_only);
    let has_module = may_get_lock_file || root.files.exists(&root.path.join(TERRAFORM_LOCK));
    if pins.is_empty() && (!has_module || options.only.is_some()) {
        return Ok(None);
    }
    let mut machines = root
        .team_platforms(&options.platforms)?
        .unwrap_or(vec![sources.settings.host]);
    machines.retain(|machine| root.serves(*machine));
    let engines: Result<Vec<Engine>> = machines
        .iter()
        .map(|machine| engine_on(sources, root, *machine))
        .collect();
    // If the engine's version cannot be chosen, its own entry reports why.
    let Some(engines) = engines.ok().filter(|engines| !engines.is_empty()) else {
        return Ok(None);
    };
    pins.into_iter().try_for_each(add)?;
    let builds = engines.iter().map(|engine| engine.platform).collect();
    let engine = engines
        .into_iter()
        .next()
        .filter(|_| has_module || !options.existing_only);
    Ok(engine.map(|engine| ProviderRoot {
        root,
        engine,
        builds,
    }))
}
