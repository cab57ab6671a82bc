//! The providers that a directory has pinned, and what holds each to its bytes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iacup_shims::context::Context;
use iacup_shims::digest::{Sha256, TreeHash};
use iacup_shims::home::{Installed, Package, Product, Receipt};
use iacup_shims::lockfile::{Key, Lockfile};
use iacup_shims::pins::{Origin, Search};
use iacup_shims::platform::Platform;
use iacup_shims::provider::Address;
use iacup_shims::resolve::{Choice, Demand};
use iacup_shims::text::{joined, shown};
use iacup_shims::tool::Tool;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};

use super::constraint::ProviderConstraint;
use super::lock_file::{Entry, FILE_NAME, Hashes, LockFile};

/// The Terraform or OpenTofu that will run the providers. They follow its platform, not the machine's.
#[derive(Debug, Clone)]
pub struct Engine {
    pub tool: Tool,
    pub version: Option<Version>,
    pub platform: Platform,
}

impl Engine {
    /// As far as it can be told without the network.
    pub fn offline(context: &Context, tool: &Tool, demand: Option<&Demand>) -> Self {
        let (version, platform) = match demand.map(|demand| (demand, demand.choose(context))) {
            Some((_, Ok(Choice::Installed(Installed { package, .. })))) => (Some(package.version), package.platform),
            Some((demand, _)) => (demand.fixed_version().ok().flatten(), demand.likely_build(context.host)),
            None => (None, context.host),
        };
        Self { tool: tool.clone(), version, platform }
    }

    pub fn is_before(&self, minor: u64) -> bool {
        self.tool == Tool::TERRAFORM && self.version.as_ref().is_some_and(|version| version.numbers() < [0, minor, 0])
    }

    /// Terraform before 0.14 has no lock file.
    pub fn is_legacy(&self) -> bool {
        self.is_before(14)
    }
}

#[derive(Debug, Clone)]
pub enum Cover {
    Nothing,
    /// The entry of a `.terraform.lock.hcl`.
    Terraform(PathBuf, Hashes),
    Iacup(Arc<Lockfile>),
}

#[derive(Debug, Clone)]
pub struct Want {
    pub address: Address,
    pub constraint: ProviderConstraint,
    pub origin: Origin,
    /// The version, where a lock or an exact request says it.
    pub version: Option<Version>,
    pub cover: Cover,
}

impl Want {
    pub fn new(address: Address, constraint: ProviderConstraint, origin: Origin) -> Self {
        Self { version: constraint.exact().cloned(), address, constraint, origin, cover: Cover::Nothing }
    }

    pub fn of_lock_file(lock: &LockFile, dir: &Path) -> Vec<Self> {
        let want = |(address, entry): (&Address, &Entry)| Self {
            address: address.clone(),
            constraint: entry.constraints.clone(),
            origin: lock.locations.get(address).cloned().map_or(Origin::CommandLine, Origin::File),
            version: Some(entry.version.clone()),
            cover: Cover::Terraform(dir.join(FILE_NAME), entry.hashes.clone()),
        };
        lock.entries.iter().map(want).collect()
    }

    /// The `[providers]` of every `iacup.toml` from `dir` upward, where the nearest to name one wins.
    pub fn of_manifests(search: &Search<'_>, dir: &Path, engine: &Tool) -> Result<Vec<Self>> {
        let mut wants = BTreeMap::new();
        for pin in search.manifests(dir)?.iter().rev().flat_map(|manifest| &manifest.providers) {
            let constraint =
                ProviderConstraint::of_request(&pin.request).map_err(|error| error.within(&pin.location))?;
            let mut want = Self::new(pin.source.for_engine(engine), constraint, Origin::File(pin.location.clone()));
            if let Some(lock) = search.lock(dir)? {
                let locked = lock
                    .entries
                    .get(&want.key())
                    .map(|entry| &entry.version)
                    .filter(|version| want.constraint.admits(version));
                want.version = want.version.or(locked.cloned());
                want.cover = Cover::Iacup(lock);
            }
            wants.insert(want.address.clone(), want);
        }
        Ok(wants.into_values().collect())
    }

    /// What `dir` has pinned: in its lock file if the engine reads one, and in `[providers]`.
    pub fn of_directory(search: &Search<'_>, dir: &Path, engine: &Engine) -> Result<Vec<Self>> {
        let lock = if engine.is_legacy() { None } else { LockFile::read(dir)? };
        let mut wants = lock.map_or(Vec::new(), |lock| Self::of_lock_file(&lock, dir));
        wants.extend(Self::of_manifests(search, dir, &engine.tool)?);
        Ok(wants)
    }

    pub fn product(&self) -> Product {
        Product::Provider(self.address.clone())
    }

    pub fn request(&self) -> String {
        if self.constraint.is_empty() { "latest".to_owned() } else { self.constraint.to_string() }
    }

    /// Its key in `iacup.lock`.
    pub fn key(&self) -> Key {
        Key { product: self.product(), request: self.request() }
    }

    /// The hashes that the project trusts for `package`, in Terraform's spelling.
    pub fn hashes(&self, package: &Package) -> Hashes {
        match &self.cover {
            Cover::Nothing => Hashes::default(),
            Cover::Terraform(_, hashes) => hashes.clone(),
            Cover::Iacup(lock) => Hashes(lock.hashes(package).map(|hash| format!("zh:{hash}")).collect()),
        }
    }

    /// The installed build that it comes to: the locked version, or else the newest that fits.
    pub fn installed(&self, context: &Context, platform: Platform) -> Option<Installed> {
        let versions =
            self.version.clone().map_or_else(|| context.home.versions(&self.product()), |version| [version].into());
        let mut fitting =
            versions.into_iter().rev().filter(|version| self.version.is_some() || self.constraint.admits(version));
        fitting.find_map(|version| context.home.find(&self.product().package(&version, platform)))
    }

    /// Refuses a package that its lock does not accept.
    pub fn check(&self, package: &Package, receipt: &Receipt) -> Result<()> {
        self.check_hashes(package, receipt.sha256, receipt.tree)
    }

    pub fn check_hashes(&self, package: &Package, archive: Sha256, tree: TreeHash) -> Result<()> {
        match &self.cover {
            Cover::Iacup(lock) => lock.check(package, archive, "found"),
            Cover::Terraform(path, hashes) if !hashes.accept(archive, tree) => {
                Err(Error::new(format!("{package} matches none of the hashes in {}", shown(path)))
                    .note(format!("locked: {}", joined(&hashes.0)))
                    .note(format!("found: {tree}, zh:{archive}"))
                    .help(format!(
                        "if the lock only lacks this platform, run `iacup lock --platform {}`;",
                        package.platform
                    ))
                    .help("otherwise the package or the lock has been changed, and that needs explaining first"))
            }
            _ => Ok(()),
        }
    }

    /// In locked mode, refuses a package for which no lock has a hash.
    pub fn check_covered(&self, context: &Context, package: &Package) -> Result<()> {
        if !context.config.locked || (self.version.is_some() && !self.hashes(package).0.is_empty()) {
            return Ok(());
        }
        Err(Error::new(format!("no lock covers {package}, and locked mode is on"))
            .note(&self.origin)
            .help("run `iacup lock`, and commit the result"))
    }
}
