//! mise's TOML files.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::listing::Listing;
use crate::base::toml::{Document, Node};
use crate::base::{Error, Files, Result, TextFile};
use crate::model::{Arch, Origin, Os, Pin, Platform, Request, Tool};
use crate::settings::Settings;

/// The names of mise's files without `.toml`, strongest first.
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

/// Returns every mise file in the directory, strongest first.
pub(in crate::project) fn config_files(
    files: &Files,
    listing: &Listing,
    settings: &Settings,
) -> Vec<PathBuf> {
    if !listing.may_have(may_be_for_mise) {
        return Vec::new();
    }

    let mut paths = Vec::new();
    for overlay in overlays(settings) {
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

fn may_be_for_mise(name: &str) -> bool {
    name.contains("mise") || name.starts_with(".rtx") || name == ".config"
}

/// Returns what may come between a stem and `.toml`, strongest first. The profiles are those in
/// MISE_ENV, where a later one wins.
fn overlays(settings: &Settings) -> impl Iterator<Item = String> {
    let variable = settings.env.get("MISE_ENV");
    let profiles = variable.and_then(OsStr::to_str).unwrap_or_default();
    profiles
        .rsplit(',')
        .filter(|profile| !profile.is_empty() && !profile.contains(['/', '\\']))
        .flat_map(|profile| [format!(".{profile}.local"), format!(".{profile}")])
        .chain([".local".to_owned(), String::new()])
}

/// Returns the files of a `conf.d`, strongest first. A later name wins.
fn fragments(files: &Files, folder: &Path) -> Vec<PathBuf> {
    let entries = files.entries(folder).unwrap_or_default();
    let mut paths: Vec<PathBuf> = entries
        .iter()
        // macOS keeps a file's attributes in a binary `._NAME` on some disks and in archives.
        .filter(|entry| !entry.name.as_encoded_bytes().starts_with(b"._"))
        .map(|entry| folder.join(&entry.name))
        .filter(|path| path.extension().is_some_and(|ending| ending == "toml"))
        .collect();
    paths.sort_by(|left, right| right.cmp(left));
    paths
}

/// Whether `key` means `tool`, by one of its names or by a backend's, such as
/// `aqua:hashicorp/terraform`.
pub fn names_tool(key: &str, tool: &Tool) -> bool {
    // A backend's options follow in brackets.
    let key = key.split('[').next().unwrap_or(key);
    let Some((backend, plugin)) = key.split_once(':') else {
        return is_name_of(key, tool);
    };

    let other_names = tool.other_names();
    if matches!(backend, "asdf" | "vfox") && !other_names.contains(&key) {
        return is_name_of(tool_of_plugin(plugin), tool);
    }
    other_names
        .iter()
        .any(|name| without_github_backend(name) == without_github_backend(key))
}

fn is_name_of(name: &str, tool: &Tool) -> bool {
    let is_same = |known: &str| name.eq_ignore_ascii_case(known);
    is_same(tool.name())
        || tool.aliases().plugin.is_some_and(is_same)
        || tool.other_names().iter().copied().any(is_same)
}

/// Returns the tool's name in a plugin's, such as `terraform` in `someone/asdf-terraform`.
fn tool_of_plugin(plugin: &str) -> &str {
    let repository = plugin.rsplit('/').next().unwrap_or(plugin);
    ["asdf-", "vfox-", "mise-"]
        .iter()
        .find_map(|prefix| repository.strip_prefix(prefix))
        .unwrap_or(repository)
}

/// Returns `key` without its backend, if that names a tool by its repository on GitHub.
fn without_github_backend(key: &str) -> &str {
    match key.split_once(':') {
        Some(("aqua" | "ubi" | "github", repository)) => repository,
        _ => key,
    }
}

pub fn request(text: &str) -> Result<Request> {
    text.strip_prefix("prefix:").unwrap_or(text).parse()
}

pub fn read(file: &TextFile, tool: &Tool, target: Platform) -> Result<Option<Pin>> {
    // A file that is about other tools is not parsed, so a mistake in it cannot stop this tool.
    if !mentions(&file.text, tool) {
        return Ok(None);
    }

    let document = Document::parse(file)?;
    for entry in document.root().section("tools")? {
        if !names_tool(entry.key, tool) {
            continue;
        }
        for choice in entry.one_or_many()? {
            if applies_on(choice, target)? {
                return Ok(Some(read_choice(choice)?));
            }
        }
    }
    Ok(None)
}

fn mentions(text: &str, tool: &Tool) -> bool {
    if text.contains(tool.name()) {
        return true;
    }
    // A name that holds the tool's own cannot be there, so it needs no search.
    tool.other_names()
        .iter()
        .filter(|name| !name.contains(tool.name()))
        .any(|name| text.contains(without_github_backend(name)))
}

/// Reads one of a tool's versions, which is text or a table of options.
fn read_choice(choice: Node<'_>) -> Result<Pin> {
    if !choice.is_table() {
        return pin_at(choice, choice.text()?);
    }

    let keys = ["path", "ref", "version", "prefix"];
    let Some(option) = keys.iter().find_map(|key| choice.get(key)) else {
        return Err(choice.locate(Error::new("`version` is missing").help("add it")));
    };
    let text = option.text()?;
    if option.key == "version" {
        pin_at(option, text)
    } else {
        pin_at(option, &format!("{}:{text}", option.key))
    }
}

fn pin_at(node: Node<'_>, text: &str) -> Result<Pin> {
    Ok(Pin {
        request: request(text.trim()).map_err(|error| node.locate(error))?,
        origin: Origin::File(node.location()),
    })
}

/// Whether a version is for `target`. Its `os` option may limit it to some systems, each with or
/// without a CPU, as in `linux/x64`.
fn applies_on(choice: Node<'_>, target: Platform) -> Result<bool> {
    let Some(systems) = choice.get("os") else {
        return Ok(true);
    };
    for system in systems.one_or_many()? {
        let text = system.text()?;
        let (os, arch) = text.split_once('/').unwrap_or((text, target.arch.name()));
        let is_same_os = os == target.os.name() || (os == "macos" && target.os == Os::Darwin);
        if is_same_os && arch.parse::<Arch>() == Ok(target.arch) {
            return Ok(true);
        }
    }
    Ok(false)
}
