//! Providers, from a registry or from a network mirror.

mod cli_config;
mod mirror;
mod network_mirror;
mod registry;
mod relay;

use std::sync::Arc;

use super::registry::{below, discovery_url};
pub use cli_config::{CliConfig, ConfigChanges, HostServices, InstallationMethod};
use iacup_shims::base::{Error, Result, joined};
use iacup_shims::model::{
    Hashes, Package, PackageName, Platform, ProviderAddress, Timestamp, Tool, TreeHash, Version,
    default_registry,
};
use iacup_shims::resolve::{Dependency, ranked_by_request};
pub use registry::DownloadReply;
use registry::{Listing, Registry, is_hashicorps};
pub use relay::RegistryRelay;
use url::Url;

use super::{Clients, MirrorFiles, Releases, Source, dates, wrong_source};
use crate::net::{Failure, Reply, manifest};
use crate::store::Artifact;
use crate::sys::Once;

pub struct ProviderSource {
    pub clients: Clients,
    pub fetched: Fetched,
}

#[derive(Default)]
pub struct Fetched {
    cli_configs: Once<Tool, Result<Arc<CliConfig>>>,
    registries: Once<(String, Tool), Result<Registry, Failure>>,
    /// The replies that were asked for with a token.
    replies: Once<Url, Result<Reply, Failure>>,
    listings: Once<ProviderAddress, Result<Arc<Listing>>>,
    artifacts: Once<Package, Result<Option<Artifact>>>,
}

enum ProviderEndpoint {
    Registry(Box<Registry>),
    /// The provider's own folder in a network mirror.
    NetworkMirror(Url),
}

/// Its address, and the tool whose CLI configuration applies. Outside any root, the registry tells which that is.
fn address_and_engine(dependency: &Dependency) -> Result<(&ProviderAddress, Tool)> {
    let address = dependency
        .name
        .as_provider()
        .ok_or_else(|| wrong_source(&dependency.name))?;
    let by_registry = if address.host() == default_registry(&Tool::TOFU) {
        Tool::TOFU
    } else {
        Tool::TERRAFORM
    };
    Ok((address, dependency.engine.clone().unwrap_or(by_registry)))
}

impl ProviderSource {
    pub fn cli_config(&self, engine: &Tool) -> Result<Arc<CliConfig>> {
        self.fetched.cli_configs.get(engine.clone(), || {
            CliConfig::read(&self.clients.settings, engine).map(Arc::new)
        })
    }

    /// Where iacup may fetch `address`, in order. An iacup mirror takes the place of them all.
    fn endpoints(&self, address: &ProviderAddress, engine: &Tool) -> Result<Vec<ProviderEndpoint>> {
        let (mut methods, has_mirror) = (
            self.cli_config(engine)?.methods_for(address),
            self.clients.network.has_mirror(),
        );
        if has_mirror {
            methods = vec![InstallationMethod::Direct];
        }
        let endpoints = methods.into_iter().filter_map(|method| match method {
            InstallationMethod::Folder(..) => None,
            InstallationMethod::Unsupported(error) => Some(Err(error)),
            InstallationMethod::NetworkMirror(base) => {
                Some(below(&base, &address.to_string()).map(ProviderEndpoint::NetworkMirror))
            }
            InstallationMethod::Direct => {
                Some(match registry::discover(self, address.host(), engine) {
                    // By the mirror rule, that is where `terraform providers mirror` puts it.
                    Err(failure) if failure.may_be_absent() && has_mirror => {
                        Url::parse(&format!("https://{address}"))
                            .map(ProviderEndpoint::NetworkMirror)
                            .map_err(|_| failure.error)
                    }
                    Err(failure) => Err(failure.error),
                    Ok(registry) => Ok(ProviderEndpoint::Registry(Box::new(registry))),
                })
            }
        });
        let endpoints: Vec<_> = endpoints.collect::<Result<_>>()?;
        if endpoints.is_empty() {
            return Err(Error::unavailable(format!(
                "{engine}'s CLI configuration lets no registry or network mirror supply it"
            ))
            .help("change `include` or `exclude` in its provider_installation block, or set IACUP_MIRROR"));
        }
        Ok(endpoints)
    }

