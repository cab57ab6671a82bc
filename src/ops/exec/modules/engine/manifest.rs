//! Terraform's `modules.json`, as iacup writes it.

use std::collections::BTreeSet;
use std::path::Path;

use iacup_shims::base::{Error, Limit, Result, read_bytes};
use iacup_shims::model::Version;
use serde::{Deserialize, Serialize};

/// The whole file. The entries that are not iacup's are kept as they are.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Manifest {
    modules: Vec<serde_json::Value>,
}

/// The entry for one call.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Record {
    key: String,
    /// The source as it is written, which every version of Terraform accepts.
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<Version>,
    dir: String,
}

impl Record {
    pub fn new(key: String, source: String, version: Option<Version>, dir: &Path) -> Self {
        let dir = if dir.as_os_str().is_empty() {
            ".".to_owned()
        } else {
            dir.to_string_lossy().replace('\\', "/")
        };
        Self {
            key,
            source,
            version,
            dir,
        }
    }
}

impl Manifest {
    /// Reads the file at `path`, and takes a damaged one to be empty. All that this costs is that
    /// the engine fetches again the modules that it had recorded.
    pub fn read(path: &Path) -> Self {
        let bytes = read_bytes(path, Limit::RECORD).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    /// Adds `records` at the end, and removes the entries that had their keys or have no key.
    pub fn add(&mut self, records: &[Record]) -> Result<()> {
        let new_keys: BTreeSet<&str> = records.iter().map(|record| &*record.key).collect();
        self.modules.retain(|entry| {
            let key = entry["Key"].as_str();
            key.is_some_and(|key| !new_keys.contains(key))
        });

        for record in records {
            let entry = serde_json::to_value(record).map_err(Error::new)?;
            self.modules.push(entry);
        }
        Ok(())
    }
}
