//! Working out what `iacup.lock` should say, and saying it.

mod change;
mod providers;
mod render;
mod tools;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use change::Change;
use iacup_shims::home::Product;
use iacup_shims::lockfile::{self, Key, Locked, Lockfile};
use iacup_shims::pins::Search;
use iacup_shims::platform::Platform;
use iacup_shims::resolve::Demand;
use iacup_shims::text::{Limit, TextFile, joined, shown};
use iacup_shims::version::Request;
use iacup_shims::{Error, Result, real_path};

use crate::cli::Spec;
use crate::concurrent;
use crate::manager::Manager;
use crate::project::{Directory, Survey, repository_top};
use crate::providers::{Want, lock_file};
use providers::Root;

#[derive(Default)]
pub struct Options {
    /// From `--platform`.
    pub platforms: Vec<Platform>,
    /// From `--upgrade`, where an empty list means everything.
    pub upgrade: Option<Vec<Spec>>,
    /// Drop the entries that no directory needs, from locks at or below this one.
    pub prune_below: Option<PathBuf>,
    /// Only report drift, without settling what is missing.
    pub check: bool,
    /// The changes will be written, so this machine's providers are worth keeping once they are downloaded.
    pub writes: bool,
    /// Leave other products' entries, and every `.terraform.lock.hcl`, alone.
    pub only: Option<Vec<Product>>,
}

/// One directory's use of an entry.
pub struct Use<'a> {
    pub demand: &'a Demand,
    /// The team's machines, where they are stated.
    pub machines: Option<Vec<Platform>>,
}

/// What `lock` would do, and what it could not work out.
#[derive(Default)]
pub struct Plan {
    pub changes: Vec<Change>,
    pub errors: Vec<Error>,
    /// All that the directories were found to use, changed or not.
    pub products: BTreeSet<Product>,
}

impl Options {
    /// `--platform`, else the nearest `platforms`, else what `--platform` last said for this lock.
    pub fn machines(&self, search: &Search<'_>, dir: &Path) -> Result<Option<Vec<Platform>>> {
        if !self.platforms.is_empty() {
            return Ok(Some(self.platforms.clone()));
        }
        let written = search.manifests(dir)?.iter().find_map(|manifest| manifest.platforms.clone());
        Ok(written.or(search.lock(dir)?.and_then(|lock| lock.platforms.clone())))
    }

    fn covers(&self, product: &Product) -> bool {
        self.only.as_ref().is_none_or(|only| only.contains(product))
    }

    fn prunes(&self, lock: &Path) -> bool {
        self.prune_below.as_ref().is_some_and(|top| lock.starts_with(top))
    }
}

/// The lock that covers `dir`: the nearest, or a new one at the top of the repository.
pub fn lock_path(search: &Search<'_>, dir: &Path) -> PathBuf {
    let context = search.context;
    let new = || repository_top(context, &context.cwd).unwrap_or(&context.cwd).join(lockfile::FILE_NAME);
    search.lock_path(dir).map_or_else(new, behind_link)
}

/// Directories may share a lock file through links, and it must then be written once, for them all.
fn behind_link(path: PathBuf) -> PathBuf {
    path.is_symlink().then(|| real_path(&path)).flatten().unwrap_or(path)
}

