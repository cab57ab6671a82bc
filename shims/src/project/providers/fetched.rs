//! Terraform's record of the remote modules that `get` or `init` has fetched.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::module::Call;
use crate::base::{Limit, read_bytes};
use crate::model::{Constraint, Version};
use crate::project::MODULES_MANIFEST;

/// An entry of Terraform's record of the modules that it has fetched.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Fetched {
    pub key: String,
    pub source: String,
    pub version: Option<String>,
    pub dir: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct FetchedModules {
    modules: Vec<Fetched>,
}

pub fn read(data_dir: &Path) -> Vec<Fetched> {
    let record = read_bytes(
        &data_dir.join("modules").join(MODULES_MANIFEST),
        Limit::RECORD,
    )
    .unwrap_or_default();
    serde_json::from_slice::<FetchedModules>(&record).map_or(Vec::new(), |record| record.modules)
}

impl Fetched {
    /// Whether it was fetched for the `source` and `version` that `call` has today.
    pub fn is_for(&self, call: &Call) -> bool {
        // Terraform records a source in its long form.
        let short = |source: &str| {
            ["git::", "https://", "ssh://", ".git"]
                .iter()
                .fold(source.to_owned(), |text, part| text.replace(part, ""))
                .replace(':', "/")
        };
        let version = self
            .version
            .as_ref()
            .and_then(|version| version.parse::<Version>().ok());
        let fits = |wanted: &String| {
            wanted.parse::<Constraint>().is_ok_and(|wanted| {
                version
                    .as_ref()
                    .is_some_and(|version| wanted.admits(version))
            })
        };
        call.source
            .as_ref()
            .is_some_and(|source| short(&self.source).ends_with(&short(source)))
            && call.version.as_ref().is_none_or(fits)
    }
}
