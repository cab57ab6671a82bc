//! A local state file, whose providers Terraform installs even if no module uses them any more.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::PathBuf;

use iacup_shims::model::ProviderAddress;
use serde::Deserialize;

use super::Init;

const FILE_NAME: &str = "terraform.tfstate";

#[derive(Deserialize)]
struct State {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    provider: String,
}

/// The current workspace's file, unless a backend keeps the state.
fn path(init: &Init<'_>) -> Option<PathBuf> {
    let selected = || Some(fs::read_to_string(init.root.data_dir.join("environment")).ok()?.trim().into());
    let workspace = init.services.settings.env.path("TF_WORKSPACE").or_else(selected);
    let folder = match workspace.filter(|name| !matches!(name.to_str(), Some("" | "default"))) {
        Some(name) => init.root.path.join("terraform.tfstate.d").join(name),
        None => init.root.path.to_owned(),
    };
    let has_backend = init.root.data_dir.join(FILE_NAME).exists();
    (!has_backend).then(|| folder.join(FILE_NAME))
}

pub(super) fn providers(init: &Init<'_>) -> BTreeSet<ProviderAddress> {
    let file = path(init).and_then(|path| File::open(path).ok());
    let state: Option<State> = file.and_then(|file| serde_json::from_reader(BufReader::new(file)).ok());
    let resources = state.iter().flat_map(|state| &state.resources);
    let addresses = resources.filter_map(|resource| resource.provider.split('"').nth_back(1)?.parse().ok());
    addresses.filter(|address: &ProviderAddress| !address.is_built_in()).collect()
}
