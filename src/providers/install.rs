//! From a wanted provider to its version, its artifact, its hashes and its place in the store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use iacup_shims::home::{Assurance, Installed, Package, Receipt};
use iacup_shims::platform::Platform;
use iacup_shims::provider::Address;
use iacup_shims::text::joined;
use iacup_shims::tool::Tool;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};
use url::Url;

use super::cli_config::Way;
use super::lock_file::Hashes;
use super::registry::{Published, Registry, below, is_hashicorps};
use super::{Cover, Engine, Want};
use crate::install::{Options, Outcome, check_given};
use crate::manager::Manager;
use crate::store::{Records, render_receipt};
use crate::verify::{Artifact, Expected, Verified};

enum Source {
    Registry(Box<Registry>),
    /// The provider's own folder in a network mirror.
    NetworkMirror(Url),
}

/// Where the hashes of a package that was hashed and not kept are remembered, relative to the home.
fn remembered_file(package: &Package) -> PathBuf {
    Path::new(Records::Cache.folder()).join(package.receipt_file())
}

impl Manager {
    fn provider_source(&self, address: &Address, engine: &Tool) -> Result<Source> {
        if let (false, Some(Way::NetworkMirror(base))) =
            (self.network.has_mirror(), self.cli_config(engine).way_for(address, engine))
        {
            return below(&base, &address.to_string()).map(Source::NetworkMirror);
        }
        match self.registry(address.host(), engine) {
            // By the mirror rule, that is where `terraform providers mirror` puts it.
            Err(failure) if failure.may_be_absent() && self.network.has_mirror() => {
                Url::parse(&format!("https://{address}")).map(Source::NetworkMirror).map_err(|_| failure.error)
            }
            registry => Ok(Source::Registry(Box::new(registry?))),
        }
    }

    pub fn provider_versions(&self, address: &Address, engine: &Tool) -> Result<Arc<Published>> {
        let fetch = || match self.provider_source(address, engine)? {
            Source::Registry(registry) => self.registry_versions(&registry, address),
            Source::NetworkMirror(folder) => self.mirror_versions(&folder, engine),
        };
        self.memory.provider_lists.get(address.clone(), || {
            fetch().map(Arc::new).map_err(|error| error.within(format!("cannot list the versions of {address}")))
        })
    }

    /// Offline, with no directory mirror, there is only the store.
    pub fn has_provider_source(&self) -> bool {
        Url::parse("https://registry.terraform.io/.well-known/terraform.json")
            .is_ok_and(|url| self.network.can_reach(&url))
    }

    /// The newest published version that fits, as Terraform chooses it; or offline, the newest installed.
    pub fn newest_provider(&self, want: &Want, engine: &Engine) -> Result<Version> {
        let unfixed = Want { version: None, ..want.clone() };
        let installed = || unfixed.installed(&self.context, engine.platform).map(|installed| installed.package.version);
        let published = match self.provider_versions(&want.address, &engine.tool) {
            Err(error) if self.context.config.offline => return installed().ok_or(error),
            published => published?,
        };
        want.constraint
            .newest(published.keys())
            .or_else(|| installed().filter(|_| self.network.has_mirror()))
            .ok_or_else(|| {
                Error::new(format!("no release of {} matches {}", want.address, want.request()))
                    .note(format!("the newest are: {}", joined(published.keys().rev().take(5))))
                    .help(format!("see `iacup list {} --remote`", want.address))
                    .unavailable()
            })
    }

    /// The locked version, else the newest published, as Terraform chooses: what is installed has no say.
    pub fn fixed_or_newest_provider(&self, want: &Want, engine: &Engine) -> Result<Version> {
        want.version.clone().map_or_else(|| self.newest_provider(want, engine), Ok)
    }

    /// The locked version, else the newest installed match, else the newest published.
    pub fn settle_provider(&self, want: &Want, engine: &Engine) -> Result<Version> {
        let installed = || want.installed(&self.context, engine.platform).map(|installed| installed.package.version);
        want.version.clone().or_else(installed).map_or_else(|| self.newest_provider(want, engine), Ok)
    }

    /// The build, or `None` if the source has no such one.
    pub fn find_provider_artifact(&self, want: &Want, package: &Package, engine: &Tool) -> Result<Option<Artifact>> {
        let (address, version, platform) = (&want.address, &package.version, package.platform);
        let found = self.provider_source(address, engine).and_then(|source| match source {
            Source::Registry(registry) => self
                .memory
                .provider_artifacts
                .get(package.clone(), || self.registry_artifact(&registry, address, version, platform)),
            Source::NetworkMirror(folder) => {
                self.mirror_artifact(&folder, engine, address, version, platform, &want.hashes(package))
            }
        });
        found.map_err(|error| error.within(format!("cannot get {package}")))
    }

    pub fn provider_artifact(&self, want: &Want, package: &Package, engine: &Tool) -> Result<Artifact> {
        self.find_provider_artifact(want, package, engine)?.ok_or_else(|| self.no_provider_build(want, package, engine))
    }

