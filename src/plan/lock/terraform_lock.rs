//! Completes every root's `.terraform.lock.hcl` for the team's platforms.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Result, joined, shown};
use iacup_shims::model::{
    Hashes, Package, PackageName, Platform, ProviderAddress, ProviderConstraint, Receipt, Request, Version,
};
use iacup_shims::project::{RequiredProvider, RequiredProviders, TERRAFORM_LOCK, TerraformLock, TerraformLockEntry};
use iacup_shims::resolve::{Dependency, Engine};

use super::hashes::all_hashes;
use super::{LockChanges, behind_link};
use crate::plan::{Change, LockOptions, Root, choose_listed_version};
use crate::sources::Sources;
use crate::sys::concurrent;

/// A root, with the builds of its engine that the team's machines run.
pub struct ProviderRoot<'a> {
    pub root: &'a Root,
    pub engine: Engine,
    pub builds: BTreeSet<Platform>,
}

/// A lock file whose versions are chosen, and whose hashes are not yet known.
struct Draft {
    path: PathBuf,
    builds: BTreeSet<Platform>,
    lock: TerraformLock,
    providers: Vec<Chosen>,
}

struct Chosen {
    address: ProviderAddress,
    /// It has the old entry's hashes if the version stays.
    dependency: Dependency,
    version: Version,
    constraints: ProviderConstraint,
    is_upgrade: bool,
}