    /// The versions of all its endpoints together.
    fn listing(&self, dependency: &Dependency) -> Result<Arc<Listing>> {
        let (address, engine) = address_and_engine(dependency)?;
        let fetch = || {
            let (mut all, mut absence) = (Listing::new(), None);
            for endpoint in self.endpoints(address, &engine)?.iter().rev() {
                match match endpoint {
                    ProviderEndpoint::Registry(registry) => {
                        registry::versions(self, registry, address)
                    }
                    ProviderEndpoint::NetworkMirror(folder) => {
                        network_mirror::versions(self, folder, &engine)
                    }
                } {
                    Err(failure) if failure.is_absent() => absence = Some(failure.error),
                    listing => all.extend(listing?),
                }
            }
            absence
                .filter(|_| all.is_empty())
                .map_or(Ok(Arc::new(all)), Err)
        };
        self.fetched.listings.get(address.clone(), || {
            fetch()
                .map_err(|error: Error| error.at(format!("cannot list the versions of {address}")))
        })
    }

    /// Whether the engine would take this provider from a folder of the user's, so that iacup has nothing to fetch.
    pub fn is_in_own_folder(&self, dependency: &Dependency) -> bool {
        let Some((address, engine)) = dependency
            .name
            .as_provider()
            .zip(dependency.engine.as_ref())
        else {
            return false;
        };
        // A configuration that cannot be read is an error for whoever fetches.
        let Ok(config) = self.cli_config(engine) else {
            return false;
        };
        let methods = config.methods_for(address);
        let Some(InstallationMethod::Folder(folder, versions)) =
            methods.iter().find(|method| method.is_folder())
        else {
            return false;
        };
        // What its registry lists is only a cached copy there.
        if config.is_plugin_cache(folder, &self.clients.settings.env)
            && self.listing(dependency).is_ok()
        {
            return false;
        }
        if config.is_only_in_folders(address) {
            return true;
        }
        let published = || self.listing(dependency).unwrap_or_default();
        let chosen = dependency.pin.request.exact().cloned().or_else(|| {
            ranked_by_request(dependency, published().keys().chain(versions))
                .into_iter()
                .find(|version| dependency.check_policy(Some(version)).is_ok())
        });
        chosen.is_some_and(|chosen| {
            versions.contains(&chosen)
                && (methods[0].is_folder() || !published().contains_key(&chosen))
        })
    }
}

impl Source for ProviderSource {
    fn releases(&self, dependency: &Dependency) -> Result<Releases> {
        Ok(Arc::new(
            self.listing(dependency)?.keys().cloned().collect(),
        ))
    }

    fn artifact(
        &self,
        dependency: &Dependency,
        package: &Package,
        trusted: &Hashes,
    ) -> Result<Option<Artifact>> {
        let (address, engine) = address_and_engine(dependency)?;
        let ask = |endpoint: &ProviderEndpoint, has_others: bool| match endpoint {
            ProviderEndpoint::Registry(registry) => {
                self.fetched.artifacts.get(package.clone(), || {
                    registry::artifact(self, registry, address, package)
                })
            }
            ProviderEndpoint::NetworkMirror(folder) => {
                if has_others {
                    network_mirror::check_has_version(self, folder, &engine, &package.version)?;
                }
                network_mirror::artifact(self, folder, &engine, address, package, trusted)
            }
        };
        let first = |endpoints: Vec<_>| {
            endpoints
                .iter()
                .find_map(|endpoint| ask(endpoint, endpoints.len() > 1).transpose())
                .transpose()
        };
        self.endpoints(address, &engine)
            .and_then(first)
            .map_err(|error| error.at(format!("cannot get {package}")))
    }

