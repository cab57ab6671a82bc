//! The record of where an installed package came from and how it was checked.

use std::path::Path;

use super::{Platform, Provenance, Sha256, Timestamp, TreeHash};
use crate::base::toml::Document;
use crate::base::{Limit, Result, TextFile};

#[derive(Debug, Clone)]
pub struct Receipt {
    /// The archive's URL or path, without credentials.
    pub source: String,
    pub sha256: Sha256,
    pub tree: TreeHash,
    /// How the archive was verified. A receipt has a signing time only for Sigstore. That and
    /// `signed_with` are keys of their own, which an older iacup passes over.
    pub provenance: Provenance,
    /// The best date that was known of the release. The shim holds a floating pin to the minimum
    /// age by it.
    pub released_at: Option<Timestamp>,
    /// The platforms of the release, which tell offline whether emulation is needed.
    pub published: Vec<Platform>,
    /// For a provider, every hash in its release's checksum list, which Terraform locks as `zh:`.
    pub listed: Vec<Sha256>,
    /// For a provider, whether Terraform from 0.13 on would refuse to install it from its registry.
    pub is_incompatible: bool,
}

impl Receipt {
    pub const FORMAT: u32 = 1;

    pub fn read(path: &Path) -> Result<Self> {
        let file = TextFile::read(path, Limit::PIN)?;
        Self::parse(&file)
            .map_err(|error| error.help("`iacup install --force` writes a damaged receipt anew"))
    }

    fn parse(file: &TextFile) -> Result<Self> {
        let document = Document::parse(file)?;
        let root = document.root();
        root.check_format(Self::FORMAT)?;
        Ok(Self {
            source: root.optional_text("source")?.unwrap_or_default().to_owned(),
            sha256: root.required("sha256")?,
            tree: root.required("tree")?,
            provenance: Provenance::parse(root)?,
            released_at: root.optional("released_at")?,
            published: root.list("published")?.unwrap_or_default(),
            listed: root.list("listed")?.unwrap_or_default(),
            is_incompatible: root.optional_flag("incompatible")?.unwrap_or(false),
        })
    }
}
