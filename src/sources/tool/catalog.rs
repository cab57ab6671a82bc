//! Tools as data: where each one's releases are, and who signs them.

use std::collections::BTreeMap;
use std::path::Path;

use iacup_shims::base::toml::Document;
use iacup_shims::base::{Result, TextFile, unknown};
use iacup_shims::model::Tool;
use iacup_shims::settings::Config;
use url::Url;

use super::definition::Definition;
use crate::trust::Fingerprint;

pub struct Catalog(BTreeMap<Tool, Definition>);

impl Catalog {
    /// The built-in tools and the user's own, which replace a companion of the same name.
    pub fn load(config: &Config) -> Result<Self> {
        let built_in = TextFile::decode(
            Path::new("built_in.toml"),
            include_bytes!("built_in.toml").to_vec(),
        )?;
        let built_in = Document::parse(&built_in)?;
        let nodes = built_in
            .root()
            .section("tool")?
            .into_iter()
            .chain(config.section("tool")?);
        nodes
            .map(|node| Ok((node.parsed_key()?, Definition::read(node)?)))
            .collect::<Result<_>>()
            .map(Self)
    }

    /// Where any tool's definition says that this key is published.
    pub fn key_url(&self, fingerprint: &Fingerprint) -> Option<&Url> {
        self.0
            .values()
            .filter(|tool| tool.fingerprint.as_ref() == Some(fingerprint))
            .find_map(|tool| tool.key_url.as_ref())
    }

    pub fn get(&self, tool: &Tool) -> Result<&Definition> {
        self.0.get(tool).ok_or_else(|| {
            unknown(
                "tool",
                tool.name(),
                &self.0.keys().map(Tool::name).collect::<Vec<_>>(),
            )
        })
    }
}
