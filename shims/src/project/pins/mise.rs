//! mise's TOML files.

use std::path::{Path, PathBuf};

use super::listing::Listing;
use crate::base::toml::{Document, Node};
use crate::base::{Error, Files, Result, TextFile};
use crate::model::{Arch, Origin, Os, Pin, Platform, Request, Tool};
use crate::settings::Settings;

/// The files' names less `.toml`, strongest first.
const STEMS: [&str; 8] = [
    ".mise",
    "mise",
    ".rtx",
    "mise/config",
    ".mise/config",
    ".config/mise",
    ".config/mise/mise",
    ".config/mise/config",
];

/// Every mise file in the directory, strongest first.
pub(in crate::project) fn config_files(
    files: &Files,
    listing: &Listing,
    settings: &Settings,
) -> Vec<PathBuf> {
    if !listing
        .may_have(|name| name.contains("mise") || name.starts_with(".rtx") || name == ".config")
    {
        return Vec::new();
    }
    let profiles = settings
        .env
        .get("MISE_ENV")
        .and_then(|names| names.to_str())
        .unwrap_or_default();
    let profiles = profiles
        .rsplit(',')
        .filter(|name| !name.is_empty() && !name.contains(['/', '\\']));
    let overlays = profiles.flat_map(|name| [format!(".{name}.local"), format!(".{name}")]);
    let mut paths = Vec::new();
    for overlay in overlays.chain([".local".to_owned(), String::new()]) {
        for stem in STEMS {
            if let Some(path) = listing.find(&format!("{stem}{overlay}.toml")) {
                paths.push(path);
            }
            if overlay.is_empty()
                && let Some(folder @ (".mise" | ".config/mise")) = stem.strip_suffix("/config")
                && let Some(conf_d) = listing.find(&format!("{folder}/conf.d"))
            {
                paths.extend(fragments(files, &conf_d));
            }
        }
    }
    paths
}

/// The files of a `conf.d`, where a later name wins.
fn fragments(files: &Files, folder: &Path) -> Vec<PathBuf> {
    let entries = files.entries(folder).unwrap_or_default();
    let mut paths: Vec<PathBuf> = entries
        .iter()
        .map(|entry| folder.join(&entry.name))
        .filter(|path| path.extension().is_some_and(|ending| ending == "toml"))
        .collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

/// Whether `key` means `tool`: one of its names, or a backend's, such as `aqua:hashicorp/terraform`.
pub fn names_tool(key: &str, tool: &Tool) -> bool {
    let others = tool.other_names();
    let is_name = |name: &str| {
        let mut names = [tool.name()]
            .into_iter()
            .chain(tool.aliases().plugin)
            .chain(others.iter().copied());
        names.any(|own| name.eq_ignore_ascii_case(own))
    };
    let key = key.split('[').next().unwrap_or(key);
    match key.split_once(':') {
        Some(("asdf" | "vfox", plugin)) if !others.contains(&key) => {
            let name = plugin.rsplit('/').next().unwrap_or(plugin);
            is_name(
                ["asdf-", "vfox-", "mise-"]
                    .iter()
                    .find_map(|prefix| name.strip_prefix(prefix))
                    .unwrap_or(name),
            )
        }
        Some(_) => others.iter().any(|other| {
            repository_in(other).unwrap_or(other) == repository_in(key).unwrap_or(key)
        }),
        None => is_name(key),
    }
}

/// These backends all name a tool by its repository on GitHub.
fn repository_in(key: &str) -> Option<&str> {
    key.split_once(':')
        .filter(|(backend, _)| matches!(*backend, "aqua" | "ubi" | "github"))
        .map(|(_, rest)| rest)
}

pub fn request(text: &str) -> Result<Request> {
    text.strip_prefix("prefix:").unwrap_or(text).parse()
}

pub fn read(file: &TextFile, tool: &Tool, target: Platform) -> Result<Option<Pin>> {
    // A file that is about other tools is not parsed, so a mistake in it cannot stop this tool.
    let is_written = |other: &&str| {
        !other.contains(tool.name()) && file.text.contains(repository_in(other).unwrap_or(other))
    };
    if !file.text.contains(tool.name()) && !tool.other_names().iter().any(is_written) {
        return Ok(None);
    }
    let document = Document::parse(file)?;
    for node in document
        .root()
        .section("tools")?
        .into_iter()
        .filter(|node| names_tool(node.key, tool))
    {
        for choice in node.one_or_many()? {
            if applies_on(choice, target)? {
                return read_choice(choice).map(Some);
            }
        }
    }
    Ok(None)
}

fn read_choice(choice: Node<'_>) -> Result<Pin> {
    let (node, text) = if choice.is_table() {
        let node = ["path", "ref", "version", "prefix"]
            .iter()
            .find_map(|key| choice.get(key));
        let node =
            node.ok_or_else(|| choice.locate(Error::new("`version` is missing").help("add it")))?;
        (
            node,
            if node.key == "version" {
                node.text()?.to_owned()
            } else {
                format!("{}:{}", node.key, node.text()?)
            },
        )
    } else {
        (choice, choice.text()?.to_owned())
    };
    Ok(Pin {
        request: request(text.trim()).map_err(|error| node.locate(error))?,
        origin: Origin::File(node.location()),
    })
}

fn applies_on(choice: Node<'_>, target: Platform) -> Result<bool> {
    let Some(list) = choice.get("os") else {
        return Ok(true);
    };
    for item in list.one_or_many()? {
        let text = item.text()?;
        let (os, arch) = text.split_once('/').unwrap_or((text, target.arch.name()));
        let same_os = os == target.os.name() || (os, target.os) == ("macos", Os::Darwin);
        if same_os && arch.parse::<Arch>() == Ok(target.arch) {
            return Ok(true);
        }
    }
    Ok(false)
}
