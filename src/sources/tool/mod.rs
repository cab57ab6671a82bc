//! Tools, from their vendors' release sites.

mod catalog;
mod definition;
mod index;
mod layout;
mod release;
mod signature;
mod versions;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use catalog::Catalog;
use definition::Definition;
use iacup_shims::base::{Error, Result, joined};
use iacup_shims::model::{
    Arch, Hashes, Origin, Os, Package, PackageName, Platform, Timestamp, Tool, TreeHash, Version,
};
use iacup_shims::resolve::Dependency;
pub use index::{parse_version_list, versions_in};
use release::{SignedList, ToolRelease, no_such_release};
use serde::Serialize;
use url::Url;

use super::{Clients, MirrorFiles, Releases, Source, dates, wrong_source};
use crate::net::{Failure, manifest};
use crate::store::Artifact;
use crate::sys::{Once, files};

pub struct ToolSource {
    pub clients: Clients,
    pub fetched: Fetched,
}

#[derive(Default)]
pub struct Fetched {
    version_lists: Once<PackageName, Result<Releases>>,
    checksum_lists: Once<Url, Result<Arc<SignedList>, Failure>>,
}

/// `_iacup/versions/TOOL.json` in a mirror.
#[derive(Default, Serialize)]
struct MirrorList {
    versions: BTreeSet<Version>,
}

impl ToolSource {
    fn definition(&self, name: &PackageName) -> Result<&Definition> {
        self.clients
            .catalog
            .get(name.as_tool().ok_or_else(|| wrong_source(name))?)
    }

    pub(super) fn url(&self, package: &Package) -> Result<Url> {
        self.release(package)?.url(package.platform)
    }

    fn release(&self, package: &Package) -> Result<ToolRelease<'_>> {
        ToolRelease::new(self, &package.name, &package.version)
    }
}

impl Source for ToolSource {
    fn releases(&self, Dependency { name, .. }: &Dependency) -> Result<Releases> {
        self.fetched.version_lists.get(name.clone(), || {
            versions::published_versions(self, self.definition(name)?).map(Arc::new)
        })
    }

    fn artifact(
        &self,
        _: &Dependency,
        package: &Package,
        trusted: &Hashes,
    ) -> Result<Option<Artifact>> {
        self.release(package)?
            .artifact(package.platform, trusted.first_archive())
    }

    fn no_match(&self, dependency: &Dependency, releases: &Releases) -> Error {
        let (tool, newest) = (
            &dependency.name,
            releases
                .iter()
                .rev()
                .filter(|version| !version.is_prerelease()),
        );
        dependency
            .explain(Error::new(format!(
                "no release of {tool} matches {}",
                dependency.lock_request
            )))
            .note(format!("the newest are: {}", joined(newest.take(5))))
            .help(format!(
                "see `iacup list {tool} --remote`; --refresh ignores a cached list"
            ))
    }

    fn no_build(&self, dependency: &Dependency, version: &Version, target: Platform) -> Error {
        let (tool, build) = (&dependency.name, dependency.build.candidates(target)[0]);
        let release = ToolRelease::new(self, tool, version);
        // Where each build has a checksum file of its own, only the lack of all of them shows this.
        if release.as_ref().is_ok_and(ToolRelease::is_absent) {
            return dependency.explain(no_such_release(tool, version, None));
        }
        let published = release
            .and_then(|release| release.platforms())
            .unwrap_or_default();
        let platforms = if published.is_empty() {
            "no supported platform".into()
        } else {
            joined(&published)
        };
        let error = dependency.explain(Error::new(format!(
            "{tool} {version} has no build for {build}"
        )));
        let error = error.note(format!("published for: {platforms}"));
        let foreign = target
            .emulated()
            .find(|foreign| published.contains(foreign));
        let Some(foreign) = foreign.filter(|_| dependency.build.arch.is_none()) else {
            return error.help("pin a release that has one");
        };
        let how = match (target.os, foreign.arch) {
            (_, Arch::X86) => format!("the 32-bit {foreign} build"),
            (Os::Darwin, _) => format!("the much slower {foreign} build under Rosetta 2"),
            _ => format!("the much slower {foreign} build under emulation"),
        };
        let command = if matches!(dependency.pin.origin, Origin::Default(_)) {
            "default"
        } else {
            "pin"
        };
        error
            .help(format!("pin a release that has one, or accept {how}:"))
            .help(format!("iacup {command} {tool}@{version} --emulate"))
    }

    /// A version that the definition does not describe counts as reachable, so that its own error is reported.
    fn is_reachable(&self, package: &Package) -> bool {
        let url = self
            .release(package)
            .and_then(|release| release.url(package.platform));
        url.ok()
            .is_none_or(|url| self.clients.network.can_reach(&url))
    }

    fn is_released(&self, name: &PackageName, version: &Version) -> Result<bool> {
        let from_tags = self.definition(name)?.lists_tags() && !self.clients.network.has_mirror();
        Ok(!from_tags || !ToolRelease::new(self, name, version)?.is_absent())
    }

    fn published_at(&self, name: &PackageName, version: &Version) -> Result<Option<Timestamp>> {
        let (definition, file) = (
            self.definition(name)?,
            ToolRelease::new(self, name, version)?.url(Platform::ALL[0])?,
        );
        // helm's files are on a host of its own, and its releases are still announced on GitHub.
        let announced = || {
            let repository = |list: &Url| {
                Some(
                    list.as_str()
                        .strip_prefix("https://api.github.com/repos/")?
                        .split_once("/releases")?
                        .0
                        .to_owned(),
                )
            };
            let tag = definition
                .layout(version)?
                .tag
                .as_ref()?
                .replace("{version}", &version.to_string());
            Some((definition.lists.iter().find_map(repository)?, tag))
        };
        let release = dates::github_release_of(&file).or_else(announced);
        release.map_or(Ok(None), |release| {
            dates::on_github(&self.clients.network, release)
        })
    }

    fn download_url(&self, package: &Package) -> Option<Url> {
        self.release(package)
            .and_then(|release| release.url(package.platform))
            .ok()
    }

    fn url_without_checksum(&self, package: &Package) -> Result<Option<Url>> {
        let release = self.release(package)?;
        (!release.has_checksums()?)
            .then(|| release.url(package.platform))
            .transpose()
    }

    fn mirror_files(
        &self,
        _: &Dependency,
        artifact: &Artifact,
        _: Option<TreeHash>,
    ) -> Result<MirrorFiles> {
        let key = self
            .clients
            .vendor_key(&self.definition(&artifact.package.name)?.tool)?;
        let mut files = MirrorFiles::of(&artifact.documents)?;
        files.documents.splice(
            ..0,
            key.map_or(Ok(Vec::new()), |key| key.mirror_files(artifact))?,
        );
        Ok(files)
    }

    fn mirror_lists(&self, manifest: &manifest::MirrorManifest) -> Result<Vec<(String, String)>> {
        let mut lists: BTreeMap<Tool, MirrorList> = BTreeMap::new();
        for (tool, version, ..) in manifest.packages_named() {
            lists.entry(tool).or_default().versions.insert(version);
        }
        lists
            .iter()
            .map(|(tool, list)| {
                Ok((
                    format!("_iacup/versions/{tool}.json"),
                    files::sorted_json(list)?,
                ))
            })
            .collect()
    }
}
