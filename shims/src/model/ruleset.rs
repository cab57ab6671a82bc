//! The address of one of tflint's rulesets.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::Os;
use crate::base::{Error, Result};

/// A `plugin` block's `source`, then its label: `github.com/terraform-linters/tflint-ruleset-aws/aws`. The label is part
/// of the names of the release's files.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RulesetAddress {
    source: String,
    plugin: String,
}

impl RulesetAddress {
    /// Every ruleset's executable begins so.
    pub const PREFIX: &str = "tflint-ruleset-";

    /// Each part becomes a folder's name and a part of a URL.
    pub fn new(source: &str, plugin: &str) -> Result<Self> {
        let is_plain = |part: &&str| {
            let allowed =
                |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.');
            (1..=100).contains(&part.len())
                && part.bytes().all(allowed)
                && part.trim_matches('.') == *part
        };
        let parts = Vec::from_iter(source.split('/').chain([plugin]));
        if parts.len() == 4
            && parts.iter().all(is_plain)
            && parts[0].contains('.')
            && !parts[0].contains('_')
        {
            return Ok(Self {
                source: source.to_owned(),
                plugin: plugin.to_owned(),
            });
        }
        Err(Error::new(format!("`{source}` and `{plugin}` are not the source and the name of a ruleset"))
            .help("write the source as HOST/OWNER/REPOSITORY, with letters, digits, `-`, `_` and `.` in each part"))
    }

    pub fn source(&self) -> &str {
        &self.source
    }

    pub fn plugin(&self) -> &str {
        &self.plugin
    }

    pub fn folder(&self) -> PathBuf {
        self.source.split('/').chain([self.plugin()]).collect()
    }

    pub fn executable_name(&self, os: Os) -> String {
        format!("{}{}{}", Self::PREFIX, self.plugin, os.executable_suffix())
    }
}

impl FromStr for RulesetAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (source, plugin) = text.rsplit_once('/').unwrap_or((text, ""));
        Self::new(source, plugin)
    }
}

impl fmt::Display for RulesetAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.source, self.plugin)
    }
}
