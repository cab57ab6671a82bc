//! The lists of versions with which a mirror serves providers, both as a network mirror and as a
//! registry.

use std::collections::BTreeMap;

use iacup_shims::base::Result;
use iacup_shims::model::{Platform, ProviderAddress, Version};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;

use super::registry::Target;
use crate::net::manifest::{MirrorManifest, ProviderFacts};
use crate::sys::files;

const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// One build of a provider that the mirror holds.
struct Build<'a> {
    platform: Platform,
    /// The archive's path in the mirror.
    archive: &'a str,
    facts: &'a ProviderFacts,
}

/// The builds of one provider, by version. Each version has at least one.
type BuildsByVersion<'a> = BTreeMap<Version, Vec<Build<'a>>>;

#[derive(Serialize)]
struct Versions<T> {
    versions: T,
}

/// One version in a network mirror's `index.json`.
#[derive(Serialize)]
struct NoDetails {}

/// A network mirror's `VERSION.json`.
#[derive(Serialize)]
struct MirrorRelease {
    archives: BTreeMap<Platform, MirrorArchive>,
}

#[derive(Serialize)]
struct MirrorArchive {
    url: String,
    hashes: Vec<String>,
}

/// One version in a registry's list.
#[derive(Serialize)]
struct RegistryRelease<'a> {
    version: &'a Version,
    protocols: &'a [String],
    platforms: Vec<Target>,
}

/// The path and contents of each list, in the order to write them. A version's file comes before
/// the index that names it.
pub fn render(manifest: &MirrorManifest) -> Result<Vec<(String, String)>> {
    let mut lists = Vec::new();
    for (address, releases) in builds_by_provider(manifest) {
        let folder = address.to_string().replace(':', "_");
        for (version, builds) in &releases {
            let contents = network_mirror_release(manifest, builds)?;
            lists.push((format!("{folder}/{version}.json"), contents));
        }
        let index = network_mirror_index(&releases)?;
        lists.push((format!("{folder}/index.json"), index));

        let mut builds = releases.values().flatten();
        if let Some(path) = builds.find_map(|build| build.facts.versions_file.clone()) {
            lists.push((path, registry_versions(&releases)?));
        }
    }
    Ok(lists)
}

fn builds_by_provider(manifest: &MirrorManifest) -> BTreeMap<ProviderAddress, BuildsByVersion<'_>> {
    let mut providers: BTreeMap<ProviderAddress, BuildsByVersion<'_>> = BTreeMap::new();
    for (address, version, platform, mirrored) in manifest.packages_named() {
        let Some(facts) = &mirrored.provider else {
            continue;
        };
        let releases = providers.entry(address).or_default();
        releases.entry(version).or_default().push(Build {
            platform,
            archive: &mirrored.archive,
            facts,
        });
    }
    providers
}

fn network_mirror_release(manifest: &MirrorManifest, builds: &[Build<'_>]) -> Result<String> {
    let mut archives = BTreeMap::new();
    for build in builds {
        let mut hashes = vec![build.facts.h1.clone()];
        if let Some(sha256) = manifest.files.get(build.archive) {
            hashes.push(format!("zh:{sha256}"));
        }
        // The link starts from the provider's folder, which is HOST/NAMESPACE/NAME.
        let path = utf8_percent_encode(build.archive, ESCAPED_IN_PATH);
        let url = format!("../../../{path}");
        archives.insert(build.platform, MirrorArchive { url, hashes });
    }
    files::sorted_json(&MirrorRelease { archives })
}

fn network_mirror_index(releases: &BuildsByVersion<'_>) -> Result<String> {
    let versions: BTreeMap<&Version, NoDetails> = releases
        .keys()
        .map(|version| (version, NoDetails {}))
        .collect();
    files::sorted_json(&Versions { versions })
}

fn registry_versions(releases: &BuildsByVersion<'_>) -> Result<String> {
    let mut versions = Vec::new();
    for (version, builds) in releases {
        versions.push(RegistryRelease {
            version,
            protocols: &builds[0].facts.protocols,
            platforms: builds.iter().map(target_of).collect(),
        });
    }
    files::sorted_json(&Versions { versions })
}

fn target_of(build: &Build<'_>) -> Target {
    Target {
        os: build.platform.os.name().into(),
        arch: build.platform.arch.name().into(),
    }
}
