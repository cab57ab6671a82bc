//! From a demand that the store cannot meet to an installed tool.

mod batch;
mod emulation;
mod parallel;
mod settle;
mod shipping;

pub use batch::Batch;
use iacup_shims::digest::Sha256;
use iacup_shims::home::{Assurance, Installed};
use iacup_shims::pins::Origin;
use iacup_shims::platform::{Os, Platform};
use iacup_shims::resolve::{Choice, Demand};
use iacup_shims::text::joined;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};

use crate::manager::Manager;
use crate::release::ToolRelease;
use crate::store::Lock;
use crate::verify::{Artifact, Expected, Verified};

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub force: bool,
    pub sha256: Option<Sha256>,
}

/// An installed package, and whether this run installed it.
#[derive(Debug, Clone)]
pub struct Outcome {
    pub installed: Installed,
    pub is_new: bool,
}

impl Manager {
    /// What runs for `demand`, installing it first if need be. Only a shim heeds `auto_install`.
    pub fn provide(&self, demand: &Demand, for_shim: bool) -> Result<Choice> {
        let known = match demand.choose(&self.context)? {
            Choice::Missing(version) => Some(version),
            Choice::Unsettled => None,
            ready => return Ok(ready),
        };
        if for_shim && !self.may_auto_install(demand)? {
            let what = known.map_or_else(|| demand.key.to_string(), |version| format!("{} {version}", demand.tool));
            let error = Error::new(format!("{what} is not installed, and automatic installation is off"));
            return Err(demand.explain(error).help("run `iacup install`"));
        }
        let version = known.map_or_else(|| self.settle(demand, true), Ok)?;
        Ok(Choice::Installed(self.install_tool(demand, &version, Options::default())?.installed))
    }

    fn may_auto_install(&self, demand: &Demand) -> Result<bool> {
        let inherited = demand.tool.aliases().variable_prefix.map(|prefix| format!("{prefix}_AUTO_INSTALL"));
        match (self.context.config.auto_install, inherited) {
            (None, Some(name)) => Ok(self.context.env.flag(&name)?.unwrap_or(true)),
            (own, _) => Ok(own.unwrap_or(true)),
        }
    }

    pub fn install_tool(&self, demand: &Demand, version: &Version, options: Options) -> Result<Outcome> {
        let present = || -> Result<Option<Outcome>> {
            let Some(installed) = demand.installed(&self.context, version)?.filter(|_| !options.force) else {
                return Ok(None);
            };
            demand.check_installed(&self.context, &installed)?;
            if let Some(given) = options.sha256 {
                check_given(&installed.package.to_string(), given, installed.receipt()?.sha256)?;
            }
            Ok(Some(Outcome { installed, is_new: false }))
        };
        if let Some(outcome) = present()? {
            return Ok(outcome);
        }
        let preferred = demand.product().package(version, demand.build.candidates(self.context.host)[0]);
        let release = self.release(&demand.tool, version).map_err(|error| demand.explain(error))?;
        if !self.network.can_reach(&release.url(preferred.platform)?) {
            let error = Error::new(format!("{preferred} is not installed, and iacup is offline"));
            return Err(demand
                .explain(error)
                .help("run `iacup install` with a network, or set IACUP_MIRROR to a directory that has it"));
        }
        // Locking before the first request leaves even the checksum list to one of many processes.
        let mut lock = self.store.lock_package(&preferred)?;
        if let Some(outcome) = present()? {
            return Ok(outcome);
        }
        let artifact = self.artifact_for(demand, &release, self.context.host, options.sha256)?;
        demand.check_build_covered(&self.context, &artifact.package)?;
        if artifact.package != preferred {
            drop(lock);
            lock = self.store.lock_package(&artifact.package)?;
        }
        self.check_runnable(&artifact.package, &lock).map_err(|error| demand.explain(error))?;
        let found = self.context.home.find(&artifact.package).filter(|_| !options.force);
        let outcome = match found {
            Some(installed) => Outcome { installed, is_new: false },
            None => Outcome { installed: self.install_artifact(&artifact, &lock, options.force)?, is_new: true },
        };
        demand.check_installed(&self.context, &outcome.installed)?;
        Ok(outcome)
    }

