//! Who vouches for a package's hash, and how strongly.

use std::fmt;
use std::str::FromStr;

use super::Timestamp;
use crate::base::toml::Node;
use crate::base::{Error, Result, unknown};

/// How a release was verified. A source reports it, and a receipt and a full lock record it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Provenance {
    pub assurance: Assurance,
    /// An OpenPGP fingerprint, a minisign public key or a Sigstore identity.
    pub signer: Option<String>,
    /// The form of a Sigstore signature. Any other signature has none.
    pub signed_with: Option<SigstoreForm>,
    /// The signature's own time, by the signer's clock or by a Sigstore log's. It is the same for
    /// whoever locks the release.
    pub signed_at: Option<SigningTime>,
}

impl Provenance {
    /// The keys that hold a provenance, in a receipt and in a lock's entry alike.
    pub const KEYS: [&str; 4] = ["verified", "signer", "signed_with", "signed_at"];

    /// The provenance of a hash that comes with no signature of its publisher's.
    pub fn unsigned(assurance: Assurance) -> Self {
        Self {
            assurance,
            signer: None,
            signed_with: None,
            signed_at: None,
        }
    }

    /// The same signature, counting for as much as `assurance` says.
    pub fn with_assurance(self, assurance: Assurance) -> Self {
        Self { assurance, ..self }
    }

    /// When the signature was made, if it says so and that can be read.
    pub fn signing_time(&self) -> Option<Timestamp> {
        match self.signed_at.as_ref()? {
            SigningTime::At(time) => Some(*time),
            SigningTime::AsWritten(text) => text.parse().ok(),
        }
    }

    /// The form and the time of a Sigstore signature, in words. Any other signature has none.
    pub fn describe_sigstore(&self) -> Option<String> {
        Some(self.signed_with?.describe(self.signed_at.as_ref()?))
    }

    /// Reads the provenance in a table that must have one.
    pub fn parse(table: Node<'_>) -> Result<Self> {
        Ok(Self {
            assurance: table.required("verified")?,
            signer: table.optional_text("signer")?.map(str::to_owned),
            signed_with: table.optional("signed_with")?,
            signed_at: table.optional_text("signed_at")?.map(SigningTime::of_text),
        })
    }

    /// Reads the provenance in a lock's entry, which may have none.
    pub fn parse_optional(table: Node<'_>) -> Result<Option<Self>> {
        if table.get("verified").is_none() {
            return Ok(None);
        }
        Self::parse(table).map(Some)
    }
}

/// When a signature was made. What is read from a file is written back unchanged.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SigningTime {
    At(Timestamp),
    /// Text in a file that is not a time, or is one that iacup would spell differently.
    AsWritten(String),
}

impl SigningTime {
    fn of_text(text: &str) -> Self {
        match text.parse::<Timestamp>() {
            Ok(time) if time.to_string() == text => Self::At(time),
            _ => Self::AsWritten(text.to_owned()),
        }
    }
}

impl fmt::Display for SigningTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(time) => time.fmt(f),
            Self::AsWritten(text) => f.write_str(text),
        }
    }
}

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

    /// Whether the check would hold even if the server that the package came from were hostile.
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
        Self::ALL
            .into_iter()
            .find(|assurance| assurance.name() == text)
            .ok_or_else(|| unknown("kind of verification", text, &Self::ALL.map(Self::name)))
    }
}

/// How a Sigstore signature was published.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SigstoreForm {
    /// A signature and a certificate. They show who was given the key, and when, but not when the
    /// key was used.
    Pair,
    /// A bundle also shows that the signature was logged while the certificate was valid.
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

    /// What this form of signature proves about `time`, in words.
    fn describe(self, time: &SigningTime) -> String {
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
        Self::ALL
            .into_iter()
            .find(|form| form.name() == text)
            .ok_or_else(|| unknown("kind of signature", text, &Self::ALL.map(Self::name)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signing_time_is_written_back_as_it_was_read() {
        for text in [
            "2025-01-31T12:00:00Z",
            "2025-01-31T12:00:00.500Z",
            "2025-01-31T13:00:00+01:00",
            "last Tuesday",
            "",
        ] {
            assert_eq!(SigningTime::of_text(text).to_string(), text);
        }
    }
}
