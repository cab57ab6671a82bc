//! What `prune` must keep, and why.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use iacup_shims::base::real_path;
use iacup_shims::model::{Installed, ModuleRelease, PackageName, Version};

use crate::store::{MODULES, Stored, StoredModule};

const MAY_BE_NEEDED: &str = "a project that cannot be read may need it";

/// The packages that something unreadable might refer to.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Affected {
    Everything,
    Providers,
    Modules,
    Rulesets,
    Named(PackageName),
}

impl Affected {
    fn covers_package(&self, name: &PackageName) -> bool {
        match self {
            Self::Everything => true,
            Self::Providers => name.as_provider().is_some(),
            Self::Modules => false,
            Self::Rulesets => name.as_ruleset().is_some(),
            Self::Named(affected) => affected == name,
        }
    }

    fn covers_modules(&self) -> bool {
        matches!(self, Self::Everything | Self::Modules)
    }
}

/// The noun that follows "keeping every".
impl Display for Affected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Everything => f.write_str("package"),
            Self::Providers => f.write_str("provider"),
            Self::Modules => f.write_str("module"),
            Self::Rulesets => f.write_str("ruleset"),
            Self::Named(name) => name.fmt(f),
        }
    }
}

/// Each release, path and module that is in use, with the first reason that was found to keep it.
#[derive(Default)]
pub struct InUse {
    /// A release is kept in every platform's build, as a lock covers the team's machines.
    releases: BTreeMap<(PackageName, Version), String>,
    /// The real paths that a link leads to or a process runs, and the folders above them.
    paths: BTreeMap<PathBuf, String>,
    /// The locked modules, by their folders relative to a home.
    modules: BTreeMap<PathBuf, String>,
    /// What is kept because it cannot be told whether it is in use.
    in_doubt: BTreeSet<Affected>,
    pub warnings: BTreeSet<String>,
}

impl InUse {
    pub fn reason_to_keep(&self, stored: &Stored) -> Option<&str> {
        match stored {
            Stored::Package(installed) => self.reason_to_keep_package(installed),
            Stored::Module(module) => self.reason_to_keep_module(module),
        }
    }

    fn reason_to_keep_package(&self, installed: &Installed) -> Option<&str> {
        let name = &installed.package.name;
        let release = (name.clone(), installed.package.version.clone());
        if let Some(reason) = self.releases.get(&release) {
            return Some(reason);
        }
        if let Some(folder) = real_path(&installed.folder())
            && let Some(reason) = self.paths.get(&folder)
        {
            return Some(reason);
        }
        if self.in_doubt.iter().any(|kind| kind.covers_package(name)) {
            return Some(MAY_BE_NEEDED);
        }
        None
    }

    fn reason_to_keep_module(&self, module: &StoredModule) -> Option<&str> {
        let folder = Path::new(MODULES).join(module.folder.file_name()?);
        if let Some(reason) = self.modules.get(&folder) {
            return Some(reason);
        }
        if self.in_doubt.iter().any(Affected::covers_modules) {
            return Some(MAY_BE_NEEDED);
        }
        None
    }

    pub fn keep_release(&mut self, name: &PackageName, version: Version, reason: &str) {
        self.releases
            .entry((name.clone(), version))
            .or_insert_with(|| reason.to_owned());
    }

    pub fn keep_module(&mut self, release: &ModuleRelease, reason: &str) {
        self.modules
            .entry(StoredModule::folder_of(release))
            .or_insert_with(|| reason.to_owned());
    }

    /// Keeps the package that holds `path`, which is a real path.
    pub fn keep_path(&mut self, path: &Path, reason: &str) {
        for folder in path.ancestors() {
            self.paths
                .entry(folder.to_owned())
                .or_insert_with(|| reason.to_owned());
        }
    }

    /// Keeps all that something unreadable might refer to, with a warning.
    pub fn keep_all(&mut self, affected: Affected, cause: impl Display) {
        let warning = format!("keeping every {affected}: {cause}");
        self.warnings.insert(warning);
        self.in_doubt.insert(affected);
    }
}
