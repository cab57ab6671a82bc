//! Tools as data: where each one's releases are, and who signs them.

mod definition;

use std::collections::BTreeMap;
use std::path::Path;

pub use definition::{Definition, Era};
use iacup_shims::Result;
use iacup_shims::config::Config;
use iacup_shims::text::toml::Document;
use iacup_shims::text::{TextFile, unknown};
use iacup_shims::tool::Tool;

/// Both editions of HashiCorp's key: the one of 2021, and its extension of 2026.
pub const EMBEDDED_KEYS: &[u8] = include_bytes!("hashicorp.asc");

pub struct Catalog(BTreeMap<Tool, Definition>);

impl Catalog {
    /// The built-in tools and the user's own.
    pub fn load(config: &Config) -> Result<Self> {
        let built_in = TextFile::decode(Path::new("built_in.toml"), include_bytes!("built_in.toml").to_vec())?;
        let mut definitions = BTreeMap::new();
        for file in std::iter::once(&built_in).chain(&config.files) {
            for node in Document::parse(file)?.root().section("tool")? {
                definitions.insert(node.parsed_key()?, Definition::read(node)?);
            }
        }
        Ok(Self(definitions))
    }

    pub fn get(&self, tool: &Tool) -> Result<&Definition> {
        self.0.get(tool).ok_or_else(|| unknown("tool", tool.name(), &self.0.keys().map(Tool::name).collect::<Vec<_>>()))
    }
}
