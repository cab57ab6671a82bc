//! What format 2 adds to `iacup.lock`: remote modules, providers' hashes by platform, and how each entry was verified.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::base::toml::Node;
use crate::base::{Error, Result};
use crate::model::{
    Commit, Constraint, ModuleHash, ModuleKey, ModuleRelease, Platform, Provenance,
    ProviderAddress, ProviderConstraint, Sha256, TreeHash, Version,
};

pub const MODULES_TABLE: &str = "modules";
pub const PROVIDER_HASHES_TABLE: &str = "provider_hashes";

pub type LockedModules = BTreeMap<ModuleKey, LockedModule>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FullLock {
    pub modules: Arc<LockedModules>,
    /// For the releases that a `.terraform.lock.hcl` names.
    pub providers: BTreeMap<(ProviderAddress, Version), LockedProvider>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LockedModule {
    /// If it is from a registry.
    pub version: Option<Version>,
    /// The Git source that its registry or web page named, unless that holds a login.
    pub repository: Option<String>,
    /// The folder of the package that its registry or web page named. It is empty for the top.
    pub subdirectory: String,
    pub commit: Option<Commit>,
    pub hash: ModuleHash,
    /// By the tool that reads it and the folder that is called.
    pub needs: BTreeMap<String, ModuleNeeds>,
}

/// What a folder of a remote module needs, with the folders that it calls. With this in the lock, a root's providers and
/// modules are known on a machine that has fetched nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ModuleNeeds {
    pub required_version: Option<Constraint>,
    pub providers: BTreeMap<ProviderAddress, ProviderConstraint>,
    /// Other remote modules, each with the folder that is called.
    pub calls: BTreeSet<(ModuleKey, String)>,
    /// The file and line of each thing that it uses and iacup cannot lock.
    pub gaps: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LockedProvider {
    /// How the release was verified when it was locked.
    pub verification: Option<Provenance>,
    /// Of each build's archive, and of its files.
    pub hashes: BTreeMap<Platform, (Sha256, TreeHash)>,
}

impl FullLock {
    pub(super) fn parse(root: Node<'_>) -> Result<Self> {
        let (mut modules, mut providers) = (LockedModules::new(), BTreeMap::new());
        for group in root.section(MODULES_TABLE)? {
            for entry in group.entries()? {
                let key = ModuleKey {
                    address: group.key.to_owned(),
                    request: entry.key.to_owned().into(),
                };
                modules.insert(key, LockedModule::parse(entry)?);
            }
        }
        for group in root.section(PROVIDER_HASHES_TABLE)? {
            for entry in group.entries()? {
                providers.insert(
                    (group.parsed_key()?, entry.parsed_key()?),
                    LockedProvider::parse(entry)?,
                );
            }
        }
        Ok(Self {
            modules: modules.into(),
            providers,
        })
    }
}

impl LockedModule {
    fn parse(entry: Node<'_>) -> Result<Self> {
        entry.allow_only(&[
            "version",
            "repository",
            "subdirectory",
            "commit",
            "hash",
            "needs",
        ])?;
        let needs = entry
            .section("needs")?
            .into_iter()
            .map(|node| Ok((node.key.to_owned(), ModuleNeeds::parse(node)?)));
        Ok(Self {
            version: entry.optional("version")?,
            repository: entry.optional_text("repository")?.map(str::to_owned),
            subdirectory: entry
                .optional_text("subdirectory")?
                .unwrap_or_default()
                .to_owned(),
            commit: entry.optional("commit")?,
            hash: entry.required("hash")?,
            needs: needs.collect::<Result<_>>()?,
        })
    }

    pub fn release(&self, key: &ModuleKey) -> ModuleRelease {
        let version = match &self.version {
            Some(version) => version.to_string(),
            None => key.request.release_name().to_owned(),
        };
        ModuleRelease {
            address: key.address.clone(),
            version,
            hash: self.hash,
        }
    }
}

impl ModuleNeeds {
    fn parse(node: Node<'_>) -> Result<Self> {
        node.allow_only(&["required_version", "providers", "calls", "gaps"])?;
        let items = |name: &str| {
            node.get(name)
                .map_or(Ok(Vec::new()), |list| list.one_or_many())
        };
        let provider = |node: Node<'_>| match node.text()? {
            "" => Ok((node.parsed_key()?, ProviderConstraint::default())),
            _ => Ok((node.parsed_key()?, node.parsed()?)),
        };
        let call = |node: Node<'_>| {
            node.allow_only(&["module", "request", "folder"])?;
            let text = |name: &str| {
                Ok::<_, Error>(node.optional_text(name)?.unwrap_or_default().to_owned())
            };
            Ok((
                ModuleKey {
                    address: text("module")?,
                    request: text("request")?.into(),
                },
                text("folder")?,
            ))
        };
        Ok(Self {
            required_version: node.optional("required_version")?,
            providers: node
                .section("providers")?
                .into_iter()
                .map(provider)
                .collect::<Result<_>>()?,
            calls: items("calls")?
                .into_iter()
                .map(call)
                .collect::<Result<_>>()?,
            gaps: items("gaps")?
                .iter()
                .map(|place| place.text().map(str::to_owned))
                .collect::<Result<_>>()?,
        })
    }
}

impl LockedProvider {
    fn parse(entry: Node<'_>) -> Result<Self> {
        entry.allow_only(&[&["sha256", "h1"], &Provenance::KEYS[..]].concat())?;
        let build = |archive: Node<'_>| {
            let tree = entry.get("h1").unwrap_or(entry).required(archive.key)?;
            Ok((archive.parsed_key()?, (archive.parsed()?, tree)))
        };
        let hashes = entry
            .section("sha256")?
            .into_iter()
            .map(build)
            .collect::<Result<_>>()?;
        Ok(Self {
            verification: Provenance::parse_optional(entry)?,
            hashes,
        })
    }
}
