//! `iacup.toml`.

use std::collections::{BTreeMap, BTreeSet};

use super::Entry;
use crate::config::Config;
use crate::platform::Platform;
use crate::provider::Source;
use crate::text::toml::{Document, Node};
use crate::text::{Location, TextFile, closest, unknown};
use crate::tool::Tool;
use crate::{Error, Result};

pub const FILE_NAME: &str = "iacup.toml";

#[derive(Debug, Clone)]
pub struct ProviderPin {
    pub source: Source,
    /// In the providers' dialect, which the manager reads.
    pub request: String,
    pub location: Location,
}

#[derive(Debug)]
pub struct Manifest {
    pub platforms: Option<Vec<Platform>>,
    /// One tool's unreadable pin does not stop another tool, nor the `iacup pin` that mends it.
    pub tools: BTreeMap<Tool, Result<Entry>>,
    /// Tools that this user has not defined, though a teammate may have.
    pub undefined: Vec<Error>,
    pub providers: Vec<ProviderPin>,
}

impl Manifest {
    pub fn parse(file: &TextFile, config: &Config) -> Result<Self> {
        let document = Document::parse(file)?;
        let root = document.root();
        root.check_required_iacup()?;
        if let Some(stray) = root.entries()?.find(|node| config.find_tool(node.key).is_some()) {
            let error = Error::new(format!("`{}` is outside the [tools] table", stray.key));
            return Err(stray.blame(error.help("put the line `[tools]` above it")));
        }
        root.allow_only(&["requires_iacup", "platforms", "tools", "providers"])?;

        let platforms = root.list("platforms")?.filter(|platforms| !platforms.is_empty());
        let mut manifest = Self { platforms, tools: BTreeMap::new(), undefined: Vec::new(), providers: Vec::new() };
        for node in root.section("tools")? {
            manifest.add_tool(node, config)?;
        }
        let mut sources = BTreeSet::new();
        for node in root.section("providers")? {
            let source: Source = node.parsed_key()?;
            if !sources.insert(source.clone()) {
                return Err(pinned_twice(node, &source.to_string()));
            }
            manifest.providers.push(ProviderPin {
                source,
                request: node.text()?.to_owned(),
                location: node.location(),
            });
        }
        Ok(manifest)
    }

    fn add_tool(&mut self, node: Node<'_>, config: &Config) -> Result<()> {
        const MEANT: [&str; 6] = ["terraform", "tofu", "opentofu", "terragrunt", "kustomize", "platforms"];
        match config.tool(node.key) {
            Ok(tool) if self.tools.contains_key(&tool) => return Err(pinned_twice(node, tool.name())),
            Ok(tool) => drop(self.tools.insert(tool, Entry::read(node))),
            Err(_) if matches!(node.key, "platforms" | "requires_iacup") => {
                let error = Error::new(format!("`{}` is inside the [tools] table", node.key));
                return Err(node.blame(error.help("move it to the top of the file")));
            }
            // Passing over a misspelt name would run some other version.
            Err(_) if closest(node.key, &MEANT).is_some() => return Err(node.blame(unknown("tool", node.key, &MEANT))),
            Err(error) => self.undefined.push(node.blame(error)),
        }
        Ok(())
    }
}

fn pinned_twice(node: Node<'_>, name: &str) -> Error {
    node.blame(Error::new(format!("{name} is pinned twice, under two spellings")).help("remove one of them"))
}
