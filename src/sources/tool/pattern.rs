//! A file's name or address, with placeholders for the version and the platform.

use std::collections::BTreeMap;

use iacup_shims::base::Result;
use iacup_shims::base::toml::Node;
use iacup_shims::model::{Platform, Version};

use super::values::text_with_placeholders;

#[derive(Debug, Clone)]
pub struct Pattern(pub String);

impl Pattern {
    pub fn read(node: Node<'_>) -> Result<Self> {
        text_with_placeholders(node, &["{version}", "{os}", "{arch}", "{exe}"]).map(Self)
    }

    pub fn fill(&self, version: &Version, platform: Platform, spellings: &Spellings) -> String {
        self.0
            .replace("{version}", &version.to_string())
            .replace("{os}", spellings.of(platform.os.name()))
            .replace("{arch}", spellings.of(platform.arch.name()))
            .replace("{exe}", platform.os.executable_suffix())
    }
}

/// A vendor's own words for systems and CPUs, by Go's words for them.
#[derive(Debug)]
pub struct Spellings(BTreeMap<String, String>);

impl Spellings {
    /// Reads the `names` of a release table.
    pub fn read(release: Node<'_>) -> Result<Self> {
        let mut words = BTreeMap::new();
        if let Some(names) = release.get("names") {
            names.allow_only(&["linux", "darwin", "windows", "amd64", "arm64", "386"])?;
            for node in names.entries()? {
                words.insert(node.key.to_owned(), node.text()?.to_owned());
            }
        }
        Ok(Self(words))
    }

    fn of<'a>(&'a self, go_name: &'a str) -> &'a str {
        self.0.get(go_name).map_or(go_name, String::as_str)
    }
}
