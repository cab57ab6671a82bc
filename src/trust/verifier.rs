//! One interface to every kind of detached signature.

use std::fmt;

use iacup_shims::base::Result;

use super::{Fingerprint, Keyring, MinisignKey};

pub enum Verifier {
    OpenPgp(Keyring),
    Minisign(MinisignKey),
}

/// What a good signature shows.
#[derive(Debug, Clone)]
pub struct Proof {
    /// An OpenPGP fingerprint or a minisign public key. Receipts keep it as `signer`.
    pub identity: String,
    /// minisign's trusted comment, which the signature covers too.
    pub comment: Option<String>,
    /// In seconds since 1970, by the signer's own clock.
    pub signed_at: Option<u64>,
}

/// Why a signature is not good.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// No key in the ring has this id.
    UnknownKey(String),
    /// The key was not valid when it signed, as far as the ring's edition of it says.
    Expired(Fingerprint),
    /// It cannot be checked, for this reason.
    Unsupported(String),
    Invalid(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownKey(id) => write!(f, "it was made by key {id}, which is not trusted"),
            Self::Expired(key) => write!(f, "key {key} had expired, or did not yet exist, when it was made"),
            Self::Unsupported(cause) | Self::Invalid(cause) => f.write_str(cause),
        }
    }
}

impl Verifier {
    pub fn verify(&self, data: &[u8], signature: &[u8]) -> Result<Proof, Refusal> {
        Ok(match self {
            Self::OpenPgp(keys) => {
                let (signer, signed_at) = keys.verify_with_time(data, signature)?;
                Proof { identity: signer.to_string(), comment: None, signed_at }
            }
            Self::Minisign(key) => {
                let comment = key.verify(data, signature).map_err(Refusal::Invalid)?;
                let signed_at =
                    comment.split_whitespace().find_map(|word| word.strip_prefix("timestamp:")?.parse().ok());
                Proof { identity: key.text.clone(), comment: Some(comment), signed_at }
            }
        })
    }
}
