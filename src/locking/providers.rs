//! Providers in locks: `[providers]` in `iacup.lock`, and every root's `.terraform.lock.hcl`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iacup_shims::home::{Package, Receipt};
use iacup_shims::launch::data_dir;
use iacup_shims::lockfile::Locked;
use iacup_shims::platform::Platform;
use iacup_shims::provider::Address;
use iacup_shims::text::{joined, shown};
use iacup_shims::tool::Tool;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};

use super::{Change, Options, Plan, behind_link};
use crate::cli::Spec;
use crate::concurrent;
use crate::manager::Manager;
use crate::project::Directory;
use crate::providers::constraint::ProviderConstraint;
use crate::providers::lock_file::{Entry, FILE_NAME, Hashes, LockFile};
use crate::providers::{Configuration, Cover, Engine, Required, Want};
use crate::verify::Expected;

/// A directory, with the build of its engine that each of the team's machines runs.
pub struct Root<'a> {
    pub directory: &'a Directory,
    pub engine: Engine,
    pub builds: BTreeMap<Platform, Platform>,
    /// Whether the machines were stated, and are not just this one.
    pub names_machines: bool,
    pub pins: Vec<Want>,
}

/// A lock file with its versions chosen, waiting for their hashes.
struct Draft<'a> {
    path: PathBuf,
    engine: &'a Engine,
    builds: BTreeSet<Platform>,
    lock: LockFile,
    /// Each has the version to lock, and whether `--upgrade` covers it.
    wants: Vec<(Want, Version, bool)>,
}

impl Options {
    /// What `--upgrade` asks of `address`, if it covers it.
    fn upgrade_of(&self, address: &Address) -> Option<ProviderConstraint> {
        let specs = self.upgrade.as_ref()?;
        let named = specs.iter().find_map(|spec| match spec {
            Spec::Provider(source, request) if source.names(address) => Some(request.clone().unwrap_or_default()),
            _ => None,
        });
        named.or(specs.is_empty().then(ProviderConstraint::default))
    }
}

