//! The names and hashes of remote modules. A module has no platform, and its version may be a branch or a commit.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Constraint, Sha256, Version};
use crate::base::{Error, Result};

/// A remote module as it is asked for, which is what `iacup.lock` has one entry for. Both parts are part of that format.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModuleKey {
    /// `HOST/PATH`, the same for every spelling and subdirectory of its source, and without any login.
    pub address: String,
    /// A registry's version constraint or `latest`, a Git repository's `ref=NAME`, or a word for an archive.
    pub request: String,
}

/// The hash of a module's file names, kinds and contents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleHash(pub Sha256);

/// The full id of a Git commit.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Commit(String);

/// One content of a module, which the home and a mirror hold once.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ModuleRelease {
    pub address: String,
    /// A registry's version, a Git ref, or `archive`.
    pub version: String,
    pub hash: ModuleHash,
}

/// `module:SOURCE[@VERSION]` on the command line.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleSpec {
    pub source: String,
    pub version: Option<String>,
}

/// What comes before a module's address in a SPEC, and in reports.
pub const MODULE_PREFIX: &str = "module:";

impl ModuleSpec {
    pub(super) fn parse(text: &str) -> Result<Self> {
        // An `@` before the path ends a user's name.
        let host = text.find("://").map_or(0, |at| at + "://".len());
        let path = text[host..]
            .find(['/', ':'])
            .map_or(text.len(), |at| host + at);
        let path = if host > 0 {
            text[host..].find('/').map_or(text.len(), |at| host + at)
        } else {
            path
        };
        let (source, version) = match text[path..].find('@') {
            Some(at) => (&text[..path + at], Some(text[path + at + 1..].to_owned())),
            None => (text, None),
        };
        if !source.contains(['/', ':']) || version.as_deref() == Some("") {
            return Err(Error::new("this is not a module's source and version").help(
                "write it like module:terraform-aws-modules/vpc/aws@6.6.0 or module:github.com/acme/net@v2.1.0",
            ));
        }
        Ok(Self {
            source: source.to_owned(),
            version,
        })
    }

    /// Whether its version is that one, or is a constraint that admits it.
    pub fn admits(&self, version: &str) -> bool {
        self.version.as_ref().is_none_or(|asked| {
            let parsed = asked
                .parse::<Constraint>()
                .ok()
                .zip(version.parse::<Version>().ok());
            asked == version || parsed.is_some_and(|(asked, version)| asked.admits(&version))
        })
    }
}

impl ModuleKey {
    /// The tag, branch or commit of a module in Git.
    pub fn reference(&self) -> Option<&str> {
        self.request.strip_prefix("ref=")?.split(' ').next()
    }
}

impl Commit {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

impl FromStr for Commit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_id =
            matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_id
            .then(|| Self(text.to_ascii_lowercase()))
            .ok_or_else(|| {
                Error::new(format!("`{text}` is not the id of a commit"))
                    .help("write all its hexadecimal digits")
            })
    }
}

impl FromStr for ModuleHash {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let hash = text
            .strip_prefix("m1:")
            .and_then(|digits| digits.parse().ok());
        hash.map(Self).ok_or_else(|| {
            Error::new(format!("`{text}` is not an m1: hash")).help("restore the file")
        })
    }
}

impl<'de> Deserialize<'de> for ModuleHash {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(|error: Error| serde::de::Error::custom(error.message()))
    }
}

impl fmt::Display for ModuleHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "m1:{}", self.0)
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for ModuleKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{MODULE_PREFIX}{} {}", self.address, self.request)
    }
}

impl fmt::Display for ModuleRelease {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{MODULE_PREFIX}{} {}", self.address, self.version)
    }
}
