//! The provider registry protocol: discovery, versions, and where to download a build.

use std::collections::BTreeMap;
use std::sync::Arc;

use iacup_shims::home::{Assurance, Package, Product};
use iacup_shims::platform::Platform;
use iacup_shims::provider::Address;
use iacup_shims::tool::Tool;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use url::Url;

use super::CliConfig;
use crate::manager::Manager;
use crate::net::{Failure, Reply, Secret};
use crate::release::{bad_signature, missing_signature};
use crate::verify::checksums::Checksums;
use crate::verify::openpgp::{Keyring, Refusal};
use crate::verify::{Artifact, Contents, Expected};

/// Each version, with its platforms where the source lists them.
pub type Published = BTreeMap<Version, Option<Vec<Platform>>>;

/// A registry's provider service.
#[derive(Clone)]
pub struct Registry {
    pub base: Url,
    token: Option<Secret>,
    pub discovery: Option<Reply>,
}

#[derive(Deserialize)]
struct Versions {
    versions: Option<Vec<Listed>>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
    platforms: Option<Vec<Target>>,
}

#[derive(Deserialize)]
struct Target {
    os: String,
    arch: String,
}

#[derive(Deserialize)]
pub struct Download {
    #[serde(flatten)]
    target: Target,
    pub filename: String,
    download_url: String,
    shasums_url: String,
    shasums_signature_url: Option<String>,
    shasum: String,
    signing_keys: Option<SigningKeys>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: Option<Vec<SigningKey>>,
}

#[derive(Deserialize)]
struct SigningKey {
    ascii_armor: String,
}

impl Target {
    fn platform(&self) -> Option<Platform> {
        format!("{}_{}", self.os, self.arch).parse().ok()
    }
}

impl Download {
    pub fn keys(&self) -> impl Iterator<Item = Result<Keyring, String>> {
        let keys = self.signing_keys.iter().flat_map(|keys| keys.gpg_public_keys.iter().flatten());
        keys.map(|key| Keyring::parse(key.ascii_armor.as_bytes()))
    }
}

pub(super) fn malformed(reply: &Reply, problem: impl std::fmt::Display) -> Error {
    Error::new(format!("{} is not a proper reply: {problem}", reply.place)).help("tell whoever runs that source")
}

pub(super) fn decode<T: DeserializeOwned>(reply: &Reply) -> Result<T> {
    serde_json::from_slice(&reply.body).map_err(|cause| malformed(reply, cause))
}

/// A link in a reply, which may be relative to it.
pub(super) fn link(reply: &Reply, text: &str) -> Result<Url> {
    let url = reply.base.join(text).ok().filter(|url| matches!(url.scheme(), "https" | "http"));
    url.ok_or_else(|| malformed(reply, "an address in it is not a web address"))
}

pub(super) fn below(base: &Url, path: &str) -> Result<Url> {
    let mut url = base.clone();
    url.path_segments_mut()
        .map_err(|()| Error::new(format!("{base} is not a web address")).help("correct it"))?
        .pop_if_empty()
        .extend(path.split('/'));
    Ok(url)
}

pub fn is_hashicorps(address: &Address) -> bool {
    (address.host(), address.namespace()) == ("registry.terraform.io", "hashicorp")
}

pub fn archive_name(address: &Address, version: &Version, platform: Platform) -> String {
    format!("terraform-provider-{}_{version}_{platform}.zip", address.name())
}

pub(super) fn contents(address: &Address) -> Contents {
    Contents::Provider { prefix: format!("terraform-provider-{}", address.name()) }
}

impl Registry {
    pub fn versions_url(&self, address: &Address) -> Result<Url> {
        below(&self.base, &format!("{}/{}/versions", address.namespace(), address.name()))
    }
}

impl Manager {
    pub fn cli_config(&self, engine: &Tool) -> Arc<CliConfig> {
        self.memory.cli_configs.get(engine.clone(), || Arc::new(CliConfig::read(&self.context, engine)))
    }

    pub fn registry(&self, host: &str, engine: &Tool) -> Result<Registry, Failure> {
        self.memory.registries.get((host.to_owned(), engine.clone()), || {
            let config = self.cli_config(engine);
            let token = config.token(&self.context.env, host)?;
            if let Some(base) = config.service(host) {
                return Ok(Registry { base: base.clone(), token, discovery: None });
            }
            let url = Url::parse(&format!("https://{host}/.well-known/terraform.json"));
            let url =
                url.map_err(|_| Error::new(format!("`{host}` is not a host")).help("correct the provider's address"))?;
            let reply = self.network.get_with_token(&url, token.as_ref())?;
            let services: BTreeMap<String, serde_json::Value> = decode(&reply)?;
            let path = services
                .get("providers.v1")
                .and_then(|path| path.as_str())
                .ok_or_else(|| malformed(&reply, "it offers no providers"))?;
            let base = link(&reply, path)?;
            // One host's login does not go to another, whatever the first says.
            Ok(Registry { token: token.filter(|_| base.origin() == url.origin()), base, discovery: Some(reply) })
        })
    }

