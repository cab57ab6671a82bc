//! Local state files. Terraform installs their providers even if no module uses them any more.

use std::collections::BTreeSet;
use std::io::BufReader;
use std::path::Path;

use iacup_shims::base::{Environment, Limit, TextFile, is_absent, open_regular};
use iacup_shims::model::ProviderAddress;
use iacup_shims::project::TERRAGRUNT_CACHE;
use serde::Deserialize;
use walkdir::WalkDir;

use super::Root;

const FILE_NAME: &str = "terraform.tfstate";
const WORKSPACES: &str = "terraform.tfstate.d";

#[derive(Deserialize)]
struct State {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    provider: String,
}

/// `None` if the file is there and cannot be read.
fn read(path: &Path) -> Option<BTreeSet<ProviderAddress>> {
    let resources = match open_regular(path) {
        Err(cause) if is_absent(&cause) => Vec::new(),
        Ok((_, 0)) => Vec::new(),
        // A state can be hundreds of megabytes, of which only the providers are kept.
        opened => serde_json::from_reader::<_, State>(BufReader::new(opened.ok()?.0)).ok()?.resources,
    };
    let addresses = resources.iter().filter_map(|resource| resource.provider.split('"').nth_back(1)?.parse().ok());
    Some(addresses.filter(|address: &ProviderAddress| !address.is_built_in()).collect())
}

/// Those of the current workspace, unless a backend keeps the state.
pub fn providers_in_state(root: &Root, env: &Environment) -> BTreeSet<ProviderAddress> {
    let selected = || Some(TextFile::read(&root.data_dir.join("environment"), Limit::PIN).ok()?.text.trim().into());
    let folder = match env
        .path("TF_WORKSPACE")
        .or_else(selected)
        .filter(|name| !matches!(name.to_str(), Some("" | "default")))
    {
        Some(name) => root.path.join(WORKSPACES).join(name),
        None => root.path.clone(),
    };
    let has_backend = root.data_dir.join(FILE_NAME).exists();
    (!has_backend).then(|| read(&folder.join(FILE_NAME))).flatten().unwrap_or_default()
}

/// Those of every workspace, and of the states in terragrunt's cache. `None` if one of the files cannot be read.
pub fn providers_in_any_state(root: &Root) -> Option<BTreeSet<ProviderAddress>> {
    let walk = |name: &&str| {
        WalkDir::new(root.path.join(name)).into_iter().filter_entry(|entry| entry.file_name() != ".terraform")
    };
    let below =
        [WORKSPACES, TERRAGRUNT_CACHE].iter().flat_map(walk).flatten().filter(|entry| entry.file_name() == FILE_NAME);
    let states = below.map(|entry| entry.into_path()).chain([root.path.join(FILE_NAME)]).map(|path| read(&path));
    Some(states.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}
