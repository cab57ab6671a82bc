//! Local state files. Terraform installs their providers even if no module uses them any more, and
//! they say which version wrote them.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use iacup_shims::base::{
    Environment, Error, IoContext, Limit, Location, Result, TextFile, is_absent, open_regular,
    shown,
};
use iacup_shims::model::{ProviderAddress, Version};
use iacup_shims::project::TERRAGRUNT_CACHE;
use serde::Deserialize;
use walkdir::WalkDir;

use super::Root;

const FILE_NAME: &str = "terraform.tfstate";
/// The folder that has a folder for each workspace but the default one.
const WORKSPACES: &str = "terraform.tfstate.d";

/// The part of a state that names its providers. A state can be hundreds of megabytes, so it is
/// read as a stream and nothing else is kept.
#[derive(Deserialize)]
struct Resources {
    resources: Vec<Resource>,
}

#[derive(Deserialize)]
struct Resource {
    /// A text such as `module.app.provider["registry.terraform.io/hashicorp/aws"].west`.
    provider: String,
}

/// The part of a state that says what wrote it.
#[derive(Deserialize)]
struct Header {
    terraform_version: String,
}

/// The version of Terraform or OpenTofu that last wrote a state.
pub struct StateVersion {
    pub version: Version,
    pub location: Location,
}

/// The providers in the state of the current workspace. There are none if a backend keeps the
/// state, or if it cannot be read.
pub fn providers_in_state(root: &Root, env: &Environment) -> BTreeSet<ProviderAddress> {
    // `init` records the backend in a file that has the name of a state.
    let has_backend = root.data_dir.join(FILE_NAME).exists();
    if has_backend {
        return BTreeSet::new();
    }

    let folder = match current_workspace(root, env) {
        Some(name) => root.path.join(WORKSPACES).join(name),
        None => root.path.clone(),
    };
    providers_in_file(&folder.join(FILE_NAME)).unwrap_or_default()
}

/// The providers in all the local states of `root`, or `None` if one of them cannot be read.
pub fn providers_in_any_state(root: &Root) -> Option<BTreeSet<ProviderAddress>> {
    let mut providers = BTreeSet::new();
    for path in state_files(root) {
        providers.extend(providers_in_file(&path)?);
    }
    Some(providers)
}

/// The states of every workspace, and those in terragrunt's cache. The last path is that of the
/// default workspace's state, which may not exist.
pub fn state_files(root: &Root) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for folder in [WORKSPACES, TERRAGRUNT_CACHE] {
        let entries = WalkDir::new(root.path.join(folder))
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".terraform");
        for entry in entries.flatten() {
            if entry.file_name() == FILE_NAME {
                paths.push(entry.into_path());
            }
        }
    }
    paths.push(root.path.join(FILE_NAME));
    paths
}

/// The version that last wrote the state at `path`, or `None` if there is no state.
pub fn version_in_state(path: &Path) -> Result<Option<StateVersion>> {
    let Some(state) = open_state(path).cannot("read", path)? else {
        return Ok(None);
    };
    let Some(version) = parse_version(state) else {
        let file = shown(path);
        let message = format!("{file} is not a state with a `terraform_version`");
        let help = "if it is encrypted or damaged, pin the version that wrote it by hand";
        return Err(Error::new(message).help(help));
    };

    let location = Location {
        path: path.to_owned(),
        line: line_of_version(path).cannot("read", path)?,
    };
    Ok(Some(StateVersion { version, location }))
}

/// Opens a state, unless it is absent or empty. Terraform takes both for no state.
fn open_state(path: &Path) -> io::Result<Option<BufReader<File>>> {
    match open_regular(path) {
        Ok(state) if state.size == 0 => Ok(None),
        Ok(state) => Ok(Some(BufReader::new(state.file))),
        Err(cause) if is_absent(&cause) => Ok(None),
        Err(cause) => Err(cause),
    }
}

/// The name of the current workspace, unless that is the default one.
fn current_workspace(root: &Root, env: &Environment) -> Option<PathBuf> {
    let name = match env.path("TF_WORKSPACE") {
        Some(name) => name,
        None => {
            let selected = TextFile::read(&root.data_dir.join("environment"), Limit::PIN).ok()?;
            PathBuf::from(selected.text.trim())
        }
    };
    if matches!(name.to_str(), Some("" | "default")) {
        return None;
    }
    Some(name)
}

/// The providers in the state at `path`, or `None` if it is there and cannot be read.
fn providers_in_file(path: &Path) -> Option<BTreeSet<ProviderAddress>> {
    let Some(state) = open_state(path).ok()? else {
        return Some(BTreeSet::new());
    };
    let Resources { resources } = serde_json::from_reader(state).ok()?;
    let addresses = resources.iter().filter_map(provider_of);
    Some(addresses.filter(|address| !address.is_built_in()).collect())
}

fn provider_of(resource: &Resource) -> Option<ProviderAddress> {
    let last_quoted = resource.provider.split('"').nth_back(1)?;
    last_quoted.parse().ok()
}

fn parse_version(state: impl Read) -> Option<Version> {
    let header: Header = serde_json::from_reader(state).ok()?;
    header.terraform_version.parse().ok()
}

/// The line of `terraform_version`, or the first line if that key is not near the start.
fn line_of_version(path: &Path) -> io::Result<usize> {
    let Some(state) = open_state(path)? else {
        return Ok(1);
    };
    let start = state.take(Limit::PIN.bytes());
    let index = start
        .lines()
        .map_while(Result::ok)
        .position(|line| line.contains("\"terraform_version\""));
    Ok(index.unwrap_or(0) + 1)
}
