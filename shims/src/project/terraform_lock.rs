//! `.terraform.lock.hcl`, read with the HCL parser and written as Terraform writes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::base::hcl::{HclFile, Node, Value};
use crate::base::{Error, Files, Limit, Location, Original, Result, SaveFormat, TextFile};
use crate::model::{Hashes, ProviderAddress, ProviderConstraint, Tool, Version};

pub const TERRAFORM_LOCK: &str = ".terraform.lock.hcl";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TerraformLockEntry {
    pub version: Version,
    pub constraints: ProviderConstraint,
    pub hashes: Hashes,
}

#[derive(Debug, Clone)]
pub struct TerraformLock {
    pub entries: BTreeMap<ProviderAddress, TerraformLockEntry>,
    pub locations: BTreeMap<ProviderAddress, Location>,
    /// The `constraints` that are not in normal form, as they are written. Terraform refuses such a file.
    pub misspelt: BTreeMap<ProviderAddress, String>,
    /// The file as `read` found it on disk, without any unsaved edit.
    pub original: Original,
    /// The comments at the top.
    header: String,
    style: SaveFormat,
}

impl TerraformLock {
    pub fn empty(engine: &Tool) -> Self {
        let header = format!(
            "# This file is maintained automatically by \"{engine} init\".\n# Manual edits may be lost in future updates.\n"
        );
        Self {
            entries: BTreeMap::new(),
            locations: BTreeMap::new(),
            misspelt: BTreeMap::new(),
            original: Original::default(),
            header,
            style: SaveFormat::default(),
        }
    }

    pub fn read(files: &Files, dir: &Path) -> Result<Option<Self>> {
        let path = dir.join(TERRAFORM_LOCK);
        let original = Original::read(&path, Limit::LOCK)?;
        let file = if files.is_edited(&path) {
            files.read_text_if_present(&path, Limit::LOCK)?
        } else {
            original.decode(&path)?
        };

        let Some(file) = file else {
            return Ok(None);
        };
        Ok(Some(Self {
            original,
            ..Self::parse(file)?
        }))
    }

    pub fn parse(file: TextFile) -> Result<Self> {
        let header = file
            .text
            .lines()
            .take_while(|line| line.starts_with('#'))
            .map(|line| format!("{line}\n"))
            .collect();
        let mut lock = Self {
            entries: BTreeMap::new(),
            locations: BTreeMap::new(),
            misspelt: BTreeMap::new(),
            original: Original::default(),
            header,
            style: file.style,
        };
        let source = HclFile::new(file);
        for item in source.all_items()? {
            let located = |error: Error| error.at(source.location(&item));
            let Some(block) = item.members().next().filter(|_| item.key == "provider") else {
                // Writing the file back would lose it.
                return Err(located(
                    Error::new(format!("iacup does not know `{}` in this file", item.key))
                        .help("update iacup; nothing was changed"),
                ));
            };
            let address: ProviderAddress = block.key.parse().map_err(located)?;
            if lock
                .entries
                .insert(address.clone(), entry(block).map_err(located)?)
                .is_some()
            {
                return Err(located(
                    Error::new(format!("{address} is locked twice"))
                        .help("remove one of the blocks"),
                ));
            }
            let written = block.get("constraints").and_then(Node::text);
            if let Some(written) =
                written.filter(|written| *written != lock.entries[&address].constraints.to_string())
            {
                lock.misspelt.insert(address.clone(), written.to_owned());
            }
            lock.locations.insert(address, source.location(block));
        }
        Ok(lock)
    }

    pub fn render(&self) -> Vec<u8> {
        let mut text = self.header.clone();
        for (
            address,
            TerraformLockEntry {
                version,
                constraints,
                hashes,
            },
        ) in &self.entries
        {
            text += &format!(
                "{}provider \"{address}\" {{\n",
                if text.is_empty() { "" } else { "\n" }
            );
            text += &match constraints.is_empty() {
                true => format!("  version = \"{version}\"\n"),
                false => {
                    format!("  version     = \"{version}\"\n  constraints = \"{constraints}\"\n")
                }
            };
            if !hashes.0.is_empty() {
                text += &format!(
                    "  hashes = [\n{}  ]\n",
                    hashes
                        .0
                        .iter()
                        .map(|hash| format!("    \"{hash}\",\n"))
                        .collect::<String>()
                );
            }
            text += "}\n";
        }
        self.style.encode(&text)
    }
}

/// A hash that can be written back between quotes as it is.
fn is_hash(text: &str) -> bool {
    text.contains(':')
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b":+/=-_".contains(&byte))
}

fn entry(block: &Node) -> Result<TerraformLockEntry> {
    let invalid =
        |problem: String| Error::new(problem).help("restore the file from version control");
    if let Some(unknown) = block
        .members()
        .find(|node| !["version", "constraints", "hashes"].contains(&node.key.as_str()))
    {
        return Err(Error::new(format!(
            "iacup does not know `{}` in this file",
            unknown.key
        ))
        .help("update iacup; nothing was changed"));
    }
    let text = |key: &str| {
        block
            .get(key)
            .map(|node| {
                node.text()
                    .ok_or_else(|| invalid(format!("`{key}` is not text")))
            })
            .transpose()
    };
    let hash = |value: &Value| match value {
        Value::Text(hash) if is_hash(hash) => Ok(hash.clone()),
        _ => Err(invalid("one of `hashes` is not a hash".to_owned())),
    };
    let hashes = match block.get("hashes").map(|node| &node.value) {
        None => BTreeSet::new(),
        Some(Value::List(values)) if !values.is_empty() => {
            values.iter().map(hash).collect::<Result<_>>()?
        }
        Some(_) => return Err(invalid("`hashes` is not a list of hashes".to_owned())),
    };
    Ok(TerraformLockEntry {
        version: text("version")?
            .ok_or_else(|| invalid("`version` is missing".to_owned()))?
            .parse()?,
        constraints: text("constraints")?
            .map(str::parse)
            .transpose()?
            .unwrap_or_default(),
        hashes: Hashes(hashes),
    })
}
