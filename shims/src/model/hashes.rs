//! The set of hashes that Terraform locks for a provider.

use std::collections::BTreeSet;

use super::digest::{Sha256, TREE_SCHEME, TreeHash};
use super::receipt::Receipt;

/// Terraform's prefix for the hash of a package's archive.
const ARCHIVE_SCHEME: &str = "zh:";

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