    pub(super) fn registry_versions(&self, registry: &Registry, address: &Address) -> Result<Published> {
        let reply = self.network.get_with_token(&registry.versions_url(address)?, registry.token.as_ref()).map_err(
            |failure| match failure.is_absent() {
                true => Error::new(format!("there is no provider {address}"))
                    .note(failure.error.message())
                    .help("check the address, and that a mirror has it")
                    .unavailable(),
                false => failure.error,
            },
        )?;
        let listed = decode::<Versions>(&reply)?.versions.unwrap_or_default().into_iter();
        let platforms = |targets: Vec<Target>| targets.iter().filter_map(Target::platform).collect();
        Ok(listed.filter_map(|listed| Some((listed.version.parse().ok()?, listed.platforms.map(platforms)))).collect())
    }

    /// `None` if the registry has no such build.
    pub(super) fn registry_artifact(
        &self,
        registry: &Registry,
        address: &Address,
        version: &Version,
        platform: Platform,
    ) -> Result<Option<Artifact>> {
        let path = format!(
            "{}/{}/{version}/download/{}/{}",
            address.namespace(),
            address.name(),
            platform.os.name(),
            platform.arch.name()
        );
        let reply = match self.network.get_with_token(&below(&registry.base, &path)?, registry.token.as_ref()) {
            Err(failure) if failure.is_absent() => return Ok(None),
            reply => reply?,
        };
        let download: Download = decode(&reply)?;
        if download.target.platform() != Some(platform) {
            return Err(malformed(&reply, format!("it is about {}_{}", download.target.os, download.target.arch)));
        }
        // Only the name ties a signed hash to this provider, version and platform.
        let is_named = download.filename.eq_ignore_ascii_case(&archive_name(address, version, platform));
        if is_hashicorps(address) && !is_named {
            return Err(malformed(&reply, format!("it offers {} instead", download.filename)));
        }
        let list = self.fetch_once(&link(&reply, &download.shasums_url)?)?;
        let mut registry_keys = Keyring::lenient();
        download.keys().flatten().for_each(|keys| registry_keys.add(keys));
        let mut evidence: Vec<Reply> =
            registry.discovery.iter().cloned().chain([reply.clone(), list.clone()]).collect();

        // OpenTofu's registry alone has providers with no key.
        let is_unsigned = address.host() == "registry.opentofu.org"
            && download.keys().next().is_none()
            && !self.trust.has_keys_for(&address.to_string());
        let (mut assurance, mut signer) = (Assurance::Checksum, None);
        if !is_unsigned {
            let url = download.shasums_signature_url.as_deref().filter(|url| !url.is_empty());
            let url = url.ok_or_else(|| missing_signature(&list, Error::new("the registry names none")))?;
            let (found, fingerprint, signature) =
                self.check_provider_list(address, &list, &link(&reply, url)?, &registry_keys)?;
            assurance = if found == Assurance::Signed && !is_named { Assurance::SignedWithoutVersion } else { found };
            signer = Some(fingerprint);
            evidence.push(signature);
        }
        let checksums = Checksums::parse(&list.body, &list.place)?;
        let listed = checksums.get(&download.filename).filter(|listed| download.shasum.parse() == Ok(*listed));
        let sha256 = listed.ok_or_else(|| {
            malformed(&reply, format!("its checksum of {} is not the one in {}", download.filename, list.place))
        })?;
        Ok(Some(Artifact {
            package: Package { product: Product::Provider(address.clone()), version: version.clone(), platform },
            url: link(&reply, &download.download_url)?,
            expected: Expected::Archive(sha256),
            assurance: self.network.raise(assurance),
            signer,
            published: Vec::new(),
            listed: checksums.hashes().collect(),
            contents: contents(address),
            evidence,
        }))
    }

    /// Checks a checksum list against the keys that we trust for `address`, or else against the registry's own.
    pub(super) fn check_provider_list(
        &self,
        address: &Address,
        list: &Reply,
        signature: &Url,
        registry_keys: &Keyring,
    ) -> Result<(Assurance, String, Reply)> {
        let signature = self.fetch_once(signature).map_err(|failure| match failure.may_be_absent() {
            true => missing_signature(list, failure.error),
            false => failure.error,
        })?;
        let vendor = self.catalog.get(&Tool::TERRAFORM)?.fingerprint.as_ref().filter(|_| is_hashicorps(address));
        let outcome = match self.trust.keys_for(&address.to_string(), vendor)?.verify(&list.body, &signature.body) {
            Err(Refusal::UnknownKey(_)) if vendor.is_none() => {
                registry_keys.verify(&list.body, &signature.body).map(|signer| (Assurance::RegistryKey, signer))
            }
            outcome => outcome.map(|signer| (Assurance::Signed, signer)),
        };
        let subject = format!("{}/{}", address.host(), address.namespace());
        let (assurance, signer) = outcome.map_err(|refusal| bad_signature(list, &signature, &refusal, &subject))?;
        Ok((assurance, signer.to_string(), signature))
    }
}
