//! A package that a directory or a command asks for, with everything that limits its version and its contents.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use super::Engine;
use crate::base::{Error, ErrorKind, Result, joined, shown};
use crate::model::{
    Age, Assurance, BuildChoice, Hashes, Installed, Origin, Package, PackageName, Pin, Platform,
    ProviderAddress, Request, Sha256, Tool, TreeHash, Version,
};
use crate::project::{IacupLock, LockEntry, LockKey, Requirements};
use crate::settings::{Config, Home, Policy, Subject};

/// The lock whose hashes a package must match.
#[derive(Debug, Clone)]
pub enum LockedHashes {
    None,
    Iacup(Arc<IacupLock>),
    /// One entry of the `.terraform.lock.hcl` at this path.
    Terraform(PathBuf, Hashes),
}

impl From<Option<Arc<IacupLock>>> for LockedHashes {
    fn from(lock: Option<Arc<IacupLock>>) -> Self {
        lock.map_or(Self::None, Self::Iacup)
    }
}

#[derive(Debug, Clone)]
pub struct Dependency {
    pub name: PackageName,
    /// What is asked for, and where. If only a module's `required_version` asks, the request is `latest-allowed`.
    pub pin: Pin,
    /// The user's default, if nothing pins the tool and the default can satisfy the module's constraints.
    pub default: Option<Pin>,
    pub build: BuildChoice,
    /// The module's constraints on a tool. They are empty under an exact pin, for which the shim reads no HCL.
    pub requirements: Requirements,
    /// That of the directory that asks for it.
    pub policy: Policy,
    /// What a pin or another lock names today. An upgrade may keep it, however young it is.
    pub in_use: Option<Version>,
    pub lock: LockedHashes,
    /// Its request as `iacup.lock` spells it.
    pub lock_request: String,
    /// For a provider, the tool that runs it, whose CLI configuration says where it comes from.
    pub engine: Option<Tool>,
    /// For a ruleset, the `signing_key` of its `plugin` block.
    pub signing_key: Option<String>,
}

impl Dependency {
    /// One that nothing but `request` and `policy` limits.
    pub fn new(name: PackageName, request: Request, origin: Origin, policy: &Policy) -> Self {
        Self {
            name,
            lock_request: request.to_string(),
            pin: Pin { request, origin },
            default: None,
            build: BuildChoice::default(),
            requirements: Requirements::default(),
            policy: policy.clone(),
            in_use: None,
            lock: LockedHashes::None,
            engine: None,
            signing_key: None,
        }
    }

    /// A provider must have the CPU of the engine that runs it, which is not always the machine's.
    pub fn provider(
        address: &ProviderAddress,
        request: Request,
        origin: Origin,
        engine: &Engine,
        policy: &Policy,
    ) -> Self {
        let build = BuildChoice {
            emulate: false,
            arch: Some(engine.platform.arch),
        };
        let name = PackageName::Provider(address.clone());
        Self {
            build,
            engine: Some(engine.tool.clone()),
            ..Self::new(name, request, origin, policy)
        }
    }

    pub fn is_provider(&self) -> bool {
        self.name.as_provider().is_some()
    }

    pub fn key(&self) -> LockKey {
        LockKey {
            name: self.name.clone(),
            request: self.lock_request.clone(),
        }
    }

    pub fn iacup_lock(&self) -> Option<&IacupLock> {
        if let LockedHashes::Iacup(lock) = &self.lock {
            Some(lock)
        } else {
            None
        }
    }

    /// The entry of `iacup.lock` that has its request and its constraints.
    pub fn own_entry(&self) -> Option<&LockEntry> {
        self.iacup_lock()?.entries.get(&self.key())
    }

