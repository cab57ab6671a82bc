//! One interface to every kind of detached signature.

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use iacup_shims::base::Result;
use iacup_shims::model::SigstoreForm;

use super::{Fingerprint, Keyring, MinisignKey, Sigstore, hashing};

pub enum Verifier {
    OpenPgp(Keyring),
    Minisign(MinisignKey),
    Sigstore(Sigstore),
}

/// What a good signature shows.
#[derive(Debug, Clone)]
pub struct Proof {
    /// An OpenPGP fingerprint, a minisign public key or a Sigstore identity. Receipts keep it as `signer`.
    pub identity: String,
    /// minisign's trusted comment, which the signature covers too.
    pub comment: Option<String>,
    /// In seconds since 1970, by the signer's own clock or by a Sigstore log's.
    pub signed_at: Option<u64>,
    pub signed_with: Option<SigstoreForm>,
}

/// A signature's time in RFC 3339. The formatter knows no year after 9999, and a signer's clock can say anything.
pub fn signing_time(seconds: u64) -> Option<String> {
    (seconds < 1 << 37).then(|| {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)).to_string()
    })
}

/// Why a signature is not good.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// No key in the ring has this id.
    UnknownKey(String),
    /// The key was not valid when it signed, as far as the ring's edition of it says.
    Expired(Fingerprint),
    /// No trusted root of Sigstore has its certificate authority or its log.
    UnknownAuthority(String),
    /// It cannot be checked, for this reason.
    Unsupported(String),
    Invalid(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey(id) => write!(f, "it was made by key {id}, which is not trusted"),
            Self::Expired(key) => write!(
                f,
                "key {key} had expired, or did not yet exist, when it was made"
            ),
            Self::UnknownAuthority(cause) | Self::Unsupported(cause) | Self::Invalid(cause) => {
                f.write_str(cause)
            }
        }
    }
}

impl Verifier {
    pub fn verify(&self, data: &[u8], signature: &[u8]) -> Result<Proof, Refusal> {
        Ok(match self {
            Self::OpenPgp(keys) => {
                let (signer, signed_at) = keys.verify_with_time(data, signature)?;
                Proof {
                    identity: signer.to_string(),
                    comment: None,
                    signed_at,
                    signed_with: None,
                }
            }
            Self::Minisign(key) => {
                let comment = key.verify(data, signature).map_err(Refusal::Invalid)?;
                let signed_at = comment
                    .split_whitespace()
                    .find_map(|word| word.strip_prefix("timestamp:")?.parse().ok());
                Proof {
                    identity: key.text.clone(),
                    comment: Some(comment),
                    signed_at,
                    signed_with: None,
                }
            }
            Self::Sigstore(sigstore) => sigstore.verify(hashing::of_bytes(data), signature)?,
        })
    }
}
