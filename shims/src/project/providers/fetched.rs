//! Terraform's record of the remote modules that `get` or `init` has fetched.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::{Limit, read_bytes, real_path};
use crate::model::{Constraint, Version};
use crate::project::MODULES_MANIFEST;
use crate::project::module::Call;

/// Terraform's `modules.json`.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Vec<FetchedModule>,
}

/// An entry of Terraform's record of the modules that it has fetched.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct FetchedModule {
    pub key: String,
    pub source: String,
    pub version: Option<String>,
    pub dir: PathBuf,
}

/// The entries of the record in `data_dir`. A record that is missing or damaged has none.
pub fn fetched_modules(data_dir: &Path) -> Vec<FetchedModule> {
    let path = data_dir.join("modules").join(MODULES_MANIFEST);
    let bytes = read_bytes(&path, Limit::RECORD).unwrap_or_default();
    match serde_json::from_slice::<Manifest>(&bytes) {
        Ok(manifest) => manifest.modules,
        Err(_) => Vec::new(),
    }
}

impl FetchedModule {
    /// Whether the module was fetched for the `source` and `version` that `call` has today.
    pub fn is_for(&self, call: &Call) -> bool {
        let Some(source) = &call.source else {
            return false;
        };
        // Terraform records a source in its long form.
        if !short_form(&self.source).ends_with(&short_form(source)) {
            return false;
        }
        match &call.version {
            Some(constraint) => self.version_fits(constraint),
            None => true,
        }
    }

    fn version_fits(&self, constraint: &str) -> bool {
        let Ok(constraint) = constraint.parse::<Constraint>() else {
            return false;
        };
        let Some(Ok(version)) = self.version.as_deref().map(str::parse::<Version>) else {
            return false;
        };
        constraint.admits(&version)
    }
}

/// A source without the parts that Terraform adds when it writes one out in full.
fn short_form(source: &str) -> String {
    source
        .replace("git::", "")
        .replace("https://", "")
        .replace("ssh://", "")
        .replace(".git", "")
        .replace(':', "/")
}

/// The copies of remote modules that the engine has made for one root. The default has none.
#[derive(Default)]
pub struct RemoteCopies {
    /// The folder that the record's paths start from.
    root: PathBuf,
    records: Vec<FetchedModule>,
    /// Whether the engine has just written the record, so that no entry can be out of date.
    pub are_just_fetched: bool,
}

impl RemoteCopies {
    pub fn read(root: &Path, data_dir: &Path) -> Self {
        Self {
            root: root.to_owned(),
            records: fetched_modules(data_dir),
            are_just_fetched: false,
        }
    }

    /// The real folder of the copy for the call with Terraform's `key`, unless it is out of date.
    pub fn folder_of(&self, key: &str, call: &Call) -> Option<PathBuf> {
        let record = self
            .records
            .iter()
            .find(|record| record.key == key && (self.are_just_fetched || record.is_for(call)))?;
        real_path(&self.root.join(&record.dir))
    }

    /// Whether anything is recorded below the call with Terraform's `key`.
    pub fn has_any_below(&self, key: &str) -> bool {
        let prefix = format!("{key}.");
        self.records
            .iter()
            .any(|record| record.key.starts_with(&prefix))
    }
}