    /// Its own entry, or else the newest that fits of those for the same request under other constraints. So a called
    /// module's folder runs its caller's version, and editing `required_version` does not unlock a root.
    pub fn locked(&self) -> Option<&LockEntry> {
        self.own_entry().or_else(|| {
            // What `min-required` means changes with the constraints.
            let request = Some(&self.pin.request)
                .filter(|request| !matches!(request, Request::MinRequired))?;
            let (entries, text) = (self.iacup_lock()?.entries.iter(), request.to_string());
            let same = entries.filter(|(key, _)| {
                key.name == self.name && key.request.split(" with ").next() == Some(&text)
            });
            let fits = |entry: &&LockEntry| {
                request.admits(&entry.version) && self.requirements.admits(&entry.version)
            };
            same.map(|(_, entry)| entry)
                .filter(fits)
                .max_by_key(|entry| &entry.version)
        })
    }

    /// The request that picks the version when no lock does.
    pub fn deciding_pin(&self) -> &Pin {
        self.default.as_ref().unwrap_or(&self.pin)
    }

    /// Whether the program on PATH runs, so that there is nothing to install.
    pub fn uses_path(&self) -> bool {
        self.pin.request.is_system()
            || (self.deciding_pin().request.is_system() && self.locked().is_none())
    }

    /// The build that `target` will run, as far as the lock tells.
    pub fn likely_build(&self, target: Platform) -> Platform {
        let (candidates, locked) = (self.build.candidates(target), self.locked());
        let in_lock =
            |build: &&Platform| locked.is_some_and(|locked| locked.hashes.contains_key(build));
        *candidates.iter().find(in_lock).unwrap_or(&candidates[0])
    }

    /// The installed build of `version` that `target` should run.
    pub fn installed(
        &self,
        home: &Home,
        version: &Version,
        target: Platform,
    ) -> Result<Option<Installed>> {
        let candidates = self.build.candidates(target);
        for (rank, &platform) in candidates.iter().enumerate() {
            let Some(installed) = home.find(&self.name.package(version, platform)) else {
                continue;
            };
            // Another project may have installed a foreign build of a release that has a native one.
            let published = if rank == 0 {
                vec![platform]
            } else {
                installed.receipt()?.published
            };
            if candidates
                .iter()
                .find(|candidate| published.contains(candidate))
                == Some(&platform)
            {
                return Ok(Some(installed));
            }
        }
        Ok(None)
    }

    /// The hashes that the lock has for `package`.
    pub fn hashes(&self, package: &Package) -> Hashes {
        match &self.lock {
            LockedHashes::None => Hashes::default(),
            LockedHashes::Iacup(lock) => Hashes::of_archives(lock.hashes(package)),
            LockedHashes::Terraform(_, hashes) => hashes.clone(),
        }
    }

    pub fn has_hash(&self, package: &Package) -> bool {
        match &self.lock {
            LockedHashes::Iacup(lock) => lock.hashes(package).next().is_some(),
            _ => !self.hashes(package).0.is_empty(),
        }
    }

    pub fn subject(&self, version: Option<&Version>) -> Subject {
        Subject::package(&self.name, version)
    }

    /// For a refusal. A provider that the modules do not constrain has no line to name.
    pub fn asked_by(&self) -> &dyn Display {
        match &self.deciding_pin().origin {
            Origin::Path if self.is_provider() => &"needed by a module",
            origin => origin,
        }
    }

    /// Refuses a version that the policy forbids, or with none, a package of which it forbids all.
    pub fn check_policy(&self, version: Option<&Version>) -> Result<()> {
        self.policy.check(&self.subject(version), self.asked_by())
    }

    /// Refuses a release that is not verified as the policy demands.
    pub fn check_assurance(&self, version: &Version, assurance: Assurance) -> Result<()> {
        self.policy
            .check_signature(&self.subject(Some(version)), assurance, self.asked_by())
    }

    pub fn minimum_age(&self, version: &Version) -> Option<Age> {
        self.policy
            .minimum_age(&self.subject(Some(version)))
            .map(|(age, _)| *age)
    }

    pub fn requires_signature(&self, version: &Version) -> bool {
        self.policy
            .requires_signature(&self.subject(Some(version)))
            .is_some()
    }

