//! The names, kinds and hashes of a module's files. The module's hash is taken from this list, and never from a file
//! system, so it is the same on one that has no links or execute permission.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::Result;
use iacup_shims::model::{ModuleHash, Sha256};
use serde::{Deserialize, Serialize};

use crate::store::archive::refused;
use crate::trust::hashing;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FileEntry {
    Folder,
    File(Sha256),
    Executable(Sha256),
    /// A symbolic link, and its target.
    Link(String),
}

/// By `/`-separated path, so that a folder comes before what is in it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileList(pub BTreeMap<String, FileEntry>);

impl FileEntry {
    /// The hash of a file's contents.
    pub fn contents(&self) -> Option<Sha256> {
        if let Self::File(hash) | Self::Executable(hash) = self {
            Some(*hash)
        } else {
            None
        }
    }
}

impl FileList {
    /// Refuses a link that leads out of the module.
    pub fn new(entries: BTreeMap<String, FileEntry>) -> Result<Self> {
        let list = Self(entries);
        let links = list.links();
        let mut folded = BTreeSet::new();
        for (name, entry) in &list.0 {
            // On macOS and Windows, one would be written through the other.
            if !folded.insert(name.to_lowercase()) && links.contains_key(&name.to_lowercase()) {
                return Err(refused(format!(
                    "`{name}` and a link have names that differ only in case"
                )));
            }
            if matches!(entry, FileEntry::Link(_)) && follow(&links, name).is_none() {
                return Err(refused(format!(
                    "the link `{name}` leads outside the module, or in a circle"
                )));
            }
        }
        Ok(list)
    }

    /// The SHA-256 of a line `KIND SHA256 PATH` for each entry, sorted by path. A link's hash is that of its target.
    pub fn hash(&self) -> ModuleHash {
        let line = |(path, entry): (&String, &FileEntry)| match entry {
            FileEntry::Folder => format!("folder - {path}\n"),
            FileEntry::File(hash) => format!("file {hash} {path}\n"),
            FileEntry::Executable(hash) => format!("executable {hash} {path}\n"),
            FileEntry::Link(target) => format!("link {} {path}\n", hashing::of_bytes(target)),
        };
        ModuleHash(hashing::of_bytes(
            self.0.iter().map(line).collect::<String>(),
        ))
    }

    /// By name in lower case, since some file systems would follow a link under any.
    fn links(&self) -> BTreeMap<String, &str> {
        let links = self.0.iter().filter_map(|(name, entry)| match entry {
            FileEntry::Link(target) => Some((name.to_lowercase(), target.as_str())),
            _ => None,
        });
        links.collect()
    }

    /// Where `path` leads through any links, or `None` if that is outside the module.
    pub fn resolve(&self, path: &str) -> Option<String> {
        follow(&self.links(), path)
    }

    /// The entries below `folder`, with their paths from there.
    pub fn below<'a>(
        &'a self,
        folder: &str,
    ) -> impl Iterator<Item = (&'a str, &'a FileEntry)> + use<'a> {
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        self.0
            .iter()
            .filter_map(move |(name, entry)| Some((name.strip_prefix(&prefix)?, entry)))
    }

    /// The folder that a source's `//subdirectory` names. As in Terraform, it may be a pattern with one match.
    pub fn folder(&self, pattern: &str) -> Option<String> {
        let is_folder = |path: &str| {
            self.resolve(path).is_some_and(|real| {
                real.is_empty() || self.0.get(&real) == Some(&FileEntry::Folder)
            })
        };
        if is_folder(pattern) {
            return Some(pattern.to_owned());
        }
        let glob = globset::GlobBuilder::new(pattern)
            .literal_separator(true)
            .build()
            .ok()?
            .compile_matcher();
        let mut matches = self.0.keys().filter(|name| glob.is_match(name));
        matches
            .next()
            .filter(|only| matches.next().is_none() && is_folder(only))
            .cloned()
    }
}

fn follow(links: &BTreeMap<String, &str>, path: &str) -> Option<String> {
    const MOST_LINKS: usize = 40;
    let (mut pending, mut reached, mut followed) =
        (Vec::from_iter(path.rsplit('/')), Vec::new(), 0);
    while let Some(part) = pending.pop() {
        match part {
            "" | "." => continue,
            ".." => drop(reached.pop()?),
            name => reached.push(name),
        }
        if let Some(target) = links.get(&reached.join("/").to_lowercase()) {
            followed += 1;
            if followed > MOST_LINKS
                || target.is_empty()
                || target.starts_with('/')
                || target.contains(['\\', ':'])
            {
                return None;
            }
            reached.pop();
            pending.extend(target.rsplit('/'));
        }
    }
    Some(reached.join("/"))
}
