//! `iacup.lock`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{FullLock, LockedModules, MODULES_TABLE, PROVIDER_HASHES_TABLE, lock_search};
use crate::base::toml::{Document, Node};
use crate::base::{Error, Files, Limit, Result, TextFile, shown};
use crate::model::{ModuleKey, Package, PackageName, Platform, Provenance, Sha256, Version};

pub const IACUP_LOCK: &str = "iacup.lock";
const NEWEST_FORMAT: u32 = 2;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockKey {
    pub name: PackageName,
    /// The request, then ` with ` and the module's constraints if there are any; both in normal form. Stored locks are
    /// looked up by this text, so changing it would silently unlock their entries.
    pub request: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LockEntry {
    pub version: Version,
    /// The team's machines. They differ from the keys of `hashes` where one runs a foreign build.
    pub platforms: BTreeSet<Platform>,
    pub hashes: BTreeMap<Platform, Sha256>,
    /// Only in a full lock.
    pub verification: Option<Provenance>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct IacupLock {
    pub path: PathBuf,
    /// The platforms last given with `--platform`, which later runs keep to.
    pub platforms: Option<Vec<Platform>>,
    pub entries: BTreeMap<LockKey, LockEntry>,
    /// In format 2, which `lock --full` moves a lock to.
    pub full: Option<FullLock>,
}

impl IacupLock {
    pub fn read(files: &Files, path: &Path) -> Result<Self> {
        Self::parse(&files.read_text(path, Limit::LOCK)?)
    }

    /// For the shim. It has the entry of `key`, and if the request is exact, may lack those of other versions. `build`
    /// is the one that the machine prefers.
    pub fn read_about(
        files: &Files,
        path: &Path,
        key: &LockKey,
        exact: Option<&Version>,
        build: Platform,
    ) -> Result<Self> {
        // A search could pass over a merge conflict, so it is never what picks a version.
        let search = |_| {
            lock_search::search(
                files,
                path,
                &[[key.name.section(), &key.name.to_string(), &key.request]],
            )
        };
        let has_hash = |lock: &Self| {
            lock.entries
                .get(key)
                .is_some_and(|entry| entry.hashes.contains_key(&build))
        };
        match exact.and_then(search).filter(has_hash) {
            Some(lock) => Ok(lock),
            None => Self::parse_about(&files.read_text(path, Limit::LOCK)?, exact),
        }
    }

    /// For the shim. It may lack the other modules.
    pub fn read_modules<'a>(
        files: &Files,
        path: &Path,
        keys: impl Iterator<Item = &'a ModuleKey>,
    ) -> Result<Arc<LockedModules>> {
        let keys: BTreeSet<&ModuleKey> = keys.collect();
        let requests: Vec<String> = keys.iter().map(|key| key.request.to_string()).collect();
        let headings: Vec<_> = std::iter::zip(keys, &requests)
            .map(|(key, request)| [MODULES_TABLE, &key.address, request])
            .collect();

        let lock = match lock_search::search(files, path, &headings) {
            Some(lock) => lock,
            None => Self::read(files, path)?,
        };
        Ok(lock.full.unwrap_or_default().modules)
    }

    /// Like `parse`, but may skip all that is in `full`, and the entries of other versions than `only`. Parsing them
    /// would be most of the shim's time.
    pub fn parse_about(whole: &TextFile, only: Option<&Version>) -> Result<Self> {
        let (own, mut text) = (only.map(Version::to_string), String::new());
        let mut start = 0;
        for end in memchr::memmem::find_iter(whole.text.as_bytes(), b"\n[")
            .map(|at| at + 1)
            .chain([whole.text.len()])
        {
            let section = &whole.text[std::mem::replace(&mut start, end)..end];
            if !is_about_another(section.as_bytes(), own.as_ref().map(String::as_bytes)) {
                text += section;
            }
        }
        // An error is reported from the whole file, so that its line number is right.
        Self::parse(&TextFile {
            path: whole.path.clone(),
            text,
            style: whole.style,
        })
        .or_else(|_| Self::parse(whole))
    }

    pub fn parse(file: &TextFile) -> Result<Self> {
        let document = Document::parse(file)?;
        let root = document.root();
        let is_full = root.check_format(NEWEST_FORMAT)? == 2;
        let sections = PackageName::SECTIONS.map(|(section, _)| section);
        // Format 1 has no rulesets, which are the last.
        let sections = &sections[..sections.len() - usize::from(!is_full)];
        let added: &[&str] = if is_full {
            &[MODULES_TABLE, PROVIDER_HASHES_TABLE]
        } else {
            &[]
        };
        root.allow_only(&[&["format", "platforms"], sections, added].concat())?;
        let mut entries = BTreeMap::new();
        for section in sections {
            for group in root.section(section)? {
                let name = PackageName::parse_in(section, group.key)
                    .map_err(|error| group.locate(error))?;
                for entry in group.entries()? {
                    entries.insert(
                        LockKey {
                            name: name.clone(),
                            request: entry.key.to_owned(),
                        },
                        locked(entry, is_full)?,
                    );
                }
            }
        }
        let full = is_full.then(|| FullLock::parse(root)).transpose()?;
        Ok(Self {
            path: file.path.clone(),
            platforms: root.list("platforms")?,
            entries,
            full,
        })
    }

    pub fn format(&self) -> u32 {
        if self.full.is_some() { 2 } else { 1 }
    }

    /// Every hash that the lock holds for a package, under whichever request.
    pub fn hashes(&self, package: &Package) -> impl Iterator<Item = Sha256> {
        let of_release = self
            .entries
            .iter()
            .filter(|(key, entry)| key.name == package.name && entry.version == package.version);
        of_release.filter_map(|(_, entry)| entry.hashes.get(&package.platform).copied())
    }

    /// Refuses a hash that differs from the lock's. `what` says where it was found.
    pub fn check(&self, package: &Package, found: Sha256, what: &str) -> Result<()> {
        let Some(locked) = self.hashes(package).find(|locked| *locked != found) else {
            return Ok(());
        };
        let Package { name, version, .. } = package;
        Err(Error::untrusted(format!("{package} differs from {}", shown(&self.path)))
            .note(format!("locked: {locked}"))
            .note(format!("{what}: {found}"))
            .help(format!(
                "`iacup install --force {name}@{version}` fetches it again. If the vendor has republished it,"
            ))
            .help(format!("confirm that, then accept the new bytes with `iacup lock --upgrade {name}`")))
    }
}

/// Only a section laid out as `iacup lock` writes it is known to be about another version than `own`.
fn is_about_another(section: &[u8], own: Option<&[u8]>) -> bool {
    // What follows each line break.
    let mut lines = memchr::memchr_iter(b'\n', section).map(|at| &section[at + 1..]);
    let names_another = |line: &[u8]| {
        line.strip_prefix(b"version = \"").is_some_and(|rest| {
            let (version, end) = rest.split_at(
                rest.iter()
                    .take_while(|byte| matches!(byte, b'0'..=b'9' | b'.'))
                    .count(),
            );
            own.is_some_and(|own| version != own) && end.starts_with(b"\"\n")
        })
    };
    let is_plain = |line: &[u8]| {
        let starts: [&[u8]; 4] = [b"sha256.", b"platforms = ", b"verified = ", b"signe"];
        matches!(line, [] | [b'\n', ..]) || starts.iter().any(|start| line.starts_with(start))
    };
    if section.starts_with(b"[modules.") || section.starts_with(b"[provider_hashes.") {
        // An indented heading would begin another entry.
        return lines.all(|line| !line.trim_ascii_start().starts_with(b"["));
    }
    section.starts_with(b"[") && lines.next().is_some_and(names_another) && lines.all(is_plain)
}

fn locked(entry: Node<'_>, is_full: bool) -> Result<LockEntry> {
    let added: &[&str] = if is_full { &Provenance::KEYS } else { &[] };
    entry.allow_only(&[&["version", "platforms", "sha256"], added].concat())?;
    let hashes = entry
        .section("sha256")?
        .into_iter()
        .map(|node| Ok((node.parsed_key()?, node.parsed()?)));
    let hashes: BTreeMap<Platform, Sha256> = hashes.collect::<Result<_>>()?;
    let platforms = entry
        .list("platforms")?
        .map_or_else(|| hashes.keys().copied().collect(), BTreeSet::from_iter);
    Ok(LockEntry {
        version: entry.required("version")?,
        platforms,
        hashes,
        verification: Provenance::parse_optional(entry)?,
    })
}

impl fmt::Display for LockKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.request)
    }
}
