//! iacup's record of the modules that it has put in a data directory. Terraform never checks a
//! module's content, so without this `plan` would not notice that the lock has changed since
//! `init`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::LockedModules;
use crate::base::{Limit, read_bytes};
use crate::model::{ModuleHash, ModuleKey};

/// The name of Terraform's own record, which is in the same folder.
pub const MODULES_MANIFEST: &str = "modules.json";

/// Each module and its hash, by Terraform's key for the call. A module that was left to the tool
/// has no hash.
#[derive(Default, Serialize, Deserialize)]
pub struct ServedModules(pub BTreeMap<String, (ModuleKey, Option<ModuleHash>)>);

impl ServedModules {
    pub fn file(data_dir: &Path) -> PathBuf {
        data_dir.join("modules").join("iacup.json")
    }

    /// Reads the record, or returns `None` if iacup has served nothing there. A damaged record
    /// counts as none, so that `init` starts anew.
    pub fn read(data_dir: &Path) -> Option<Self> {
        let bytes = read_bytes(&Self::file(data_dir), Limit::RECORD).ok()?;
        serde_json::from_slice(&bytes).ok()
    }

    /// Returns the modules whose hash in the lock is not the one that was served.
    pub fn stale(&self, locked: &LockedModules) -> BTreeSet<&ModuleKey> {
        let mut stale = BTreeSet::new();
        for (key, served_hash) in self.0.values() {
            let locked_hash = locked.get(key).map(|module| module.hash);
            if locked_hash != *served_hash {
                stale.insert(key);
            }
        }
        stale
    }
}
