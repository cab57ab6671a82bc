//! Terraform's provider network mirror protocol, in which nothing is signed.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Assurance, Hashes, Package, Provenance, ProviderAddress, Tool, Version};
use serde::Deserialize;
use serde::de::IgnoredAny;
use url::Url;

use super::ProviderSource;
use super::registry::{Listing, archive_name, check_list, contents, fetch_list, is_hashicorps};
use crate::net::{Failure, Reply};
use crate::sources::registry::{below, decode, link};
use crate::store::{Artifact, Expected};
use crate::trust::{Checksums, Keyring};

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Release {
    archives: BTreeMap<String, Archive>,
}

#[derive(Deserialize)]
struct Archive {
    url: String,
    hashes: Option<Vec<String>>,
}

/// `folder` is the provider's own folder in the mirror.
fn document(
    source: &ProviderSource,
    folder: &Url,
    name: &str,
    engine: &Tool,
) -> Result<Reply, Failure> {
    let token = source
        .cli_config(engine)?
        .token(&source.clients.settings.env, folder.authority())?;
    let url = below(folder, name)?;
    source.fetched.replies.get(url.clone(), || {
        source.clients.network.get_with_token(&url, token.as_ref())
    })
}

/// Terraform goes on to its next installation method if a mirror lacks a platform, but not if it lacks the version.
pub fn check_has_version(
    source: &ProviderSource,
    folder: &Url,
    engine: &Tool,
    version: &Version,
) -> Result<()> {
    let lacking = |failure: Failure| {
        failure
            .error
            .help("or `exclude` the provider from that network_mirror")
    };
    document(source, folder, &format!("{version}.json"), engine)
        .map(drop)
        .map_err(lacking)
}

pub fn versions(source: &ProviderSource, folder: &Url, engine: &Tool) -> Result<Listing, Failure> {
    let index: Index = decode(&document(source, folder, "index.json", engine)?)?;
    Ok(index
        .versions
        .keys()
        .filter_map(|version| Some((version.parse().ok()?, None)))
        .collect())
}

/// `locked` holds the hashes that the project already trusts, and takes the place of the mirror's own.
pub fn artifact(
    source: &ProviderSource,
    folder: &Url,
    engine: &Tool,
    address: &ProviderAddress,
    package: &Package,
    locked: &Hashes,
) -> Result<Option<Artifact>> {
    let (version, platform) = (&package.version, package.platform);
    let reply = match document(source, folder, &format!("{version}.json"), engine) {
        Err(failure) if failure.is_absent() => return Ok(None),
        reply => reply?,
    };
    let Some(archive) = decode::<Release>(&reply)?
        .archives
        .remove(&platform.to_string())
    else {
        return Ok(None);
    };
    let mut artifact = Artifact {
        package: package.clone(),
        url: link(&reply, &archive.url)?,
        expected: Expected::AnyOf(locked.clone()),
        provenance: Provenance::unsigned(Assurance::GivenHash),
        published_at: None,
        published: Vec::new(),
        listed: Vec::new(),
        is_incompatible: false,
        contents: contents(address),
        documents: Vec::new(),
    };
    if !locked.0.is_empty() {
        return Ok(Some(artifact));
    }
    if is_hashicorps(address) {
        return signed_by_hashicorp(source, artifact, address)
            .map(Some)
            .map_err(|error| {
                error.note(format!(
                "{} is a network mirror, which signs nothing, and no lock file covers {address}",
                reply.place
            ))
            });
    }
    let hashes = archive.hashes.filter(|hashes| !hashes.is_empty()).ok_or_else(|| {
        Error::unavailable(format!("{} gives no hash for {}, so nothing vouches for it", reply.place, artifact.package))
            .help("commit a .terraform.lock.hcl that covers it, or give its hash with `iacup install --sha256`")
    })?;
    artifact.expected = Expected::AnyOf(Hashes(hashes.into_iter().collect()));
    artifact.provenance.assurance = source
        .clients
        .network
        .with_mirror_signature(Assurance::Checksum);
    Ok(Some(artifact))
}

/// HashiCorp's providers must verify under its key wherever they come from, and its release site has their lists.
fn signed_by_hashicorp(
    source: &ProviderSource,
    mut artifact: Artifact,
    address: &ProviderAddress,
) -> Result<Artifact> {
    let (name, version) = (
        format!("terraform-provider-{}", address.name()),
        &artifact.package.version,
    );
    let url = |ending: &str| {
        Url::parse(&format!(
            "https://releases.hashicorp.com/{name}/{version}/{name}_{version}_SHA256SUMS{ending}"
        ))
        .map_err(Error::new)
    };
    let signature = url(".72D7468F.sig")?;
    let list = fetch_list(source, &url("")?, Some(&signature))?;
    let checked = check_list(source, address, &list, &signature, Keyring::default())?;
    let (checksums, _) = Checksums::parse_leniently(&list.body, &list.place)?;
    let sha256 = checksums.get(&archive_name(address, version, artifact.package.platform));
    let sha256 = sha256.ok_or_else(|| {
        Error::new(format!("{} does not list {}", list.place, artifact.package))
            .help("tell whoever runs the mirror")
    })?;
    artifact.expected = Expected::Archive(sha256);
    artifact.provenance = checked.provenance;
    artifact.listed = checksums.hashes().collect();
    Ok(artifact)
}