    fn no_match(&self, Dependency { name, pin, .. }: &Dependency, releases: &Releases) -> Error {
        Error::unavailable(format!("no release of {name} matches {}", pin.request))
            .note(format!(
                "the newest are: {}",
                joined(releases.iter().rev().take(5))
            ))
            .help(format!("see `iacup list {name} --remote`"))
    }

    fn no_build(&self, dependency: &Dependency, version: &Version, target: Platform) -> Error {
        let (name, origin, build) = (
            &dependency.name,
            &dependency.pin.origin,
            dependency.likely_build(target),
        );
        let listing = self.listing(dependency).unwrap_or_default();
        let Some(platforms) = listing.get(version) else {
            return Error::unavailable(format!("{name} {version} was not found"))
                .note(origin)
                .help(format!(
                    "`iacup list {name} --remote` shows the versions that the source has"
                ));
        };
        let mut error =
            Error::new(format!("{name} {version} has no build for {build}")).note(origin);
        if let Some(platforms) = platforms {
            let having = listing
                .iter()
                .filter(|(_, all)| all.as_ref().is_some_and(|all| all.contains(&build)));
            let having: Vec<&Version> = having.map(|(version, _)| version).collect();
            // The versions around this one are the likeliest to fit the module.
            let nearest = having.iter().skip(
                having
                    .partition_point(|other| *other < version)
                    .saturating_sub(3),
            );
            let versions = if having.is_empty() {
                "none".to_owned()
            } else {
                joined(nearest.take(8))
            };
            error = error
                .note(format!("published for: {}", joined(platforms)))
                .note(format!("versions that have one: {versions}"));
        }
        let foreign = build
            .emulated()
            .find(|foreign| platforms.as_ref().is_none_or(|all| all.contains(foreign)));
        match foreign.zip(address_and_engine(dependency).ok()) {
            Some((foreign, (_, engine))) => error
                .help(format!(
                    "use a version that has one, or run {engine} and all its providers as {foreign}, which is slower:"
                ))
                .help(format!("iacup pin {engine} --arch {}", foreign.arch.name())),
            None => error.help("use a version that has one"),
        }
    }

    fn is_reachable(&self, package: &Package) -> bool {
        let host = package.name.as_provider().map_or("", ProviderAddress::host);
        discovery_url(host).is_ok_and(|url| self.clients.network.can_reach(&url))
    }

    fn published_at(&self, name: &PackageName, version: &Version) -> Result<Option<Timestamp>> {
        dates::in_registry(("provider", &name.to_string()), version, &|url| {
            self.clients.network.get_once(&url)
        })
    }

    fn requires_signature(&self, name: &PackageName) -> bool {
        name.as_provider().is_some_and(is_hashicorps)
    }

    fn mirror_archive(&self, artifact: &Artifact) -> Result<String> {
        mirror::archive_path(artifact)
    }

    fn mirror_files(
        &self,
        dependency: &Dependency,
        artifact: &Artifact,
        h1: Option<TreeHash>,
    ) -> Result<MirrorFiles> {
        let (address, engine) = address_and_engine(dependency)?;
        let tree = h1.ok_or_else(|| Error::new(format!("{} was not hashed", artifact.package)))?;
        // A provider from a network mirror has no documents, and no registry.
        let registry = (!artifact.documents.is_empty())
            .then(|| registry::discover(self, address.host(), &engine));
        let mut files = mirror::files_of(address, registry.transpose()?.as_ref(), artifact, tree)?;
        let key = registry::vendor_key(self, address)?;
        files.documents.splice(
            ..0,
            key.map_or(Ok(Vec::new()), |key| key.mirror_files(artifact))?,
        );
        Ok(files)
    }

    fn mirror_lists(&self, manifest: &manifest::MirrorManifest) -> Result<Vec<(String, String)>> {
        mirror::lists(manifest)
    }
}
