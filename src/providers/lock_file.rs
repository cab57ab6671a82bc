//! `.terraform.lock.hcl`, read with the HCL parser and written as Terraform writes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use iacup_shims::digest::{Sha256, TreeHash};
use iacup_shims::hcl::{Node, Source, Value};
use iacup_shims::home::Receipt;
use iacup_shims::provider::Address;
use iacup_shims::text::{Limit, Location, Style, TextFile};
use iacup_shims::tool::Tool;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};

use super::constraint::ProviderConstraint;

pub const FILE_NAME: &str = ".terraform.lock.hcl";

/// A provider's `hashes`. Kept as text, so that a scheme of some later Terraform's survives.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hashes(pub BTreeSet<String>);

impl Hashes {
    pub fn has_tree(&self, tree: TreeHash) -> bool {
        self.0.contains(&tree.to_string())
    }

    pub fn has_archive(&self, archive: Sha256) -> bool {
        self.0.contains(&format!("zh:{archive}"))
    }

    pub fn has_any_archive(&self) -> bool {
        self.0.iter().any(|hash| hash.starts_with("zh:"))
    }

    /// Whether Terraform would accept the package that has these hashes.
    pub fn accept(&self, archive: Sha256, tree: TreeHash) -> bool {
        self.0.is_empty() || self.has_tree(tree) || self.has_archive(archive)
    }

    /// Adds what Terraform records when it installs that package: its `h1:`, and a `zh:` for each signed checksum.
    pub fn add(&mut self, receipt: &Receipt) {
        self.0.insert(receipt.tree.to_string());
        self.0.extend(receipt.listed.iter().map(|hash| format!("zh:{hash}")));
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub version: Version,
    pub constraints: ProviderConstraint,
    pub hashes: Hashes,
}

#[derive(Debug, Clone)]
pub struct LockFile {
    pub entries: BTreeMap<Address, Entry>,
    pub locations: BTreeMap<Address, Location>,
    /// The comments at the top.
    header: String,
    style: Style,
}

impl LockFile {
    pub fn empty(engine: &Tool) -> Self {
        let header = format!(
            "# This file is maintained automatically by \"{engine} init\".\n# Manual edits may be lost in future updates.\n"
        );
        Self { entries: BTreeMap::new(), locations: BTreeMap::new(), header, style: Style::default() }
    }

    pub fn read(dir: &Path) -> Result<Option<Self>> {
        TextFile::read_if_present(&dir.join(FILE_NAME), Limit::LOCK)?.map(Self::parse).transpose()
    }

    pub fn parse(file: TextFile) -> Result<Self> {
        let header =
            file.text.lines().take_while(|line| line.starts_with('#')).map(|line| format!("{line}\n")).collect();
        let mut lock = Self { entries: BTreeMap::new(), locations: BTreeMap::new(), header, style: file.style };
        let source = Source(file);
        for item in source.all_items()? {
            let blame = |error: Error| error.within(source.location(&item));
            let Some(block) = item.members().next().filter(|_| item.key == "provider") else {
                // Writing the file back would lose it.
                return Err(blame(
                    Error::new(format!("iacup does not know `{}` in this file", item.key))
                        .help("update iacup; nothing was changed"),
                ));
            };
            let address: Address = block.key.parse().map_err(blame)?;
            if lock.entries.insert(address.clone(), entry(block).map_err(blame)?).is_some() {
                return Err(blame(Error::new(format!("{address} is locked twice")).help("remove one of the blocks")));
            }
            lock.locations.insert(address, source.location(block));
        }
        Ok(lock)
    }

    pub fn render(&self) -> Vec<u8> {
        let mut text = self.header.clone();
        for (address, Entry { version, constraints, hashes }) in &self.entries {
            text += &format!("{}provider \"{address}\" {{\n", if text.is_empty() { "" } else { "\n" });
            text += &match constraints.is_empty() {
                true => format!("  version = \"{version}\"\n"),
                false => format!("  version     = \"{version}\"\n  constraints = \"{constraints}\"\n"),
            };
            if !hashes.0.is_empty() {
                text += &format!(
                    "  hashes = [\n{}  ]\n",
                    hashes.0.iter().map(|hash| format!("    \"{hash}\",\n")).collect::<String>()
                );
            }
            text += "}\n";
        }
        self.style.encode(&text)
    }
}

/// A hash that can be written back between quotes as it is.
pub fn is_hash(text: &str) -> bool {
    text.contains(':') && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":+/=-_".contains(&byte))
}

fn entry(block: &Node) -> Result<Entry> {
    let invalid = |problem: String| Error::new(problem).help("restore the file from version control");
    if let Some(unknown) =
        block.members().find(|node| !["version", "constraints", "hashes"].contains(&node.key.as_str()))
    {
        return Err(Error::new(format!("iacup does not know `{}` in this file", unknown.key))
            .help("update iacup; nothing was changed"));
    }
    let text = |key: &str| {
        block.get(key).map(|node| node.text().ok_or_else(|| invalid(format!("`{key}` is not text")))).transpose()
    };
    let hash = |value: &Value| match value {
        Value::Text(hash) if is_hash(hash) => Ok(hash.clone()),
        _ => Err(invalid("one of `hashes` is not a hash".to_owned())),
    };
    let hashes = match block.get("hashes").map(|node| &node.value) {
        None => BTreeSet::new(),
        Some(Value::List(values)) if !values.is_empty() => values.iter().map(hash).collect::<Result<_>>()?,
        Some(_) => return Err(invalid("`hashes` is not a list of hashes".to_owned())),
    };
    Ok(Entry {
        version: text("version")?.ok_or_else(|| invalid("`version` is missing".to_owned()))?.parse()?,
        constraints: text("constraints")?.map(str::parse).transpose()?.unwrap_or_default(),
        hashes: Hashes(hashes),
    })
}