    /// Refuses an installed package that differs from the lock, or was not verified as the policy demands.
    pub fn check_installed(&self, installed: &Installed) -> Result<()> {
        let Package { version, .. } = &installed.package;
        if !self.has_hash(&installed.package) && !self.requires_signature(version) {
            return Ok(());
        }
        let receipt = installed.receipt()?;
        self.check_assurance(version, receipt.provenance.assurance)?;
        self.check_hashes(
            &installed.package,
            receipt.sha256,
            receipt.tree,
            "installed",
        )
    }

    /// Refuses hashes that the lock does not accept. `what` says where they were found.
    pub fn check_hashes(
        &self,
        package: &Package,
        archive: Sha256,
        tree: TreeHash,
        what: &str,
    ) -> Result<()> {
        match &self.lock {
            LockedHashes::Iacup(lock) => lock.check(package, archive, what),
            LockedHashes::Terraform(path, hashes) if !hashes.accept(archive, tree) => {
                let platform = package.platform;
                Err(Error::untrusted(format!("{package} matches none of the hashes in {}", shown(path)))
                    .note(format!("locked: {}", joined(&hashes.0)))
                    .note(format!("found: {tree}, zh:{archive}"))
                    .help(format!("if the lock only lacks this platform, run `iacup lock --platform {platform}`;"))
                    .help("otherwise the package or the lock has been changed, and that needs explaining first"))
            }
            _ => Ok(()),
        }
    }

    /// In locked mode, refuses a floating request that `iacup.lock` has no entry for. `what` names it in the error.
    pub fn check_request_is_locked(&self, config: &Config, what: impl Display) -> Result<()> {
        let is_open = self.pin.request.is_floating() && self.locked().is_none();
        if config.locked && is_open {
            Err(self.not_locked(what))
        } else {
            Ok(())
        }
    }

    /// In locked mode, refuses `version` unless the lock has the hash of one of `builds`.
    pub fn check_locked_mode(
        &self,
        config: &Config,
        version: &Version,
        builds: &[Platform],
    ) -> Result<()> {
        let package = |build: &Platform| self.name.package(version, *build);
        if !config.locked || !self.name.is_lockable() {
            return Ok(());
        }
        if self.is_provider() {
            self.check_request_is_locked(config, package(&builds[0]))?;
        }
        match builds.iter().any(|build| self.has_hash(&package(build))) {
            true => Ok(()),
            false => Err(self.not_locked(package(&builds[0]))),
        }
    }

    pub(super) fn not_locked(&self, what: impl Display) -> Error {
        let denied = |problem: String| {
            Error::of_kind(
                ErrorKind::Denied,
                format!("{problem}, and locked mode is on"),
            )
        };
        let problem = match (self.is_provider(), self.iacup_lock()) {
            (true, _) => {
                let error = denied(format!("no lock covers {what}")).note(&self.pin.origin);
                return error.help("run `iacup lock`, and commit the result");
            }
            (false, Some(lock)) => format!("{} does not cover {what}", shown(&lock.path)),
            (false, None) => format!("no iacup.lock covers {what}"),
        };
        let command = self.name.lock_command();
        let help = format!(
            "run `{command}` with this machine's platform among the team's, and commit the result"
        );
        self.explain(denied(problem)).help(help)
    }

    /// Adds to `error` the pins and constraints that chose a tool's version. Errors about providers name their own.
    pub fn explain(&self, error: Error) -> Error {
        let pins = [Some(&self.pin), self.default.as_ref()]
            .into_iter()
            .flatten()
            .filter(|_| !self.is_provider());
        let pins =
            pins.filter(|pin| !matches!(pin.origin, Origin::Module(_) | Origin::CommandLine));
        let notes = pins
            .map(|pin| pin.origin.to_string())
            .chain(self.requirements.all.iter().map(ToString::to_string));
        notes
            .chain(self.policy.limits_of(&self.subject(None)))
            .fold(error, Error::note)
    }
}