impl Manager {
    /// The entry of `iacup.lock` for a pin in `[providers]`, which `roots` share.
    pub(super) fn lock_provider_pin(
        &self,
        want: &Want,
        roots: &[&Root<'_>],
        options: &Options,
        prune: bool,
    ) -> Result<Option<Locked>> {
        let engine = &roots[0].engine;
        let old = if let Cover::Iacup(lock) = &want.cover { lock.entries.get(&want.key()) } else { None };
        if options.check && old.is_none() {
            return Ok(None);
        }
        let upgrade = options.upgrade_of(&want.address);
        let version = match &upgrade {
            Some(asked) => self.newest_provider(
                &Want { constraint: ProviderConstraint::all_of([asked, &want.constraint]), ..want.clone() },
                engine,
            )?,
            None => self.settle_provider(want, engine)?,
        };
        let same_release = old.filter(|old| old.version == version && upgrade.is_none());
        let kept = same_release
            .filter(|_| (!prune || roots.iter().any(|root| !root.names_machines)) && options.platforms.is_empty());
        let mut entry = kept.cloned().unwrap_or(Locked {
            version: version.clone(),
            platforms: BTreeSet::new(),
            hashes: BTreeMap::new(),
        });
        let builds: BTreeSet<_> = roots.iter().flat_map(|root| &root.builds).collect();
        let earlier = old
            .iter()
            .flat_map(|old| old.hashes.keys().map(|build| (build, build)))
            .filter(|_| roots.iter().any(|root| !root.names_machines));
        for (&machine, &build) in builds.into_iter().chain(earlier) {
            let package = want.product().package(&version, build);
            let hash = match same_release.and_then(|old| old.hashes.get(&build)).filter(|_| !self.has_provider_source())
            {
                Some(locked) => *locked,
                None => match self.provider_artifact(want, &package, &engine.tool)?.expected {
                    Expected::Archive(hash) => hash,
                    Expected::AnyOf(_) => self.provider_hashes(want, &package, &engine.tool, false)?.sha256,
                },
            };
            if let (Cover::Iacup(lock), None) = (&want.cover, &upgrade) {
                lock.check(&package, hash, "source")?;
            }
            entry.platforms.insert(machine);
            entry.hashes.insert(build, hash);
        }
        Ok(Some(entry))
    }

    pub(super) fn plan_provider_locks(&self, roots: &[Root<'_>], options: &Options, plan: &mut Plan) {
        let mut sharing: BTreeMap<PathBuf, Vec<&Root<'_>>> = BTreeMap::new();
        for root in roots.iter().filter(|root| !root.engine.is_legacy()) {
            match lock_file_of(&root.directory.path) {
                Ok(path) => sharing.entry(path).or_default().push(root),
                Err(error) => plan.errors.push(error),
            }
        }
        let mut drafts = Vec::new();
        for draft in
            concurrent::map(&Vec::from_iter(sharing), |(path, roots)| self.choose_versions(path, roots, options))
        {
            draft.map(|draft| drafts.extend(draft)).unwrap_or_else(|errors| plan.errors.extend(errors));
        }
        // Each package is hashed once, however many roots use it.
        let mut packages: BTreeMap<Package, (&Want, &Tool)> = BTreeMap::new();
        for Draft { engine, builds, wants, .. } in &drafts {
            for ((want, version, _), build) in
                wants.iter().flat_map(|want| builds.iter().map(move |build| (want, build)))
            {
                packages.entry(want.product().package(version, *build)).or_insert((want, &engine.tool));
            }
        }
        plan.products.extend(packages.keys().map(|package| package.product.clone()));
        let packages: Vec<_> = packages.into_iter().collect();
        let hashed: BTreeMap<Package, Result<Receipt>> = concurrent::map(&packages, |(package, (want, engine))| {
            let keep = options.writes && package.platform == self.context.host;
            (package.clone(), self.provider_hashes(want, package, engine, keep))
        })
        .into_iter()
        .collect();
        for draft in drafts {
            complete(draft, &hashed)
                .map(|change| plan.changes.extend(change))
                .unwrap_or_else(|error| plan.errors.push(error));
        }
    }

    fn choose_versions<'a>(
        &self,
        path: &Path,
        roots: &[&'a Root<'a>],
        options: &Options,
    ) -> Result<Option<Draft<'a>>, Vec<Error>> {
        let (root, mut configuration) = (roots[0], Configuration::default());
        let (dir, tool) = (&root.directory.path, &root.engine.tool);
        let found = LockFile::read(dir).map_err(|error| vec![error])?;
        for Root { directory: Directory { path: dir, .. }, engine, .. } in roots {
            let needs = Configuration::read(dir, &engine.tool, &data_dir(dir, &self.context.env), false);
            configuration.add(needs.map_err(|error| vec![error])?);
        }
        let whole = configuration.is_complete();
        let lacking = found
            .as_ref()
            .is_none_or(|lock| configuration.providers.keys().any(|address| !lock.entries.contains_key(address)));
        if let Some(gap) = configuration.gaps.first().filter(|_| lacking) {
            let what = if found.is_some() { "add providers to" } else { "create" };
            self.terminal.warn(format!("cannot {what} {}: {gap}; run `{tool} get` or `init` there first", shown(path)));
        }
        let lock = found.unwrap_or_else(|| LockFile::empty(tool));
        // As in `terraform providers lock`, an entry that no module needs is left as it is.
        let addresses: Vec<&Address> =
            if whole { configuration.providers.keys().collect() } else { lock.entries.keys().collect() };
        let (locked, cli_config) = (Want::of_lock_file(&lock, dir), self.cli_config(tool));
        let (mut wants, mut errors) = (Vec::new(), Vec::new());
        for address in addresses {
            if cli_config.is_in_own_folder(address, tool) {
                self.terminal.warn(format!("{address} comes from a folder of yours, so its hashes are left to {tool}"));
                continue;
            }
            let mut required = configuration.providers.get(address).cloned().unwrap_or_default();
            let old = locked.iter().find(|want| want.address == *address);
            if let Some((old, location)) = old.zip(lock.locations.get(address)).filter(|_| !whole) {
                // What the unread modules asked for when the entry was written.
                required.0.push((old.constraint.clone(), location.clone()));
            }
            match self.choose_version(root, address, &required, old, options) {
                Ok((mut want, version, upgrading)) => {
                    want.constraint = old.filter(|_| !whole).map_or(want.constraint, |old| old.constraint.clone());
                    wants.push((want, version, upgrading));
                }
                Err(error) => errors.push(error.note(format!("in {}", shown(dir)))),
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        let builds = roots.iter().flat_map(|root| root.builds.values().copied()).collect();
        Ok((!wants.is_empty()).then(|| Draft { path: path.to_owned(), engine: &root.engine, builds, lock, wants }))
    }

    fn choose_version(
        &self,
        root: &Root<'_>,
        address: &Address,
        required: &Required,
        old: Option<&Want>,
        options: &Options,
    ) -> Result<(Want, Version, bool)> {
        let origin = required.origin();
        let mut want = Want::new(address.clone(), required.combined(), old.map_or(origin, |old| old.origin.clone()));
        let upgrade = options.upgrade_of(address);
        let blocked = |version: &Version, what: String, help: String| {
            required.explain(Error::new(what), Some(version)).help(help)
        };
        let version = match (&upgrade, old.and_then(|old| old.version.as_ref())) {
            (None, Some(locked)) if want.constraint.holds_for(locked) => locked.clone(),
            (None, Some(locked)) => {
                return Err(blocked(
                    locked,
                    format!("{address} is locked at {locked}, which the module no longer allows"),
                    format!("run `iacup lock --upgrade {address}`"),
                ));
            }
            (asked, _) => match asked.as_ref().and_then(ProviderConstraint::exact) {
                Some(exact) if !want.constraint.holds_for(exact) => {
                    return Err(blocked(
                        exact,
                        format!("cannot move {address} to {exact}"),
                        "change those constraints first".to_owned(),
                    ));
                }
                _ => {
                    let narrowed = Want {
                        constraint: ProviderConstraint::all_of(asked.iter().chain([&want.constraint])),
                        ..want.clone()
                    };
                    self.newest_provider(&narrowed, &root.engine).map_err(|error| required.explain(error, None))?
                }
            },
        };
        if let Some(old) = old.filter(|old| old.version.as_ref() == Some(&version)) {
            want.cover = old.cover.clone();
        }
        Ok((want, version, upgrade.is_some()))
    }
}

/// A repository could commit a link that leads anywhere, and a file of only comments reads as an empty lock.
fn lock_file_of(dir: &Path) -> Result<PathBuf> {
    let path = behind_link(dir.join(FILE_NAME));
    if path.extension().is_some_and(|ending| ending == "hcl") {
        return Ok(path);
    }
    Err(Error::new(format!(
        "{} is a link to {}, which is not an .hcl file",
        shown(&dir.join(FILE_NAME)),
        path.display()
    ))
    .help("remove the link, or rename that file if it is a lock file"))
}

fn complete(
    Draft { path, builds, mut lock, wants, .. }: Draft<'_>,
    hashed: &BTreeMap<Package, Result<Receipt>>,
) -> Result<Option<Change>> {
    let mut details = Vec::new();
    for (want, version, upgrading) in wants {
        let old = lock.entries.get(&want.address);
        let kept = old.filter(|old| old.version == version).map(|old| old.hashes.clone()).unwrap_or_default();
        let (mut hashes, mut fresh, mut trust) = (kept.clone(), Hashes::default(), BTreeSet::new());
        for (package, receipt) in
            builds.iter().filter_map(|build| hashed.get_key_value(&want.product().package(&version, *build)))
        {
            let receipt = receipt.as_ref().map_err(Clone::clone)?;
            // `h1:` hashes alone may be other platforms', but `zh:` hashes are of the whole release.
            if kept.has_any_archive() && !kept.accept(receipt.sha256, receipt.tree) {
                if !upgrading {
                    want.check(package, receipt).map_err(|error| {
                        error.help(format!("`iacup lock --upgrade {}@{version}` accepts the new bytes", want.address))
                    })?;
                }
                hashes = Hashes::default();
            }
            fresh.add(receipt);
            trust.insert(receipt.assurance.name());
        }
        hashes.0.extend(fresh.0);
        let entry = Entry { version: version.clone(), constraints: want.constraint, hashes };
        details.extend(match old {
            Some(old) if *old == entry => None,
            Some(old) if old.version != version => Some(format!("{}: {} -> {version}", want.address, old.version)),
            _ => Some(format!("{}: {version} for {} ({})", want.address, joined(&builds), joined(trust))),
        });
        lock.entries.insert(want.address, entry);
    }
    Ok((!details.is_empty()).then(|| Change { path, contents: lock.render(), details }))
}
