//! One entry of `iacup.lock`, for a tool or for a pin in `[providers]`.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::Result;
use iacup_shims::model::{Hashes, Platform, Request, Sha256, Version};
use iacup_shims::project::LockEntry;
use iacup_shims::resolve::{Dependency, Prefer};
use iacup_shims::settings::Policy;

use crate::fetch::archive_hash;
use crate::plan::{LockOptions, Root, choose_version, engine_on};
use crate::sources::Sources;

/// One root's use of an entry.
pub struct EntryUse<'a> {
    pub root: &'a Root,
    pub dependency: Dependency,
    /// The team's machines, where they are stated.
    pub machines: Option<Vec<Platform>>,
}

/// A machine that an entry serves. Unless it `is_required`, it is left out if the release has no build for it.
struct Target {
    machine: Platform,
    dependency: Dependency,
    is_required: bool,
}

/// The entry that `uses` share. `None` if it is out of date and only `--check` was asked for.
pub fn make(
    sources: &Sources,
    uses: &[EntryUse<'_>],
    options: &LockOptions,
    prune: bool,
) -> Result<Option<LockEntry>> {
    let policy = uses.iter().fold(Policy::default(), |all, used| {
        all.and(&used.dependency.policy)
    });
    let (dependency, host) = (
        &Dependency {
            policy,
            ..uses[0].dependency.clone()
        },
        sources.settings.host,
    );
    let (name, source, old) = (
        &dependency.name,
        sources.of(&dependency.name),
        dependency.locked(),
    );
    if options.check && dependency.own_entry().is_none() {
        return dependency
            .check_policy(dependency.pin.request.exact())
            .map(|()| None);
    }
    let upgrade = options.upgrade_of(name);
    let moved = uses
        .iter()
        .filter_map(|it| options.moves.entries.get(&(it.root.id(), name.clone())))
        .min();
    let version = match moved.map(|version| Request::Exact(version.clone())) {
        Some(moved) => choose_version(sources, dependency, None, Prefer::Upgrade(Some(&moved)))?,
        None => version_to_lock(sources, dependency, options)?,
    };
    let same_release = old.filter(|old| old.version == version);
    // Other directories, which this run does not see, may need more platforms than these.
    let kept = same_release.filter(|_| !prune && options.platforms.is_empty());
    let empty = || LockEntry {
        version: version.clone(),
        platforms: BTreeSet::new(),
        hashes: BTreeMap::new(),
        verification: None,
    };
    let mut entry = kept.cloned().unwrap_or_else(empty);

    // Offline, reuse the locked hashes: they cannot be checked.
    let reused = same_release
        .filter(|_| upgrade.is_none() && !source.is_reachable(&name.package(&version, host)));
    let mut hashes: BTreeMap<Platform, Option<Sha256>> = BTreeMap::new();
    let mut verified = None;
    let mut hash_of = |dependency: &Dependency, build: Platform| -> Result<Option<Sha256>> {
        let hash = match (hashes.get(&build), reused) {
            (Some(known), _) => *known,
            (None, Some(old)) => old.hashes.get(&build).copied(),
            (None, None) => {
                let found = archive_hash(
                    sources,
                    dependency,
                    &name.package(&version, build),
                    upgrade.is_some(),
                )?;
                found.map(|(hash, verification)| (hash, verified.get_or_insert(verification)).0)
            }
        };
        Ok(*hashes.entry(build).or_insert(hash))
    };
    for Target {
        machine,
        dependency: own,
        is_required,
    } in targets(sources, uses, same_release)?
    {
        let dependency = Dependency {
            policy: dependency.policy.clone(),
            ..own
        };
        let builds = dependency.build.candidates(machine);
        let found = builds
            .iter()
            .find_map(|&build| Some((build, hash_of(&dependency, build).transpose()?)));
        match found {
            Some((build, hash)) => drop((
                entry.hashes.insert(build, hash?),
                entry.platforms.insert(machine),
            )),
            None if !is_required => {}
            None if reused.is_some() && options.check => return Ok(None),
            None => {
                // Offline, this gives the real cause.
                source.artifact(
                    &dependency,
                    &name.package(&version, builds[0]),
                    &Hashes::default(),
                )?;
                let help =
                    format!("or leave {machine} out of `platforms` in that directory's iacup.toml");
                let error = source.no_build(&dependency, &version, machine);
                return Err(if dependency.is_provider() {
                    error
                } else {
                    error.help(help)
                });
            }
        }
    }
    // Republished bytes replace the old ones for every platform of the entry, not only for those named now.
    for (build, hash) in entry.hashes.iter_mut().filter(|_| upgrade.is_some()) {
        *hash = hash_of(dependency, *build)?.unwrap_or(*hash);
    }
    // The first record stays, since the same release can be verified in another way through a mirror.
    let recorded = same_release.map(|old| old.verification.clone());
    entry.verification = match recorded {
        Some(recorded) if options.check || (recorded.is_some() && upgrade.is_none()) => recorded,
        _ => verified.filter(|_| uses[0].root.has_full_lock),
    };
    if entry.hashes.is_empty() {
        Err(source.no_build(dependency, &version, host))
    } else {
        Ok(Some(entry))
    }
}

/// What runs here today, unless `upgrade` asks for the newest release, or for the newest within a request.
fn version_to_lock(
    sources: &Sources,
    dependency: &Dependency,
    options: &LockOptions,
) -> Result<Version> {
    let upgrade = options.upgrade_of(&dependency.name);
    // A default of `system` says nothing about what the team should run.
    let default = dependency
        .default
        .clone()
        .filter(|default| !default.request.is_system());
    let dependency = &Dependency {
        default,
        ..dependency.clone()
    };
    if let (Some(None), Some(version), Some(specs)) =
        (upgrade, dependency.pin.request.exact(), &options.upgrade)
        && !specs.is_empty()
    {
        let Dependency { name, pin, .. } = dependency;
        sources.terminal.warn(format!(
            "{name} stays at {version}, {}; `iacup pin` moves an exact pin",
            pin.origin
        ));
    }
    let prefer = upgrade.map_or(Prefer::Installed, Prefer::Upgrade);
    choose_version(sources, dependency, None, prefer)
}

/// With no platforms stated, a tool is locked for all that it was, or at first for all that its release has. A provider
/// is locked for all that it was and for this machine, since each of its builds takes a request of its own.
fn targets(
    sources: &Sources,
    uses: &[EntryUse<'_>],
    same_release: Option<&LockEntry>,
) -> Result<Vec<Target>> {
    let (mut targets, mut seen) = (Vec::new(), BTreeSet::new());
    for EntryUse {
        root,
        dependency,
        machines,
    } in uses
    {
        let locked = |entry: &LockEntry| entry.platforms.iter().copied().collect::<Vec<_>>();
        let unstated = || match dependency.is_provider() {
            true => [
                vec![sources.settings.host],
                dependency.locked().map(locked).unwrap_or_default(),
            ]
            .concat(),
            false => same_release.map_or(Platform::ALL.to_vec(), locked),
        };
        let is_required = machines.is_some() || dependency.is_provider();
        for machine in machines
            .clone()
            .unwrap_or_else(unstated)
            .into_iter()
            .filter(|machine| root.serves(*machine))
        {
            let mut build = dependency.build;
            if dependency.is_provider() {
                build.arch = Some(engine_on(sources, root, machine)?.platform.arch);
            }
            if seen.insert((machine, build, is_required)) {
                targets.push(Target {
                    machine,
                    dependency: Dependency {
                        build,
                        ..dependency.clone()
                    },
                    is_required,
                });
            }
        }
    }
    Ok(targets)
}
