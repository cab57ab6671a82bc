//! The provider registry protocol: discovery, versions, and where to download a build.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{
    Assurance, Package, Platform, Provenance, ProviderAddress, Tool, Version,
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{HostServices, ProviderSource};
use crate::net::{Failure, Reply, Secret};
use crate::sources::registry::{below, decode, discovery_url, link, malformed, services_in};
use crate::sources::signature::{bad_signature, missing_signature};
use crate::sources::vendor_key::VendorKey;
use crate::store::{Artifact, Contents, Expected};
use crate::sys::concurrent;
use crate::trust::{Checksums, Keyring, Refusal, Verifier};

/// Each version, with its platforms where the source lists them.
pub type Listing = BTreeMap<Version, Option<Vec<Platform>>>;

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

#[derive(Serialize, Deserialize)]
pub(super) struct Target {
    pub os: String,
    pub arch: String,
}

#[derive(Deserialize)]
pub struct DownloadReply {
    #[serde(flatten)]
    target: Target,
    pub filename: String,
    download_url: String,
    shasums_url: String,
    shasums_signature_url: Option<String>,
    shasum: String,
    protocols: Option<Vec<String>>,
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

impl DownloadReply {
    pub fn keys(&self) -> impl Iterator<Item = Result<Keyring, String>> {
        let keys = self
            .signing_keys
            .iter()
            .flat_map(|keys| keys.gpg_public_keys.iter().flatten());
        keys.map(|key| Keyring::parse(key.ascii_armor.as_bytes()))
    }
}

pub fn is_hashicorps(address: &ProviderAddress) -> bool {
    (address.host(), address.namespace()) == ("registry.terraform.io", "hashicorp")
}

pub fn archive_name(address: &ProviderAddress, version: &Version, platform: Platform) -> String {
    format!(
        "terraform-provider-{}_{version}_{platform}.zip",
        address.name()
    )
}

pub fn contents(address: &ProviderAddress) -> Contents {
    Contents::Provider {
        prefix: format!("terraform-provider-{}", address.name()),
    }
}

impl Registry {
    pub fn versions_url(&self, address: &ProviderAddress) -> Result<Url> {
        below(&self.base, &versions_path(address))
    }
}

/// The links in the reply about a build.
pub const LINKS: [&str; 3] = ["download_url", "shasums_url", "shasums_signature_url"];
pub const SERVICE: &str = "providers.v1";

/// The host's own list of its services, with absolute URLs.
pub fn discover_services(
    source: &ProviderSource,
    host: &str,
    token: Option<&Secret>,
) -> Result<(HostServices, Reply), Failure> {
    let url = discovery_url(host)?;
    let reply = source.fetched.replies.get(url.clone(), || {
        source.clients.network.get_with_token(&url, token)
    })?;
    Ok((services_in(&reply)?, reply))
}

pub fn discover(source: &ProviderSource, host: &str, engine: &Tool) -> Result<Registry, Failure> {
    source
        .fetched
        .registries
        .get((host.to_owned(), engine.clone()), || {
            let config = source.cli_config(engine)?;
            let token = config.token(&source.clients.settings.env, host)?;
            let base_of = |services: HostServices| Url::parse(services.get(SERVICE)?).ok();
            let of_block = config
                .services(host)
                .and_then(base_of)
                .map(|base| Registry {
                    base,
                    token: token.clone(),
                    discovery: None,
                });
            // A mirror files a registry's replies by its own discovery, whatever this machine's `host` block says.
            let (services, reply) = match of_block {
                Some(registry) if !source.clients.network.has_mirror() => return Ok(registry),
                Some(registry) => match discover_services(source, host, token.as_ref()) {
                    Err(failure) if failure.may_be_absent() => return Ok(registry),
                    discovered => discovered?,
                },
                None => discover_services(source, host, token.as_ref())?,
            };
            let base =
                base_of(services).ok_or_else(|| malformed(&reply, "it offers no providers"))?;
            // The token goes to the service that the host names, as Terraform sends it, but never in the clear.
            Ok(Registry {
                token: token.filter(|_| base.scheme() == "https"),
                base,
                discovery: Some(reply),
            })
        })
}

/// A reply of the registry's API, which is asked for once in a run.
pub fn ask(source: &ProviderSource, registry: &Registry, path: &str) -> Result<Reply, Failure> {
    let url = below(&registry.base, path)?;
    source.fetched.replies.get(url.clone(), || {
        source
            .clients
            .network
            .get_with_token(&url, registry.token.as_ref())
    })
}

pub fn versions(
    source: &ProviderSource,
    registry: &Registry,
    address: &ProviderAddress,
) -> Result<Listing, Failure> {
    let reply = ask(source, registry, &versions_path(address)).map_err(|failure| match failure
        .is_absent()
    {
        true => Failure {
            error: Error::unavailable(format!("there is no provider {address}"))
                .note(failure.error.message())
                .help("check the address, and that a mirror has it"),
            ..failure
        },
        false => failure,
    })?;
    let listed = decode::<Versions>(&reply)?
        .versions
        .unwrap_or_default()
        .into_iter();
    let platforms = |targets: Vec<Target>| targets.iter().filter_map(Target::platform).collect();
    Ok(listed
        .filter_map(|listed| {
            Some((
                listed.version.parse().ok()?,
                listed.platforms.map(platforms),
            ))
        })
        .collect())
}

pub fn versions_path(address: &ProviderAddress) -> String {
    format!("{}/{}/versions", address.namespace(), address.name())
}

/// `None` if the registry has no such build.
pub fn artifact(
    source: &ProviderSource,
    registry: &Registry,
    address: &ProviderAddress,
    package: &Package,
) -> Result<Option<Artifact>> {
    let (version, platform) = (&package.version, package.platform);
    let path = format!(
        "{}/{}/{version}/download/{}/{}",
        address.namespace(),
        address.name(),
        platform.os.name(),
        platform.arch.name()
    );
    let reply = match ask(source, registry, &path) {
        Err(failure) if failure.is_absent() => return Ok(None),
        reply => reply?,
    };
    let download: DownloadReply = decode(&reply)?;
    if download.target.platform() != Some(platform) {
        return Err(malformed(
            &reply,
            format!(
                "it is about {}_{}",
                download.target.os, download.target.arch
            ),
        ));
    }
    // Only the name ties a signed hash to this provider, version and platform.
    let is_named = download
        .filename
        .eq_ignore_ascii_case(&archive_name(address, version, platform));
    if is_hashicorps(address) && !is_named {
        return Err(malformed(
            &reply,
            format!("it offers {} instead", download.filename),
        ));
    }
    let mut registry_keys = Keyring::lenient();
    download
        .keys()
        .flatten()
        .for_each(|keys| registry_keys.add(keys));

    // OpenTofu's registry alone has providers with no key.
    let is_unsigned = address.host() == "registry.opentofu.org"
        && download.keys().next().is_none()
        && !source.clients.keys.has_keys_for(&address.to_string());
    let signature_url = download
        .shasums_signature_url
        .as_deref()
        .filter(|url| !url.is_empty() && !is_unsigned);
    let signature_url = signature_url.map(|url| link(&reply, url)).transpose()?;
    let list = fetch_list(
        source,
        &link(&reply, &download.shasums_url)?,
        signature_url.as_ref(),
    )?;
    let mut documents: Vec<Reply> = registry
        .discovery
        .iter()
        .cloned()
        .chain([reply.clone(), list.clone()])
        .collect();
    let mut provenance = Provenance::unsigned(Assurance::Checksum);
    let protocols = download.protocols.as_deref().unwrap_or_default();
    let is_current = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
    let mut is_incompatible = !protocols.is_empty() && !protocols.iter().any(is_current);
    if !is_unsigned {
        let url = signature_url
            .ok_or_else(|| missing_signature(&list.place, Error::new("the registry names none")))?;
        let checked = check_list(source, address, &list, &url, registry_keys)?;
        provenance = checked.provenance;
        if provenance.assurance == Assurance::Signed && !is_named {
            provenance.assurance = Assurance::SignedWithoutVersion;
        }
        is_incompatible |= checked.signature.body.starts_with(b"-----");
        documents.push(checked.signature);
    }
    provenance.assurance = source
        .clients
        .network
        .with_mirror_signature(provenance.assurance);
    let (checksums, is_plain) = Checksums::parse_leniently(&list.body, &list.place)?;
    let listed = checksums
        .get(&download.filename)
        .filter(|listed| download.shasum.parse() == Ok(*listed));
    let sha256 = listed.ok_or_else(|| {
        malformed(
            &reply,
            format!(
                "its checksum of {} is not the one in {}",
                download.filename, list.place
            ),
        )
    })?;
    Ok(Some(Artifact {
        package: package.clone(),
        url: link(&reply, &download.download_url)?,
        expected: Expected::Archive(sha256),
        provenance,
        published_at: None,
        published: Vec::new(),
        // Terraform takes no other hash from a list that has a line without one.
        listed: if is_plain {
            checksums.hashes().collect()
        } else {
            vec![sha256]
        },
        is_incompatible,
        contents: contents(address),
        documents,
    }))
}

/// A good signature on a checksum list, and what it proves.
pub struct ListSignature {
    pub provenance: Provenance,
    pub signature: Reply,
}

/// Checks a checksum list against the keys that we trust for `address`, or else against the registry's own.
pub fn check_list(
    source: &ProviderSource,
    address: &ProviderAddress,
    list: &Reply,
    signature: &Url,
    registry_keys: Keyring,
) -> Result<ListSignature> {
    let signature = source
        .clients
        .network
        .get_once(signature)
        .map_err(|failure| match failure.may_be_absent() {
            true => missing_signature(&list.place, failure.error),
            false => failure.error,
        })?;
    if let Some(vendor) = vendor_key(source, address)? {
        let proof = vendor.check(&address.to_string(), registry_keys, list, &signature)?;
        return Ok(ListSignature {
            provenance: proof.provenance,
            signature,
        });
    }
    let verify = |keys| Verifier::OpenPgp(keys).verify(&list.body, &signature.body);
    let outcome = match verify(source.clients.keys.keys_for(&address.to_string())?) {
        Err(Refusal::UnknownKey(_)) => verify(registry_keys)
            .map(|proof| proof.provenance.with_assurance(Assurance::RegistryKey)),
        outcome => outcome.map(|proof| proof.provenance),
    };
    let subject = format!("{}/{}", address.host(), address.namespace());
    let provenance =
        outcome.map_err(|refusal| bad_signature(list, &signature, &refusal, &subject))?;
    Ok(ListSignature {
        provenance,
        signature,
    })
}

/// HashiCorp signs its providers with the key of Terraform.
pub fn vendor_key<'a>(
    source: &'a ProviderSource,
    address: &ProviderAddress,
) -> Result<Option<VendorKey<'a>>> {
    Ok(source
        .clients
        .vendor_key(&Tool::TERRAFORM)?
        .filter(|_| is_hashicorps(address)))
}

/// Fetches a checksum list, and at the same time its signature, which `check_list` then finds at hand.
pub fn fetch_list(
    source: &ProviderSource,
    list: &Url,
    signature: Option<&Url>,
) -> Result<Reply, Failure> {
    let urls = Vec::from_iter([list].into_iter().chain(signature));
    concurrent::map(&urls, |url| source.clients.network.get_once(url)).swap_remove(0)
}
