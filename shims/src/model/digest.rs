//! Hash values. The shim only compares them; `trust` computes them.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::Receipt;
use crate::base::{Error, Result};

/// Terraform's prefix for the hash of a package's archive.
const ARCHIVE_SCHEME: &str = "zh:";
/// Terraform's prefix for the hash of a package's unpacked files.
const TREE_SCHEME: &str = "h1:";

/// A SHA-256 hash, written as 64 hexadecimal digits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sha256(pub [u8; 32]);

impl FromStr for Sha256 {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut bytes = [0; 32];
        if hex::decode_to_slice(text, &mut bytes).is_err() {
            let message = format!("`{text}` is not a SHA-256 hash");
            return Err(Error::new(message).help("write 64 hexadecimal digits"));
        }
        Ok(Self(bytes))
    }
}

impl<'de> serde::Deserialize<'de> for Sha256 {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Self::from_str(&text).map_err(|error| serde::de::Error::custom(error.message()))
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

    fn from_str(text: &str) -> Result<Self> {
        if let Some(encoded) = text.strip_prefix(TREE_SCHEME)
            && let Ok(decoded) = BASE64_STANDARD.decode(encoded)
            && let Ok(bytes) = decoded.try_into()
        {
            return Ok(Self(Sha256(bytes)));
        }
        Err(Error::new(format!("`{text}` is not an h1: hash")))
    }
}

impl fmt::Display for TreeHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(Sha256(bytes)) = self;
        write!(f, "{TREE_SCHEME}{}", BASE64_STANDARD.encode(bytes))
    }
}

/// A provider's hashes as `.terraform.lock.hcl` spells them: `zh:` of an archive, `h1:` of its
/// files. They are kept as text, so that a scheme added by a later Terraform is not lost.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hashes(pub BTreeSet<String>);

impl Hashes {
    pub fn of_archives(archives: impl IntoIterator<Item = Sha256>) -> Self {
        Self(archives.into_iter().map(spell_archive_hash).collect())
    }

    pub fn has_tree(&self, tree: TreeHash) -> bool {
        self.0.contains(&tree.to_string())
    }

    pub fn has_archive(&self, archive: Sha256) -> bool {
        self.0.contains(&spell_archive_hash(archive))
    }

    pub fn has_any_archive(&self) -> bool {
        self.0.iter().any(|hash| hash.starts_with(ARCHIVE_SCHEME))
    }

    /// Counts the `h1:` hashes. A lock file has one for each platform that it was completed for,
    /// and does not say which.
    pub fn count_trees(&self) -> usize {
        let trees = self.0.iter().filter(|hash| hash.starts_with(TREE_SCHEME));
        trees.count()
    }

    pub fn first_archive(&self) -> Option<Sha256> {
        self.0
            .iter()
            .filter_map(|hash| hash.strip_prefix(ARCHIVE_SCHEME))
            .find_map(|digits| digits.parse().ok())
    }

    /// Whether Terraform would accept a package whose hashes are `archive` and `tree`.
    pub fn accept(&self, archive: Sha256, tree: TreeHash) -> bool {
        self.0.is_empty() || self.has_tree(tree) || self.has_archive(archive)
    }

    /// Adds what Terraform records when it installs the package of `receipt`: its `h1:`, and a
    /// `zh:` for each signed checksum.
    pub fn add(&mut self, receipt: &Receipt) {
        self.0.insert(receipt.tree.to_string());
        for &archive in &receipt.listed {
            self.0.insert(spell_archive_hash(archive));
        }
    }
}

fn spell_archive_hash(archive: Sha256) -> String {
    format!("{ARCHIVE_SCHEME}{archive}")
}
