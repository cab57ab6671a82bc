//! One interface to every kind of detached signature.

use std::fmt;

use iacup_shims::base::Result;
use iacup_shims::model::{Assurance, Provenance, SigningTime, SigstoreForm, Timestamp};

use super::{Fingerprint, Keyring, MinisignKey, Sigstore, hashing};

pub enum Verifier {
    OpenPgp(Keyring),
    Minisign(MinisignKey),
    Sigstore(Sigstore),
}

/// What a good signature shows.
#[derive(Debug, Clone)]
pub struct Proof {
    /// Who signed, and when. The assurance is `Signed`, which a source lowers if the key or the
    /// signed text proves less.
    pub provenance: Provenance,
    /// minisign's trusted comment, which the signature covers too.
    pub comment: Option<String>,
}

impl Proof {
    pub(super) fn new(
        signer: String,
        signed_with: Option<SigstoreForm>,
        signed_at: Option<Timestamp>,
    ) -> Self {
        let provenance = Provenance {
            assurance: Assurance::Signed,
            signer: Some(signer),
            signed_with,
            signed_at: signed_at.map(SigningTime::At),
        };
        Self {
            provenance,
            comment: None,
        }
    }
}

/// Why a signature is not good.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// No key in the ring has this id.
    UnknownKey(String),
    /// The key was not valid when it signed, as far as the ring's edition of it says.
    Expired(Fingerprint),
    /// No trusted root of Sigstore has the signature's certificate authority or its log.
    UnknownAuthority(String),
    /// The signature cannot be checked, for this reason.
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
        match self {
            Self::OpenPgp(keys) => keys.verify_with_time(data, signature).map(proof_of_openpgp),
            Self::Minisign(key) => {
                let comment = key.verify(data, signature).map_err(Refusal::Invalid)?;
                let mut proof = Proof::new(key.text.clone(), None, time_in_comment(&comment));
                proof.comment = Some(comment);
                Ok(proof)
            }
            Self::Sigstore(sigstore) => sigstore.verify(hashing::of_bytes(data), signature),
        }
    }
}

fn proof_of_openpgp((signer, seconds): (Fingerprint, Option<u64>)) -> Proof {
    let signed_at = seconds.map(Timestamp::from_seconds);
    Proof::new(signer.to_string(), None, signed_at)
}

/// minisign puts the time in the trusted comment, unless it is given another comment.
fn time_in_comment(comment: &str) -> Option<Timestamp> {
    comment
        .split_whitespace()
        .find_map(|word| word.strip_prefix("timestamp:")?.parse().ok())
        .map(Timestamp::from_seconds)
}