    fn no_provider_build(&self, want: &Want, Package { version, platform, .. }: &Package, engine: &Tool) -> Error {
        let (address, published) = (&want.address, self.provider_versions(&want.address, engine).unwrap_or_default());
        let Some(platforms) = published.get(version) else {
            return Error::new(format!("{address} {version} was not found"))
                .note(&want.origin)
                .help(format!("`iacup list {address} --remote` shows the versions that the source has"))
                .unavailable();
        };
        let has_build = |(_, platforms): &(&Version, &Option<Vec<Platform>>)| {
            platforms.as_ref().is_some_and(|all| all.contains(platform))
        };
        let having: Vec<&Version> = published.iter().filter(has_build).map(|(version, _)| version).collect();
        // The nearest are the likeliest to do.
        let nearest = having.partition_point(|other| *other < version).saturating_sub(3);
        let mut error = Error::new(format!("{address} {version} has no build for {platform}")).note(&want.origin);
        if let Some(platforms) = platforms {
            let versions =
                if having.is_empty() { "none".to_owned() } else { joined(having.iter().skip(nearest).take(8)) };
            error = error
                .note(format!("published for: {}", joined(platforms)))
                .note(format!("versions that have one: {versions}"));
        }
        match platform.emulated().find(|foreign| platforms.as_ref().is_none_or(|all| all.contains(foreign))) {
            Some(foreign) => error
                .help(format!(
                    "use a version that has one, or run {engine} and all its providers as {foreign}, which is slower:"
                ))
                .help(format!("iacup pin {engine} --arch {}", foreign.arch.name())),
            None => error.help("use a version that has one"),
        }
    }

    /// Makes sure that the build is in the store. Holding it to the project's lock is the caller's next step.
    pub fn store_provider(&self, want: &Want, version: &Version, engine: &Engine, options: Options) -> Result<Outcome> {
        let package = want.product().package(version, engine.platform);
        want.check_covered(&self.context, &package)?;
        // A copy that only another project's lock vouched for is not enough where HashiCorp's signature is the rule.
        let is_unsigned =
            |installed: Installed| installed.receipt().is_ok_and(|receipt| receipt.assurance == Assurance::GivenHash);
        let needs_signature =
            is_hashicorps(&want.address) && want.hashes(&package).0.is_empty() && options.sha256.is_none();
        let options = Options {
            force: options.force || (needs_signature && self.context.home.find(&package).is_some_and(is_unsigned)),
            ..options
        };
        let present = || {
            self.context
                .home
                .find(&package)
                .filter(|_| !options.force)
                .map(|installed| Outcome { installed, is_new: false })
        };
        if let Some(outcome) = present() {
            return Ok(outcome);
        }
        let lock = self.store.lock_package(&package)?;
        if let Some(outcome) = present() {
            return Ok(outcome);
        }
        let given = options.sha256.map(|hash| Want {
            cover: Cover::Terraform(PathBuf::new(), Hashes([format!("zh:{hash}")].into())),
            ..want.clone()
        });
        let artifact = self.provider_artifact(given.as_ref().unwrap_or(want), &package, &engine.tool)?;
        if let Expected::Archive(published) = artifact.expected {
            options.sha256.map(|given| check_given(&package.to_string(), given, published)).transpose()?;
            if let Cover::Iacup(lock) = &want.cover {
                lock.check(&package, published, "source")?;
            }
        }
        Ok(Outcome { installed: self.install_artifact(&artifact, &lock, options.force)?, is_new: true })
    }

    pub fn install_provider(
        &self,
        want: &Want,
        version: &Version,
        engine: &Engine,
        options: Options,
    ) -> Result<Outcome> {
        let outcome = self.store_provider(want, version, engine, options)?;
        let (package, receipt) = (&outcome.installed.package, outcome.installed.receipt()?);
        options.sha256.map(|given| check_given(&package.to_string(), given, receipt.sha256)).transpose()?;
        want.check(package, &receipt).map(|()| outcome)
    }

    /// A package's hashes. It is downloaded only if this machine has never hashed it, and kept only if `keep`.
    pub fn provider_hashes(&self, want: &Want, package: &Package, engine: &Tool, keep: bool) -> Result<Receipt> {
        let known = || self.known_hashes(package);
        if let Some(receipt) = known().next().filter(|_| !self.has_provider_source()) {
            return Ok(receipt);
        }
        let artifact = self.provider_artifact(want, package, engine)?;
        let current = || {
            let receipt = known().find(|receipt| artifact.expected.is_met_by(receipt.sha256, Some(receipt.tree)))?;
            Some(Receipt { listed: artifact.listed.clone(), assurance: artifact.assurance, ..receipt })
        };
        if let Some(receipt) = current() {
            return Ok(receipt);
        }
        let lock = self.store.lock_package(package)?;
        if let Some(receipt) = current() {
            return Ok(receipt);
        }
        let receipt = if keep && self.context.home.find(package).is_none() {
            self.install_artifact(&artifact, &lock, false)?.receipt()?
        } else {
            Verified::fetch(&self.network, &self.terminal, &artifact, self.store.stage(&lock)?.path())?
                .receipt()
                .clone()
        };
        self.remember_hashes(package, &receipt).map(|()| receipt)
    }

    /// The receipts that this machine has of `package`, installed or only hashed.
    pub fn known_hashes(&self, package: &Package) -> impl Iterator<Item = Receipt> {
        let remembered =
            self.context.home.layers().filter_map(|layer| Receipt::read(&layer.join(remembered_file(package))).ok());
        self.context.home.find(package).and_then(|installed| installed.receipt().ok()).into_iter().chain(remembered)
    }

    pub fn remember_hashes(&self, package: &Package, receipt: &Receipt) -> Result<()> {
        self.store.write(&remembered_file(package), render_receipt(receipt).as_bytes())
    }
}
