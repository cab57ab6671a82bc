//! Local state files. Terraform installs their providers even if no module uses them any more, and they say which
//! version wrote them.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read};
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
        opened => {
            serde_json::from_reader::<_, State>(BufReader::new(opened.ok()?.0))
                .ok()?
                .resources
        }
    };
    let addresses = resources
        .iter()
        .filter_map(|resource| resource.provider.split('"').nth_back(1)?.parse().ok());
    Some(
        addresses
            .filter(|address: &ProviderAddress| !address.is_built_in())
            .collect(),
    )
}

/// Those of the current workspace, unless a backend keeps the state.
pub fn providers_in_state(root: &Root, env: &Environment) -> BTreeSet<ProviderAddress> {
    let selected = || {
        Some(
            TextFile::read(&root.data_dir.join("environment"), Limit::PIN)
                .ok()?
                .text
                .trim()
                .into(),
        )
    };
    let folder = match env
        .path("TF_WORKSPACE")
        .or_else(selected)
        .filter(|name| !matches!(name.to_str(), Some("" | "default")))
    {
        Some(name) => root.path.join(WORKSPACES).join(name),
        None => root.path.clone(),
    };
    let has_backend = root.data_dir.join(FILE_NAME).exists();
    (!has_backend)
        .then(|| read(&folder.join(FILE_NAME)))
        .flatten()
        .unwrap_or_default()
}

/// The states of every workspace, and those in terragrunt's cache. The last may not be there.
pub fn state_files(root: &Root) -> Vec<PathBuf> {
    let walk = |name: &&str| {
        WalkDir::new(root.path.join(name))
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".terraform")
    };
    let below = [WORKSPACES, TERRAGRUNT_CACHE]
        .iter()
        .flat_map(walk)
        .flatten()
        .filter(|entry| entry.file_name() == FILE_NAME);
    below
        .map(|entry| entry.into_path())
        .chain([root.path.join(FILE_NAME)])
        .collect()
}

/// `None` if one of the files cannot be read.
pub fn providers_in_any_state(root: &Root) -> Option<BTreeSet<ProviderAddress>> {
    let states = state_files(root).into_iter().map(|path| read(&path));
    Some(
        states
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect(),
    )
}

/// The version that last wrote the state at `path`. `None` if there is no state.
pub fn version_in_state(path: &Path) -> Result<Option<(Version, Location)>> {
    const KEY: &str = "\"terraform_version\"";
    #[derive(Deserialize)]
    struct Header {
        terraform_version: String,
    }
    let open = || open_regular(path).map(|(file, size)| (size > 0).then(|| BufReader::new(file)));
    let file = match open() {
        Err(cause) if is_absent(&cause) => None,
        opened => opened.cannot("read", path)?,
    };
    let Some(file) = file else { return Ok(None) };
    let version = serde_json::from_reader(file)
        .ok()
        .and_then(|header: Header| header.terraform_version.parse().ok());
    let version = version.ok_or_else(|| {
        Error::new(format!(
            "{} is not a state with a `terraform_version`",
            shown(path)
        ))
        .help("if it is encrypted or damaged, pin the version that wrote it by hand")
    })?;
    let start = open()
        .cannot("read", path)?
        .into_iter()
        .flat_map(|file| file.take(Limit::PIN.bytes()).lines());
    let line = start
        .map_while(Result::ok)
        .position(|line| line.contains(KEY))
        .unwrap_or(0)
        + 1;
    Ok(Some((
        version,
        Location {
            path: path.to_owned(),
            line,
        },
    )))
}
