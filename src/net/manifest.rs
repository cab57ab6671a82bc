//! The mirror's record of every file and its hash, which a team signs.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{ModuleHash, ModuleRelease, Package, Platform, Sha256, Version};
use serde::{Deserialize, Serialize};

pub const MANIFEST: &str = "_iacup/manifest.json";
/// Where `minisign -Sm` puts it.
pub const SIGNATURE: &str = "_iacup/manifest.json.minisig";
/// The manifest that was last signed, for clients to use until the new one is.
pub const LAST_SIGNED: &str = "_iacup/last-signed.json";
/// The signature that stood when `LAST_SIGNED` was put aside, which tells whether there has been another since.
pub const LAST_SIGNATURE: &str = "_iacup/last-signed.minisig";
pub const REPLACED: &str = "_iacup/replaced";
/// Format 2 adds `modules`, which an older iacup would drop. A mirror without any stays in format 1.
const NEWEST_FORMAT: u32 = 2;

pub fn module_archive(hash: ModuleHash) -> String {
    format!("_iacup/modules/{}.tar", hash.0)
}

/// Where a file's earlier contents are kept while a signed manifest may still list them.
pub fn replaced(hash: Sha256) -> String {
    format!("{REPLACED}/{hash}")
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MirrorManifest {
    format: u32,
    pub files: BTreeMap<String, Sha256>,
    /// By `NAME VERSION PLATFORM`. The lists of versions are made from these.
    pub packages: BTreeMap<String, Mirrored>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub modules: BTreeSet<ModuleRelease>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mirrored {
    pub archive: String,
    /// The other files that a client reads to install it.
    pub documents: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<ProviderFacts>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ProviderFacts {
    pub h1: String,
    /// Where its registry lists versions, if it came from one.
    pub versions_file: Option<String>,
    pub protocols: Vec<String>,
}

impl Default for MirrorManifest {
    fn default() -> Self {
        Self {
            format: 1,
            files: BTreeMap::new(),
            packages: BTreeMap::new(),
            modules: BTreeSet::new(),
        }
    }
}

impl MirrorManifest {
    /// The packages whose names read as `N`, with their versions and platforms.
    pub fn packages_named<N: FromStr>(
        &self,
    ) -> impl Iterator<Item = (N, Version, Platform, &Mirrored)> {
        self.packages.iter().filter_map(|(key, mirrored)| {
            let [name, version, platform] = key.split(' ').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some((
                name.parse().ok()?,
                version.parse().ok()?,
                platform.parse().ok()?,
                mirrored,
            ))
        })
    }

    pub fn render(&mut self) -> Result<String> {
        self.format = if self.modules.is_empty() { 1 } else { 2 };
        Ok(serde_json::to_string_pretty(self).map_err(Error::new)? + "\n")
    }

    pub fn parse(bytes: &[u8], place: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Format {
            format: u32,
        }
        let damaged = |cause: String| {
            Error::new(format!("{place} is damaged: {cause}"))
                .help("restore it, or remove it and run `iacup mirror` again")
        };
        let Format { format } =
            serde_json::from_slice(bytes).map_err(|cause| damaged(cause.to_string()))?;
        if format > NEWEST_FORMAT {
            return Err(Error::new(format!(
                "{place} has format {format}, which is newer than this iacup understands"
            ))
            .help("update iacup; nothing was changed"));
        }
        let manifest: Self =
            serde_json::from_slice(bytes).map_err(|cause| damaged(cause.to_string()))?;
        // These paths are written to and removed.
        let is_unsafe = |path: &&String| {
            path.contains(['\\', ':'])
                || path.split('/').any(|part| matches!(part, "" | "." | ".."))
        };
        let listings = manifest
            .packages
            .values()
            .filter_map(|package| package.provider.as_ref()?.versions_file.as_ref());
        match manifest.files.keys().chain(listings).find(is_unsafe) {
            Some(path) => Err(damaged(format!("`{path}` is not a path inside the mirror"))),
            None => Ok(manifest),
        }
    }
}

/// A key of `packages`.
pub fn key_of(
    Package {
        name,
        version,
        platform,
    }: &Package,
) -> String {
    format!("{name} {version} {platform}")
}
