//! One tool's entry in `iacup.lock`.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::digest::Sha256;
use iacup_shims::lockfile::Locked;
use iacup_shims::pins::{BuildChoice, Origin, Pin};
use iacup_shims::platform::Platform;
use iacup_shims::resolve::Demand;
use iacup_shims::version::{Request, Version};
use iacup_shims::{Error, Result};

use super::{Options, Use};
use crate::cli::Spec;
use crate::install::no_build;
use crate::manager::Manager;
use crate::release::ToolRelease;
use crate::verify;

/// A machine that an entry must serve. One that nobody named is dropped if the release has no build for it.
struct Target<'a> {
    machine: Platform,
    demand: &'a Demand,
    named: bool,
}

impl Manager {
    /// The entry that `uses` share. `None` if it has drifted and `--check` is all that was asked.
    pub(super) fn lock_tool(&self, uses: &[Use<'_>], options: &Options, prune: bool) -> Result<Option<Locked>> {
        let demand = uses[0].demand;
        let upgrade = options.upgrade.as_ref().and_then(|specs| match specs.is_empty() {
            true => Some(None),
            false => specs.iter().find_map(|spec| match spec {
                Spec::Tool(tool, request) if *tool == demand.tool => Some(request.as_ref()),
                _ => None,
            }),
        });
        let old = demand.locked();
        if options.check && old.is_none() {
            return Ok(None);
        }
        let version = self.version_to_lock(demand, upgrade)?;
        let same_release = old.filter(|old| old.version == version);
        let targets = targets(uses, same_release);
        // Other directories, which this run does not see, may need more platforms than these.
        let kept = same_release.filter(|_| !prune && options.platforms.is_empty());
        let mut entry = kept.cloned().unwrap_or(Locked {
            version: version.clone(),
            platforms: BTreeSet::new(),
            hashes: BTreeMap::new(),
        });

        let release = self.release(&demand.tool, &version).map_err(|error| demand.explain(error))?;
        // Offline, what is already locked is taken at its word.
        let trusting = same_release.filter(|_| {
            upgrade.is_none() && release.url(self.context.host).is_ok_and(|url| !self.network.can_reach(&url))
        });
        let mut hashes: BTreeMap<Platform, Option<Sha256>> = BTreeMap::new();
        for Target { machine, demand, named } in targets {
            let mut found = None;
            for build in demand.build.candidates(machine) {
                let hash = match (hashes.get(&build), trusting) {
                    (Some(known), _) => *known,
                    (None, Some(old)) => old.hashes.get(&build).copied(),
                    (None, None) => self.hash_to_lock(demand, &release, build, upgrade.is_some())?,
                };
                hashes.insert(build, hash);
                found = hash.map(|hash| (build, hash));
                if found.is_some() {
                    break;
                }
            }
            match found {
                Some((build, hash)) => drop((entry.platforms.insert(machine), entry.hashes.insert(build, hash))),
                None if named && trusting.is_some() && options.check => return Ok(None),
                None if named => {
                    release.has_checksums()?;
                    return Err(no_build(demand, &release, machine)
                        .help(format!("or leave {machine} out of `platforms` in that directory's iacup.toml")));
                }
                None => {}
            }
        }
        // Republished bytes replace the old ones for every platform of the entry, not only for those named now.
        for (build, hash) in entry.hashes.iter_mut().filter(|_| upgrade.is_some()) {
            let known =
                hashes.get(build).copied().map_or_else(|| self.hash_to_lock(demand, &release, *build, true), Ok)?;
            *hash = known.unwrap_or(*hash);
        }
        if entry.hashes.is_empty() {
            return Err(no_build(demand, &release, self.context.host));
        }
        Ok(Some(entry))
    }

    /// What runs here today, unless `upgrade` asks for the newest release, or for the newest within a request.
    fn version_to_lock(&self, demand: &Demand, upgrade: Option<Option<&Request>>) -> Result<Version> {
        let published =
            |demand: &Demand| demand.unlocked_exact_version().map_or_else(|| self.settle(demand, false), Ok);
        let unpreferred = Demand { default: None, ..demand.clone() };
        let version = match upgrade.filter(|_| demand.pin.request.is_floating()) {
            Some(None) => published(&unpreferred)?,
            Some(Some(request)) => {
                let narrowed = Demand {
                    default: Some(Pin { request: request.clone(), origin: Origin::CommandLine }),
                    ..demand.clone()
                };
                let versions = request.exact().map_or_else(
                    || self.published_versions(&demand.tool),
                    |only| Ok(BTreeSet::from([only.clone()]).into()),
                )?;
                let fitting = narrowed.ranked(&versions).into_iter().find(|version| demand.pin.request.admits(version));
                fitting.ok_or_else(|| {
                    demand
                        .explain(Error::new(format!("cannot move `{}` to {request}", demand.key)))
                        .help("change the pin or the constraint first")
                })?
            }
            None => {
                let demand = if demand.deciding_pin().request == Request::System { &unpreferred } else { demand };
                let installed = || {
                    let builds =
                        self.context.home.builds(demand.product()).into_iter().map(|build| build.package.version);
                    demand
                        .ranked(&builds.collect())
                        .into_iter()
                        .next()
                        .filter(|_| demand.deciding_pin().request != Request::MinRequired)
                };
                demand.fixed_version()?.or_else(installed).map_or_else(|| published(demand), Ok)?
            }
        };
        demand.check_ceiling(&version).map(|()| version)
    }

    fn hash_to_lock(
        &self,
        demand: &Demand,
        release: &ToolRelease<'_>,
        build: Platform,
        upgrade: bool,
    ) -> Result<Option<Sha256>> {
        let package = demand.product().package(&release.version, build);
        let lock = demand.lock.as_ref().filter(|_| !upgrade);
        if release.has_checksums().map_err(|error| error.note(&demand.pin.origin))? {
            let hash = release.hash(build)?;
            lock.zip(hash).map(|(lock, hash)| lock.check(&package, hash, "source")).transpose()?;
            return Ok(hash);
        }
        if let Some(locked) = lock.and_then(|lock| lock.hashes(&package).next()) {
            return Ok(Some(locked));
        }
        let hash = verify::hash_of(&self.network, &self.terminal, &release.url(build)?)?;
        if hash.is_some() {
            self.terminal.warn(format!("{package} has no published checksum; locking the hash of today's download"));
        }
        Ok(hash)
    }
}

fn targets<'a>(uses: &[Use<'a>], old: Option<&Locked>) -> Vec<Target<'a>> {
    let mut seen: BTreeSet<(Platform, BuildChoice, bool)> = BTreeSet::new();
    let mut targets = Vec::new();
    for Use { demand, machines } in uses {
        let unstated = || old.map_or(Platform::ALL.to_vec(), |old| old.platforms.iter().copied().collect());
        for machine in machines.clone().unwrap_or_else(unstated) {
            if seen.insert((machine, demand.build, machines.is_some())) {
                targets.push(Target { machine, demand, named: machines.is_some() });
            }
        }
    }
    targets
}