pub fn plan(sources: &Sources, roots: &[ProviderRoot<'_>], options: &LockOptions, plan: &mut LockChanges) {
    let mut sharing: BTreeMap<PathBuf, Vec<&ProviderRoot<'_>>> = BTreeMap::new();
    for root in roots.iter().filter(|root| !root.engine.is_legacy()) {
        match lock_file_of(&root.root.path) {
            Ok(path) => sharing.entry(path).or_default().push(root),
            Err(error) => plan.errors.push(error),
        }
    }
    let mut drafts = Vec::new();
    for outcome in concurrent::map(&Vec::from_iter(sharing), |(path, roots)| draft(sources, path, roots, options)) {
        outcome.map(|draft| drafts.push(draft)).unwrap_or_else(|errors| plan.errors.extend(errors));
    }
    // Each package is hashed once, however many roots use it.
    let mut packages: BTreeMap<Package, &Dependency> = BTreeMap::new();
    for Draft { builds, providers, .. } in &drafts {
        for Chosen { dependency, version, .. } in providers {
            for build in builds {
                packages.entry(dependency.name.package(version, *build)).or_insert(dependency);
            }
        }
    }
    plan.names.extend(packages.keys().map(|package| package.name.clone()));
    let hashed = concurrent::map(&Vec::from_iter(packages), |(package, dependency)| {
        let keep = options.writes && package.platform == sources.settings.host;
        (package.clone(), all_hashes(sources, dependency, package, keep))
    });
    let hashed = BTreeMap::from_iter(hashed);
    for draft in drafts {
        complete(draft, &hashed)
            .map(|change| plan.changes.extend(change))
            .unwrap_or_else(|error| plan.errors.push(error));
    }
}

/// Chooses the versions for the lock file at `path`, which `roots` share.
fn draft(
    sources: &Sources,
    path: &Path,
    roots: &[&ProviderRoot<'_>],
    options: &LockOptions,
) -> Result<Draft, Vec<Error>> {
    let ProviderRoot { root, engine: Engine { tool, .. }, .. } = roots[0];
    let found = root.terraform_lock().map_err(|error| vec![error])?;
    let mut required = RequiredProviders::default();
    for other in roots {
        required.add(other.root.required_providers().map_err(|error| vec![error])?.clone());
    }
    let lock = found.cloned().unwrap_or_else(|| TerraformLock::empty(tool));
    let is_lacking = found.is_none() || required.providers.keys().any(|address| !lock.entries.contains_key(address));
    if let Some(gap) = required.gaps.first().filter(|_| is_lacking) {
        let what = if found.is_some() { "add providers to" } else { "create" };
        sources.terminal.warn(format!("cannot {what} {}: {gap}; run `{tool} get` or `init` there first", shown(path)));
    }
    // As in `terraform providers lock`, an entry that no module needs is left as it is.
    let addresses: Vec<&ProviderAddress> =
        if required.is_complete() { required.providers.keys().collect() } else { lock.entries.keys().collect() };
    let (mut providers, mut errors) = (Vec::new(), Vec::new());
    for address in addresses {
        if sources.cli_config(tool).is_in_own_folder(address, tool) {
            sources.terminal.warn(format!("{address} comes from a folder of yours, so its hashes are left to {tool}"));
            continue;
        }
        let mut provider = required.providers.get(address).cloned().unwrap_or_default();
        // The old entry's constraints include those of the modules that could not be read.
        let old = lock.entries.get(address).zip(lock.locations.get(address)).filter(|_| !required.is_complete());
        provider.0.extend(old.map(|(entry, location)| (entry.constraints.clone(), location.clone())));
        match choose(sources, roots[0], address, &provider, options) {
            Ok(mut chosen) => {
                chosen.constraints = old.map_or(chosen.constraints, |(entry, _)| entry.constraints.clone());
                providers.push(chosen);
            }
            Err(error) => errors.push(error.note(format!("in {}", shown(&root.path)))),
        }
    }
    let builds = roots.iter().flat_map(|root| &root.builds).copied().collect();
    if errors.is_empty() { Ok(Draft { path: path.to_owned(), builds, lock, providers }) } else { Err(errors) }
}

fn choose(
    sources: &Sources,
    ProviderRoot { root, engine, .. }: &ProviderRoot<'_>,
    address: &ProviderAddress,
    required: &RequiredProvider,
    options: &LockOptions,
) -> Result<Chosen> {
    let (constraints, old) = (required.combined(), root.locked_provider(address, engine));
    let locked = old.as_ref().and_then(|old| old.pin.request.exact());
    let upgrade = options.upgrade_of(&PackageName::Provider(address.clone()));
    let asked = if let Some(Some(Request::Provider(asked))) = upgrade { Some(asked) } else { None };
    let origin = old.as_ref().map_or_else(|| required.origin(), |old| old.pin.origin.clone());
    let request = Request::Provider(ProviderConstraint::all_of(asked.into_iter().chain([&constraints])));
    let unlocked = Dependency::provider(address, request, origin, engine);
    let version = match (locked.filter(|_| upgrade.is_none()), asked.and_then(ProviderConstraint::exact)) {
        (Some(locked), _) if constraints.holds_for(locked) => locked.clone(),
        (Some(locked), _) => {
            let error = Error::new(format!("{address} is locked at {locked}, which the module no longer allows"));
            return Err(required.explain(error, Some(locked)).help(format!("run `iacup lock --upgrade {address}`")));
        }
        (None, Some(exact)) if !constraints.holds_for(exact) => {
            let error = Error::new(format!("cannot move {address} to {exact}"));
            return Err(required.explain(error, Some(exact)).help("change those constraints first"));
        }
        (None, _) => {
            choose_listed_version(sources, &unlocked, engine.platform).map_err(|error| required.explain(error, None))?
        }
    };
    let dependency = old.clone().filter(|_| locked == Some(&version)).unwrap_or(unlocked);
    Ok(Chosen { address: address.clone(), dependency, version, constraints, is_upgrade: upgrade.is_some() })
}

/// A repository could commit a link that leads anywhere, and a file of only comments reads as an empty lock.
fn lock_file_of(dir: &Path) -> Result<PathBuf> {
    let path = behind_link(dir.join(TERRAFORM_LOCK));
    if path.extension().is_some_and(|ending| ending == "hcl") {
        return Ok(path);
    }
    let link = shown(&dir.join(TERRAFORM_LOCK));
    Err(Error::new(format!("{link} is a link to {}, which is not an .hcl file", path.display()))
        .help("remove the link, or rename that file if it is a lock file"))
}

fn complete(draft: Draft, hashed: &BTreeMap<Package, Result<Receipt>>) -> Result<Option<Change>> {
    let (Draft { path, builds, mut lock, providers }, mut details) = (draft, Vec::new());
    for Chosen { address, dependency, version, constraints, is_upgrade } in providers {
        let old = lock.entries.get(&address);
        let kept = old.filter(|old| old.version == version).map(|old| old.hashes.clone()).unwrap_or_default();
        let (mut hashes, mut fresh, mut verified) = (kept.clone(), Hashes::default(), BTreeSet::new());
        for (package, receipt) in
            builds.iter().filter_map(|build| hashed.get_key_value(&dependency.name.package(&version, *build)))
        {
            let receipt = receipt.as_ref().map_err(Clone::clone)?;
            // `h1:` hashes alone may be other platforms', but `zh:` hashes are of the whole release.
            if kept.has_any_archive() && !kept.accept(receipt.sha256, receipt.tree) {
                if !is_upgrade {
                    let help = format!("`iacup lock --upgrade {address}@{version}` accepts the new bytes");
                    dependency
                        .check_hashes(package, receipt.sha256, receipt.tree, "found")
                        .map_err(|error| error.help(help))?;
                }
                hashes = Hashes::default();
            }
            fresh.add(receipt);
            verified.insert(receipt.assurance.name());
        }
        hashes.0.extend(fresh.0);
        let entry = TerraformLockEntry { version: version.clone(), constraints, hashes };
        details.extend(match old {
            Some(old) if *old == entry => None,
            Some(old) if old.version != version => Some(format!("{address}: {} -> {version}", old.version)),
            _ => Some(format!("{address}: {version} for {} ({})", joined(&builds), joined(verified))),
        });
        lock.entries.insert(address, entry);
    }
    Ok((!details.is_empty()).then(|| Change { path, contents: lock.render(), details }))
}