    /// The build that `machine` should run, held to the lock and to a hash that the user gave.
    pub fn artifact_for(
        &self,
        demand: &Demand,
        release: &ToolRelease<'_>,
        machine: Platform,
        given: Option<Sha256>,
    ) -> Result<Artifact> {
        let has_checksums = release.has_checksums().map_err(|error| demand.explain(error))?;
        for platform in demand.build.candidates(machine) {
            let package = demand.product().package(&release.version, platform);
            let locked = demand.lock.as_ref().and_then(|lock| lock.hashes(&package).next());
            let Some(mut artifact) = release.artifact(platform, given.or(locked))? else { continue };
            if let Expected::Archive(published) = artifact.expected {
                given.map(|given| check_given(&package.to_string(), given, published)).transpose()?;
                demand.lock.as_ref().map(|lock| lock.check(&package, published, "source")).transpose()?;
            }
            if artifact.published.is_empty() && platform != machine {
                artifact.published.push(platform);
            }
            return Ok(artifact);
        }
        if has_checksums {
            return Err(no_build(demand, release, machine));
        }
        let name = format!("{}@{}", demand.tool, release.version);
        Err(demand
            .explain(Error::new(format!(
                "{} {} has no published checksum, so nothing vouches for it",
                demand.tool, release.version
            )))
            .help(format!("give a hash that you trust with `iacup install {name} --sha256 HEX`,"))
            .help("or record today's download for the team with `iacup lock`"))
    }

    /// Downloads, verifies and publishes. Tools and providers both come through here.
    pub fn install_artifact(&self, artifact: &Artifact, lock: &Lock, replace: bool) -> Result<Installed> {
        let staging = self.store.stage(lock)?;
        let verified = Verified::fetch(&self.network, &self.terminal, artifact, staging.path())?;
        let installed = self.store.publish(&verified, &staging, replace)?;
        let how = match (&artifact.signer, artifact.assurance) {
            (Some(signer), _) => format!("signed by {signer}"),
            (None, Assurance::GivenHash) => "matching the given hash".to_owned(),
            (None, Assurance::MirrorKey) => "covered by the mirror's signature".to_owned(),
            (None, _) => "matching an unsigned checksum".to_owned(),
        };
        self.terminal.step(format!("installed {}, {how}", artifact.package));
        Ok(installed)
    }
}

pub fn check_given(what: &str, given: Sha256, found: Sha256) -> Result<()> {
    if given == found {
        return Ok(());
    }
    Err(Error::new(format!("{what} does not have the hash given with --sha256"))
        .note(format!("given: {given}"))
        .note(format!("found: {found}"))
        .help("check that the hash is of this platform's archive"))
}

/// The error for a release that has none of the builds that `demand` accepts on `machine`.
pub fn no_build(demand: &Demand, release: &ToolRelease<'_>, machine: Platform) -> Error {
    let (tool, version, wanted) = (&demand.tool, &release.version, demand.build.candidates(machine)[0]);
    let published = release.platforms().unwrap_or_default();
    let mut error = demand.explain(Error::new(format!("{tool} {version} has no build for {wanted}")));
    error = error.note(format!(
        "published for: {}",
        if published.is_empty() { "no supported platform".into() } else { joined(&published) }
    ));
    let Some(foreign) =
        machine.emulated().find(|foreign| published.contains(foreign)).filter(|_| demand.build.arch.is_none())
    else {
        return error.help("pin a release that has one");
    };
    let how = match (machine.os, foreign.arch.name()) {
        (_, "386") => format!("the 32-bit {foreign} build"),
        (Os::Darwin, _) => format!("the much slower {foreign} build under Rosetta 2"),
        _ => format!("the much slower {foreign} build under emulation"),
    };
    let command = if matches!(demand.pin.origin, Origin::Default(_)) { "default" } else { "pin" };
    error
        .help(format!("pin a release that has one, or accept {how}:"))
        .help(format!("iacup {command} {tool}@{version} --emulate"))
}
