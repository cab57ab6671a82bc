//! Hash values. The shim only compares them; `trust` computes them.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Receipt;
use crate::base::{Error, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sha256(pub [u8; 32]);

impl FromStr for Sha256 {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| {
            Error::new(format!("`{text}` is not a SHA-256 hash"))
                .help("write 64 hexadecimal digits")
        })?;
        Ok(Self(bytes))
    }
}

impl<'de> serde::Deserialize<'de> for Sha256 {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(|error: Error| serde::de::Error::custom(error.message()))
    }
}

impl fmt::Display for Sha256 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// The hash of an unpacked package's names and contents, which Terraform writes as `h1:`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TreeHash(pub Sha256);

impl FromStr for TreeHash {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bytes = text
            .strip_prefix("h1:")
            .and_then(|encoded| BASE64_STANDARD.decode(encoded).ok()?.try_into().ok());
        bytes
            .map(|bytes| Self(Sha256(bytes)))
            .ok_or_else(|| Error::new(format!("`{text}` is not an h1: hash")))
    }
}

impl fmt::Display for TreeHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "h1:{}", BASE64_STANDARD.encode(self.0.0))
    }
}

/// Hashes as `.terraform.lock.hcl` spells them: `zh:` of an archive, `h1:` of its files. They are kept as text, so that
/// a scheme added by a later Terraform is not lost.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hashes(pub BTreeSet<String>);

impl Hashes {
    pub fn of_archives(archives: impl IntoIterator<Item = Sha256>) -> Self {
        Self(
            archives
                .into_iter()
                .map(|hash| format!("zh:{hash}"))
                .collect(),
        )
    }

    pub fn has_tree(&self, tree: TreeHash) -> bool {
        self.0.contains(&tree.to_string())
    }

    pub fn has_archive(&self, archive: Sha256) -> bool {
        self.0.contains(&format!("zh:{archive}"))
    }

    pub fn has_any_archive(&self) -> bool {
        self.0.iter().any(|hash| hash.starts_with("zh:"))
    }

    /// A lock file has one `h1:` for each platform that it was completed for, and does not say which.
    pub fn count_trees(&self) -> usize {
        self.0.iter().filter(|hash| hash.starts_with("h1:")).count()
    }

    pub fn first_archive(&self) -> Option<Sha256> {
        self.0
            .iter()
            .find_map(|hash| hash.strip_prefix("zh:")?.parse().ok())
    }

    /// Whether Terraform would accept the package that has these hashes.
    pub fn accept(&self, archive: Sha256, tree: TreeHash) -> bool {
        self.0.is_empty() || self.has_tree(tree) || self.has_archive(archive)
    }

    /// Adds what Terraform records when it installs that package: its `h1:`, and a `zh:` for each signed checksum.
    pub fn add(&mut self, receipt: &Receipt) {
        self.0.insert(receipt.tree.to_string());
        self.0
            .extend(Self::of_archives(receipt.listed.iter().copied()).0);
    }
}