impl Manager {
    pub fn plan_locks(&self, search: &Search<'_>, survey: &Survey, options: &Options) -> Plan {
        let mut plan = Plan::default();
        let mut locks: BTreeMap<PathBuf, BTreeMap<Key, Vec<Use<'_>>>> = BTreeMap::new();
        for directory in &survey.directories {
            let entries = locks.entry(lock_path(search, &directory.path)).or_default();
            let demands = directory.needs.iter().filter_map(|need| need.demand.as_ref().ok());
            for demand in
                demands.filter(|demand| options.covers(demand.product()) && demand.pin.request != Request::System)
            {
                match options.machines(search, &directory.path) {
                    Ok(machines) => entries.entry(demand.key.clone()).or_default().push(Use { demand, machines }),
                    Err(error) => plan.errors.push(error),
                }
            }
        }
        let mut roots = Vec::new();
        for directory in &survey.directories {
            self.root(search, directory, options)
                .map(|root| roots.extend(root))
                .unwrap_or_else(|error| plan.errors.push(error));
        }
        let mut pins: BTreeMap<(PathBuf, Key), (&Want, Vec<&Root<'_>>)> = BTreeMap::new();
        for (root, want) in roots.iter().flat_map(|root| root.pins.iter().map(move |want| (root, want))) {
            pins.entry((lock_path(search, &root.directory.path), want.key()))
                .or_insert((want, Vec::new()))
                .1
                .push(root);
        }
        // A directory that could not be read may be the one that needs an entry.
        let complete =
            survey.errors.is_empty() && plan.errors.is_empty() && survey.needs().all(|need| need.demand.is_ok());
        for (path, wanted) in locks {
            let prune = complete && options.prunes(&path);
            let wanted: Vec<_> = wanted.into_iter().collect();
            let mut entries =
                concurrent::map(&wanted, |(key, uses)| (key.clone(), self.lock_tool(uses, options, prune)));
            let pins: Vec<_> = pins.iter().filter(|((lock, _), _)| *lock == path).collect();
            entries.extend(concurrent::map(&pins, |((_, key), (want, roots))| {
                (key.clone(), self.lock_provider_pin(want, roots, options, prune))
            }));
            plan.products.extend(entries.iter().map(|(key, _)| key.product.clone()));
            match rewrite(&path, entries, options, prune, &mut plan.errors) {
                Ok(change) => plan.changes.extend(change),
                Err(error) => plan.errors.push(error),
            }
        }
        if options.only.is_none() {
            self.plan_provider_locks(&roots, options, &mut plan);
        }
        plan
    }

    /// `None` for a directory that has no use for providers.
    fn root<'a>(&self, search: &Search<'_>, directory: &'a Directory, options: &Options) -> Result<Option<Root<'a>>> {
        let mut pins = Want::of_manifests(search, &directory.path, &directory.engine)?;
        pins.retain(|want| options.covers(&want.product()));
        let has_module = directory.is_module || directory.path.join(lock_file::FILE_NAME).exists();
        if pins.is_empty() && (!has_module || options.only.is_some()) {
            return Ok(None);
        }
        let named = options.machines(search, &directory.path)?;
        let machines = named.clone().unwrap_or(vec![self.context.host]);
        // An engine that cannot be settled is reported with the tools.
        let Ok(engines) =
            machines.iter().map(|machine| self.engine_on(directory, *machine)).collect::<Result<Vec<_>>>()
        else {
            return Ok(None);
        };
        let builds = machines.into_iter().zip(engines.iter().map(|engine| engine.platform)).collect();
        Ok(engines.into_iter().next().map(|engine| Root {
            directory,
            engine,
            builds,
            names_machines: named.is_some(),
            pins,
        }))
    }
}

/// `None` for an entry means that it has drifted, and that `--check` did not work out to what.
fn rewrite(
    path: &Path,
    entries: Vec<(Key, Result<Option<Locked>>)>,
    options: &Options,
    prune: bool,
    errors: &mut Vec<Error>,
) -> Result<Option<Change>> {
    let file = TextFile::read_if_present(path, Limit::LOCK)?;
    let empty = Lockfile { path: path.to_owned(), platforms: None, entries: BTreeMap::new() };
    let old = file.as_ref().map_or(Ok(empty), Lockfile::parse)?;
    let (mut new, mut details) = (old.clone(), Vec::new());
    if !options.platforms.is_empty() {
        new.platforms = Some(BTreeSet::from_iter(options.platforms.iter().copied()).into_iter().collect());
    }
    for key in old.entries.keys().filter(|key| prune && !entries.iter().any(|(wanted, _)| wanted == *key)) {
        new.entries.remove(key);
        details.push(format!("{key}: no longer needed"));
    }
    for (key, outcome) in entries {
        match (outcome, old.entries.get(&key)) {
            (Err(error), _) => errors.push(error),
            (Ok(None), None) => details.push(format!("{key}: not locked")),
            (Ok(None), Some(_)) => details.push(format!("{key}: locked for other platforms or another version")),
            (Ok(Some(entry)), before) => {
                details.extend(match before {
                    Some(before) if *before == entry => None,
                    Some(before) if before.version != entry.version => {
                        Some(format!("{key}: {} -> {}", before.version, entry.version))
                    }
                    _ => Some(format!("{key}: {} for {}", entry.version, joined(&entry.platforms))),
                });
                new.entries.insert(key, entry);
            }
        }
    }
    if details.is_empty() && new.platforms != old.platforms && file.is_some() && !options.check {
        details.push(format!("the platforms of {} are now {}", shown(path), joined(&options.platforms)));
    }
    let style = file.map(|file| file.style).unwrap_or_default();
    Ok((!details.is_empty()).then(|| Change {
        path: path.to_owned(),
        contents: style.encode(&render::render(&new)),
        details,
    }))
}
