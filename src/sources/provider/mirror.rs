//! Providers in a mirror, which serves them as a registry and as a network mirror.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Package, Platform, ProviderAddress, TreeHash, Version};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::registry::{LINKS, Registry, SERVICE, Target, archive_name};
use crate::net::{Reply, has_token_in_path, manifest, mirror_path, without_login_and_query};
use crate::sources::registry::discovery_url;
use crate::sources::{MirrorFiles, wrong_source};
use crate::store::Artifact;
use crate::sys::files;

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

#[derive(Serialize)]
struct Versions<T> {
    versions: T,
}

/// One version in a network mirror's `index.json`.
#[derive(Serialize)]
struct NoDetails {}

#[derive(Default, Serialize)]
struct MirrorRelease {
    archives: BTreeMap<Platform, MirrorArchive>,
}

#[derive(Serialize)]
struct MirrorArchive {
    url: String,
    hashes: Vec<String>,
}

#[derive(Serialize)]
struct RegistryRelease<'a> {
    version: Version,
    protocols: &'a [String],
    platforms: Vec<Target>,
}

#[derive(Deserialize)]
struct Protocols {
    protocols: Vec<String>,
}

/// The URL under which a mirror has the file that `field` of a registry's reply links to. A link that may hold a token,
/// or that does not end in the file's name, is replaced by one in the provider's own folder.
fn link_in_mirror(package: &Package, field: &str, link: &Url) -> Result<Url> {
    let address = package
        .name
        .as_provider()
        .ok_or_else(|| wrong_source(&package.name))?;
    let name = link.path().rsplit('/').next().unwrap_or_default();
    let (is_named, ending) = match field {
        "download_url" => (name.ends_with(".zip"), ".zip"),
        "shasums_url" => (name.contains("SHA256SUMS"), "_SHA256SUMS"),
        _ => (name.contains("SHA256SUMS."), "_SHA256SUMS.sig"),
    };
    let text = if is_named && !has_token_in_path(link) {
        without_login_and_query(link)
    } else {
        let archive = archive_name(address, &package.version, package.platform);
        format!(
            "https://{address}/{}{ending}",
            archive.trim_end_matches(".zip")
        )
    };
    Url::parse(&text).map_err(Error::new)
}

pub fn archive_path(artifact: &Artifact) -> Result<String> {
    mirror_path(&link_in_mirror(
        &artifact.package,
        "download_url",
        &artifact.url,
    )?)
}

/// The documents of `artifact` as a mirror has them. The links in a registry's replies are made absolute, since a mirror
/// has no redirects for them to be relative to, and lose what grants access. Other documents are kept byte for byte.
fn portable(artifact: &Artifact) -> Result<Vec<Reply>> {
    let (mut documents, mut moved) = (artifact.documents.clone(), BTreeMap::new());
    for reply in &mut documents {
        // A reply comes before the documents that it links to.
        reply.url = moved
            .remove(&reply.url)
            .unwrap_or_else(|| reply.url.clone());
        let Ok(Value::Object(mut fields)) = serde_json::from_slice(&reply.body) else {
            continue;
        };
        for (field, value) in fields
            .iter_mut()
            .filter(|(key, _)| *key == SERVICE || LINKS.contains(&key.as_str()))
        {
            let text = value.as_str().filter(|text| !text.is_empty());
            let Some(link) = text.and_then(|text| reply.base.join(text).ok()) else {
                continue;
            };
            let new = if field == SERVICE {
                link.clone()
            } else {
                link_in_mirror(&artifact.package, field, &link)?
            };
            *value = without_login_and_query(&new).into();
            moved.insert(link, new);
        }
        reply.body = Value::Object(fields).to_string().into_bytes().into();
    }
    Ok(documents)
}

pub fn files_of(
    address: &ProviderAddress,
    registry: Option<&Registry>,
    artifact: &Artifact,
    tree: TreeHash,
) -> Result<MirrorFiles> {
    let mut documents = MirrorFiles::of(&portable(artifact)?)?.documents;
    if let Some(registry) = registry.filter(|registry| registry.discovery.is_none()) {
        // A `host` block replaced discovery on this machine, and the mirror's clients have no such block.
        let services = BTreeMap::from([(SERVICE, without_login_and_query(&registry.base))]);
        let contents = serde_json::to_vec(&services).map_err(Error::new)?;
        documents.push((mirror_path(&discovery_url(address.host())?)?, contents));
    }
    let protocols = artifact
        .documents
        .iter()
        .find_map(|reply| serde_json::from_slice::<Protocols>(&reply.body).ok());
    let facts = manifest::ProviderFacts {
        h1: tree.to_string(),
        versions_file: registry
            .map(|registry| mirror_path(&registry.versions_url(address)?))
            .transpose()?,
        protocols: protocols.map_or(Vec::new(), |found| found.protocols),
    };
    Ok(MirrorFiles {
        documents,
        provider: Some(facts),
    })
}

/// A version's file comes before the index that names it.
pub fn lists(manifest: &manifest::MirrorManifest) -> Result<Vec<(String, String)>> {
    let mut providers: BTreeMap<ProviderAddress, BTreeMap<Version, Vec<_>>> = BTreeMap::new();
    for (address, version, platform, mirrored) in manifest.packages_named() {
        let Some(facts) = &mirrored.provider else {
            continue;
        };
        providers
            .entry(address)
            .or_default()
            .entry(version)
            .or_default()
            .push((platform, &mirrored.archive, facts));
    }
    let mut lists = Vec::new();
    for (address, releases) in providers {
        let (folder, mut for_registry) = (address.to_string().replace(':', "_"), Vec::new());
        for (version, builds) in &releases {
            let (mut release, mut platforms) = (MirrorRelease::default(), Vec::new());
            for (platform, archive, facts) in builds {
                let zh = manifest
                    .files
                    .get(*archive)
                    .map(|hash| format!("zh:{hash}"));
                let url = format!("../../../{}", utf8_percent_encode(archive, IN_PATH));
                release.archives.insert(
                    *platform,
                    MirrorArchive {
                        url,
                        hashes: [facts.h1.clone()].into_iter().chain(zh).collect(),
                    },
                );
                platforms.push(Target {
                    os: platform.os.name().into(),
                    arch: platform.arch.name().into(),
                });
            }
            lists.push((
                format!("{folder}/{version}.json"),
                files::sorted_json(&release)?,
            ));
            for_registry.push(RegistryRelease {
                version: version.clone(),
                protocols: &builds[0].2.protocols,
                platforms,
            });
        }
        let index: BTreeMap<_, _> = releases
            .keys()
            .map(|version| (version, NoDetails {}))
            .collect();
        lists.push((
            format!("{folder}/index.json"),
            files::sorted_json(&Versions { versions: index })?,
        ));
        if let Some(path) = releases
            .values()
            .flatten()
            .find_map(|(.., facts)| facts.versions_file.clone())
        {
            lists.push((
                path,
                files::sorted_json(&Versions {
                    versions: for_registry,
                })?,
            ));
        }
    }
    Ok(lists)
}
