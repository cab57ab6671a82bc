//! The record of where an installed package came from and how it was checked.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use super::{Platform, Sha256, Timestamp, TreeHash};
use crate::base::toml::Document;
use crate::base::{Error, Limit, Result, TextFile, unknown};

/// How a package's hash was verified, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Assurance {
    /// An unsigned checksum from the same source as the archive.
    Checksum,
    /// A signature by a key that the provider's registry supplied.
    RegistryKey,
    /// A trusted signature on a list that does not name the version.
    SignedWithoutVersion,
    /// A hash from a lock file or `--sha256`, where the source has none.
    GivenHash,
    /// The mirror's manifest, signed with `mirror_key`.
    MirrorKey,
    /// A signature by the vendor's key or one in `[trust]`.
    Signed,
}

impl Assurance {
    const ALL: [Self; 6] = [
        Self::Checksum,
        Self::RegistryKey,
        Self::SignedWithoutVersion,
        Self::GivenHash,
        Self::MirrorKey,
        Self::Signed,
    ];

    /// Whether it would hold even if the server that the package came from were hostile.
    pub fn is_independent_of_source(self) -> bool {
        self >= Self::GivenHash
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Checksum => "checksum-only",
            Self::RegistryKey => "registry-key",
            Self::SignedWithoutVersion => "signed-without-version",
            Self::GivenHash => "given-hash",
            Self::MirrorKey => "mirror-key",
            Self::Signed => "signed",
        }
    }
}

impl fmt::Display for Assurance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Assurance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL
            .into_iter()
            .find(|assurance| assurance.name() == text);
        found.ok_or_else(|| unknown("kind of verification", text, &Self::ALL.map(Self::name)))
    }
}

/// How a Sigstore signature was published.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SigstoreForm {
    /// A signature and a certificate. They show who was given the key, and when, but not when it was used.
    Pair,
    /// It also shows that the signature was logged while the certificate was valid.
    Bundle,
}

impl SigstoreForm {
    const ALL: [Self; 2] = [Self::Pair, Self::Bundle];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pair => "cosign-pair",
            Self::Bundle => "sigstore-bundle",
        }
    }

    /// What it proves about `time`, in words.
    pub fn describe(self, time: &str) -> String {
        match self {
            Self::Pair => format!(
                "a cosign pair with a certificate of {time}, which proves less than a bundle"
            ),
            Self::Bundle => format!("a Sigstore bundle logged at {time}"),
        }
    }
}

impl fmt::Display for SigstoreForm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for SigstoreForm {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|form| form.name() == text);
        found.ok_or_else(|| unknown("kind of signature", text, &Self::ALL.map(Self::name)))
    }
}

#[derive(Debug, Clone)]
pub struct Receipt {
    /// The archive's URL or path, without credentials.
    pub source: String,
    pub sha256: Sha256,
    pub tree: TreeHash,
    pub assurance: Assurance,
    /// The fingerprint of the key that signed the checksum list, or the signer's Sigstore identity.
    pub signer: Option<String>,
    /// These two are only for Sigstore. They are keys of their own, which an older iacup passes over.
    pub signed_with: Option<SigstoreForm>,
    pub signed_at: Option<String>,
    /// The best date that was known of the release. The shim holds a floating pin to the minimum age by it.
    pub released_at: Option<Timestamp>,
    /// The platforms of the release, which tell offline whether emulation is needed.
    pub published: Vec<Platform>,
    /// For a provider, every hash in its release's checksum list, which Terraform locks as `zh:`.
    pub listed: Vec<Sha256>,
    /// For a provider, that Terraform from 0.13 on would not install it from its registry.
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
            assurance: root.required("verified")?,
            signer: root.optional_text("signer")?.map(str::to_owned),
            signed_with: root.optional("signed_with")?,
            signed_at: root.optional_text("signed_at")?.map(str::to_owned),
            released_at: root.optional("released_at")?,
            published: root.list("published")?.unwrap_or_default(),
            listed: root.list("listed")?.unwrap_or_default(),
            is_incompatible: root.optional_flag("incompatible")?.unwrap_or(false),
        })
    }
}
