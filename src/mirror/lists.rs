//! The mirror's lists of versions. They name only what it holds, so a floating pin never picks what is not there.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::platform::Platform;
use iacup_shims::provider::Address;
use iacup_shims::tool::Tool;
use iacup_shims::version::Version;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::manifest::{Manifest, Mirrored, ProviderFacts};

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

type Builds<'a> = BTreeMap<Version, Vec<(Platform, &'a Mirrored, &'a ProviderFacts)>>;

/// Each list's path and contents, with a version's file before the index that names it.
pub fn of(manifest: &Manifest) -> Vec<(String, String)> {
    let mut tools: BTreeMap<Tool, BTreeSet<Version>> = BTreeMap::new();
    let mut providers: BTreeMap<Address, Builds<'_>> = BTreeMap::new();
    for (package, mirrored) in &manifest.packages {
        let [name, version, platform] = package.split(' ').collect::<Vec<_>>()[..] else { continue };
        let (Ok(version), Ok(platform)) = (version.parse(), platform.parse()) else { continue };
        match (name.parse(), name.parse(), &mirrored.provider) {
            (Ok(tool), _, None) => drop(tools.entry(tool).or_default().insert(version)),
            (_, Ok(address), Some(facts)) => {
                providers.entry(address).or_default().entry(version).or_default().push((platform, mirrored, facts))
            }
            _ => {}
        }
    }
    let mut lists: Vec<(String, Value)> = Vec::new();
    lists.extend(
        tools.iter().map(|(tool, versions)| (format!("_iacup/versions/{tool}.json"), json!({ "versions": versions }))),
    );
    for (address, builds) in &providers {
        lists.extend(for_network_mirror(manifest, address, builds));
        lists.extend(for_registry(builds));
    }
    lists.into_iter().map(|(path, value)| (path, format!("{value:#}\n"))).collect()
}

fn for_network_mirror(manifest: &Manifest, address: &Address, builds: &Builds<'_>) -> Vec<(String, Value)> {
    let folder = address.to_string().replace(':', "_");
    let archive = |(platform, mirrored, facts): &(Platform, &Mirrored, &ProviderFacts)| {
        let zh = manifest.files.get(&mirrored.archive).map(|hash| format!("zh:{hash}"));
        let hashes: Vec<String> = std::iter::once(facts.h1.clone()).chain(zh).collect();
        (
            platform.to_string(),
            json!({ "url": format!("../../../{}", utf8_percent_encode(&mirrored.archive, IN_PATH)), "hashes": hashes }),
        )
    };
    let release = |(version, builds): (&Version, &Vec<_>)| {
        (format!("{folder}/{version}.json"), json!({ "archives": builds.iter().map(archive).collect::<Map<_, _>>() }))
    };
    let index: Map<_, _> = builds.keys().map(|version| (version.to_string(), json!({}))).collect();
    builds.iter().map(release).chain([(format!("{folder}/index.json"), json!({ "versions": index }))]).collect()
}

fn for_registry(builds: &Builds<'_>) -> Option<(String, Value)> {
    let path = builds.values().flatten().find_map(|(_, _, facts)| facts.versions_file.clone())?;
    let versions = builds.iter().map(|(version, builds)| {
        let platforms: Vec<Value> = builds.iter().map(|(platform, ..)| json!({ "os": platform.os.name(), "arch": platform.arch.name() })).collect();
        json!({ "version": version, "protocols": builds.first().map(|(.., facts)| &facts.protocols), "platforms": platforms })
    });
    Some((path, json!({ "versions": versions.collect::<Vec<_>>() })))
}
