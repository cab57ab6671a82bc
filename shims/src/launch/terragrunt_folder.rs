//! The folder into which terragrunt downloads a unit's remote `source`, and iacup's record there.
//!
//! The engine starts inside that folder, so its shim can tell whether the code is the lock's,
//! however terragrunt came by the source.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::checked_modules::{Stamp, Stamps};
use crate::base::{Files, Limit, Result, read_bytes};
use crate::model::{ModuleHash, ModuleKey};
use crate::project::{IacupLock, LockedModules, unit_hash_in};

/// The length of the version file of a source on this machine. A remote source's has 27 characters.
const LOCAL_VERSION_LENGTH: usize = 64;

/// `<download dir>/<hash of the unit's path>/<hash of the source's URL>`.
pub struct SourceFolder {
    pub path: PathBuf,
}

/// What iacup has put in a source's folder.
#[derive(Serialize, Deserialize)]
pub struct SourceRecord {
    pub hash: ModuleHash,
    /// The module's entry in the lock. A record without one vouches for nothing.
    pub key: Option<ModuleKey>,
    /// The source without any secret, if it is a Git repository.
    pub git_source: Option<String>,
    /// The text of the version file. Terragrunt writes that after a download, so the first call of
    /// the engine fills it in.
    pub version: Option<String>,
    /// When the real `git` last checked something out in the folder.
    pub checked_out_at: Option<SystemTime>,
    /// The `//folder` that the lock has been told of.
    pub subfolder: Option<String>,
    /// The module's Terraform files and programs, as they were when iacup last found them in order.
    #[serde(default)]
    pub code: Stamps,
    /// Files of code that another download may have left, each with its time of change.
    #[serde(default)]
    pub strays: BTreeMap<String, SystemTime>,
    /// The names of the module's files, in a record from an iacup that kept no hashes of them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub files: BTreeSet<String>,
}

impl SourceFolder {
    /// The source's folder that `dir` is, or is inside.
    pub fn around(dir: &Path) -> Option<Self> {
        let unit_hash = unit_hash_in(dir)?;
        let is_in_units_folder = |path: &&Path| {
            path.parent()
                .is_some_and(|above| above.ends_with(unit_hash))
        };
        let path = dir.ancestors().find(is_in_units_folder)?.to_owned();
        Some(Self { path })
    }

    pub fn record_file(&self) -> PathBuf {
        self.path.join(".iacup-module.json")
    }

    /// Terragrunt downloads the source again unless this file has the hash of the source's query.
    pub fn version_file(&self) -> PathBuf {
        self.path.join(".terragrunt-source-version")
    }

    /// A damaged record counts as none.
    pub fn record(&self) -> Option<SourceRecord> {
        let json = read_bytes(&self.record_file(), Limit::RECORD).ok()?;
        serde_json::from_slice(&json).ok()
    }

    pub fn version(&self) -> Option<String> {
        let text = read_bytes(&self.version_file(), Limit::PIN).ok()?;
        Some(String::from_utf8_lossy(&text).into_owned())
    }

    pub fn is_remote(&self) -> bool {
        self.version()
            .is_some_and(|version| version.len() != LOCAL_VERSION_LENGTH)
    }

    pub fn checked_out_at(&self) -> Option<SystemTime> {
        self.path.join(".git/HEAD").metadata().ok()?.modified().ok()
    }

    /// Whether terragrunt has downloaded nothing by itself since `record` was written.
    pub fn is_as_recorded(&self, record: &SourceRecord) -> bool {
        let has_same_version = record.version.is_none() || record.version == self.version();
        has_same_version && record.checked_out_at == self.checked_out_at()
    }

    /// The files of the module's code that may have been edited since `record` was written.
    pub fn touched_code(&self, record: &SourceRecord) -> Vec<String> {
        let mut names = Vec::new();
        for (name, stamp) in &record.code {
            if Stamp::of(&self.path.join(name)) != *stamp {
                names.push(name.clone());
            }
        }
        names
    }

    /// Whether a file of the module's code has been deleted, which is the way to undo an edit.
    pub fn lacks_code(&self, record: &SourceRecord) -> bool {
        let touched = self.touched_code(record);
        touched.iter().any(|name| !self.path.join(name).exists())
    }

    /// Whether the last check of the folder left nothing open, and no code has been touched since.
    pub fn is_settled(&self, record: &SourceRecord) -> bool {
        record.version.is_some() && record.strays.is_empty() && self.touched_code(record).is_empty()
    }

    /// The record, if it shows that the folder holds what `lock` has.
    pub fn current_record(&self, lock: &LockedModules) -> Option<SourceRecord> {
        self.record()
            .filter(|record| record.agrees_with(lock) && self.is_as_recorded(record))
    }
}

impl SourceRecord {
    fn agrees_with(&self, lock: &LockedModules) -> bool {
        let entry = self.key.as_ref().and_then(|key| lock.get(key));
        entry.is_some_and(|entry| entry.hash == self.hash)
    }
}

/// Whether `dir` is in the folder of a remote source that `iacup` must look at before the engine
/// runs its code.
pub fn has_unchecked_source(files: &Files, dir: &Path, lock_path: &Path) -> Result<bool> {
    let Some(folder) = SourceFolder::around(dir) else {
        return Ok(false);
    };
    if !folder.is_remote() {
        return Ok(false);
    }
    let Some(record) = folder.record() else {
        return Ok(true);
    };
    if !folder.is_as_recorded(&record) || !folder.is_settled(&record) {
        return Ok(true);
    }

    let lock = IacupLock::read_modules(files, lock_path, record.key.iter())?;
    Ok(!record.agrees_with(&lock))
}
