//! Reading `iacup.lock`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};

use crate::digest::Sha256;
use crate::home::{Package, Product};
use crate::platform::Platform;
use crate::text::toml::{Document, Node};
use crate::text::{Limit, TextFile, shown};
use crate::version::Version;
use crate::{Error, Result};

pub const FILE_NAME: &str = "iacup.lock";
pub const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub product: Product,
    /// The request, then ` with ` and the module's constraints if there are any; both in normal form.
    pub request: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Locked {
    pub version: Version,
    /// The team's machines. They differ from the keys of `hashes` where one runs a foreign build.
    pub platforms: BTreeSet<Platform>,
    pub hashes: BTreeMap<Platform, Sha256>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lockfile {
    pub path: PathBuf,
    /// The platforms last given with `--platform`, which later runs keep to.
    pub platforms: Option<Vec<Platform>>,
    pub entries: BTreeMap<Key, Locked>,
}

impl Lockfile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&TextFile::read(path, Limit::LOCK)?)
    }

    /// Like `parse`, but it may leave out the entries of other versions, to parse which is most of a shim's work.
    pub fn parse_about(whole: &TextFile, version: &Version) -> Result<Self> {
        let (own, mut text) = (version.to_string(), String::new());
        let mut start = 0;
        for end in memchr::memmem::find_iter(whole.text.as_bytes(), b"\n[").map(|at| at + 1).chain([whole.text.len()]) {
            let section = &whole.text[std::mem::replace(&mut start, end)..end];
            if !is_about_another(section.as_bytes(), own.as_bytes()) {
                text += section;
            }
        }
        // Any complaint comes from the whole file, with its own line numbers.
        Self::parse(&TextFile { path: whole.path.clone(), text, style: whole.style }).or_else(|_| Self::parse(whole))
    }

    pub fn parse(file: &TextFile) -> Result<Self> {
        let document = Document::parse(file)?;
        let root = document.root();
        root.check_format(FORMAT)?;
        root.allow_only(&["format", "platforms", "tools", "providers"])?;
        let mut entries = BTreeMap::new();
        for section in ["tools", "providers"] {
            for group in root.section(section)? {
                let product = match section {
                    "tools" => Product::Tool(group.parsed_key()?),
                    _ => Product::Provider(group.parsed_key()?),
                };
                for entry in group.entries()? {
                    entries.insert(Key { product: product.clone(), request: entry.key.to_owned() }, locked(entry)?);
                }
            }
        }
        Ok(Self { path: file.path.clone(), platforms: root.list("platforms")?, entries })
    }

    /// Every hash that the lock holds for a package, under whichever request.
    pub fn hashes(&self, package: &Package) -> impl Iterator<Item = Sha256> {
        let of_release = self
            .entries
            .iter()
            .filter(|(key, entry)| key.product == package.product && entry.version == package.version);
        of_release.filter_map(|(_, entry)| entry.hashes.get(&package.platform).copied())
    }

    /// Refuses a hash that differs from the lock's. `what` says where it was found.
    pub fn check(&self, package: &Package, found: Sha256, what: &str) -> Result<()> {
        let Some(locked) = self.hashes(package).find(|locked| *locked != found) else { return Ok(()) };
        let Package { product, version, .. } = package;
        Err(Error::new(format!("{package} differs from {}", shown(&self.path)))
            .note(format!("locked: {locked}"))
            .note(format!("{what}: {found}"))
            .help(format!(
                "`iacup install --force {product}@{version}` fetches it again. If the vendor has republished it,"
            ))
            .help(format!("confirm that, then accept the new bytes with `iacup lock --upgrade {product}`")))
    }
}

/// Only a section laid out as `iacup lock` writes it is known to be about another version than `own`.
fn is_about_another(section: &[u8], own: &[u8]) -> bool {
    // What follows each line break.
    let mut lines = memchr::memchr_iter(b'\n', section).map(|at| &section[at + 1..]);
    let names_another = |line: &[u8]| {
        line.strip_prefix(b"version = \"").is_some_and(|rest| {
            let (version, end) =
                rest.split_at(rest.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.')).count());
            version != own && end.starts_with(b"\"\n")
        })
    };
    let is_plain = |line: &[u8]| {
        matches!(line, [] | [b'\n', ..]) || line.starts_with(b"sha256.") || line.starts_with(b"platforms = ")
    };
    section.starts_with(b"[") && lines.next().is_some_and(names_another) && lines.all(is_plain)
}

fn locked(entry: Node<'_>) -> Result<Locked> {
    entry.allow_only(&["version", "platforms", "sha256"])?;
    let hashes = entry.section("sha256")?.into_iter().map(|node| Ok((node.parsed_key()?, node.parsed()?)));
    let hashes: BTreeMap<Platform, Sha256> = hashes.collect::<Result<_>>()?;
    let platforms = entry.list("platforms")?.map_or_else(|| hashes.keys().copied().collect(), BTreeSet::from_iter);
    Ok(Locked { version: entry.required("version")?, platforms, hashes })
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.product, self.request)
    }
}
