//! iacup's record of the modules that it has put in a data directory. Terraform never checks a module's content, so
//! without this `plan` would not notice that the lock has changed since `init`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::LockedModules;
use crate::base::{Limit, read_bytes};
use crate::model::{ModuleHash, ModuleKey};

/// Terraform's own record, in the same folder.
pub const MODULES_MANIFEST: &str = "modules.json";

/// By Terraform's key for the call. A module that was left to the tool has no hash.
#[derive(Default, Serialize, Deserialize)]
pub struct ServedModules(pub BTreeMap<String, (ModuleKey, Option<ModuleHash>)>);

impl ServedModules {
    pub fn file(data_dir: &Path) -> PathBuf {
        data_dir.join("modules").join("iacup.json")
    }

    /// `None` if iacup has served nothing there. A damaged record counts as none, so that `init` starts anew.
    pub fn read(data_dir: &Path) -> Option<Self> {
        serde_json::from_slice(&read_bytes(&Self::file(data_dir), Limit::RECORD).ok()?).ok()
    }

    /// The modules of which the lock now says something else.
    pub fn stale(&self, locked: &LockedModules) -> BTreeSet<&ModuleKey> {
        let stale = self
            .0
            .values()
            .filter(|(key, hash)| locked.get(key).map(|locked| locked.hash) != *hash);
        stale.map(|(key, _)| key).collect()
    }
}
