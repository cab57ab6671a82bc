//! What a key says of itself in its own signatures: which of its parts may sign, until when, and
//! whether they are revoked. Anyone can attach a signature to a key, so each is verified before it
//! counts.

use std::cmp::Reverse;

use pgp::composed::{SignedPublicKey, SignedPublicSubKey};
use pgp::packet::{PublicKey, Signature, SignatureType, UserId};
use pgp::types::{ExpirationDuration, KeyDetails, KeyVersion, Tag};

/// A signature that claims to be by the primary key, and about that key.
struct SelfSignature<'a> {
    signature: &'a Signature,
    /// The user ID that it certifies. A direct signature has none.
    user_id: Option<&'a UserId>,
}

impl SelfSignature<'_> {
    fn is_valid(&self, primary: &PublicKey) -> bool {
        let outcome = match self.user_id {
            Some(id) => self
                .signature
                .verify_certification(primary, Tag::UserId, id),
            None => self.signature.verify_key(primary),
        };
        outcome.is_ok()
    }
}

/// Finds the valid self-signature that gives the primary key's flags and expiry.
pub fn newest_self_signature(key: &SignedPublicKey) -> Option<&Signature> {
    let mut candidates = self_signatures(key);
    candidates.retain(|candidate| candidate.signature.typ() != Some(SignatureType::CertRevocation));

    // Before version 6, a direct signature seldom carries the flags and expiry.
    let prefers_user_ids = key.version() != KeyVersion::V6;
    candidates.sort_by_key(|candidate| {
        let is_preferred = prefers_user_ids && candidate.user_id.is_some();
        Reverse((is_preferred, created_at(candidate.signature)))
    });

    let newest = candidates
        .into_iter()
        .find(|candidate| candidate.is_valid(&key.primary_key))?;
    Some(newest.signature)
}

fn self_signatures(key: &SignedPublicKey) -> Vec<SelfSignature<'_>> {
    let mut signatures = Vec::new();
    for user in &key.details.users {
        for signature in &user.signatures {
            signatures.push(SelfSignature {
                signature,
                user_id: Some(&user.id),
            });
        }
    }
    for signature in &key.details.direct_signatures {
        signatures.push(SelfSignature {
            signature,
            user_id: None,
        });
    }
    signatures
}

/// Finds the subkey's newest valid binding signature, if that one allows signing and has the
/// subkey's cross-signature.
pub fn signing_binding<'a>(
    primary: &PublicKey,
    subkey: &'a SignedPublicSubKey,
) -> Option<&'a Signature> {
    let mut bindings: Vec<_> = signatures_of_type(subkey, SignatureType::SubkeyBinding).collect();
    bindings.sort_by_key(|binding| Reverse(created_at(binding)));
    let binding = bindings
        .into_iter()
        .find(|binding| binding.verify_subkey_binding(primary, &subkey.key).is_ok())?;

    let cross_signature = binding.embedded_signature()?;
    let subkey_agrees = cross_signature
        .verify_primary_key_binding(&subkey.key, primary)
        .is_ok();
    if !subkey_agrees || !binding.key_flags().sign() {
        return None;
    }
    Some(binding)
}

pub fn is_key_revoked(key: &SignedPublicKey) -> bool {
    let mut revocations = key.details.revocation_signatures.iter();
    revocations.any(|revocation| revocation.verify_key(&key.primary_key).is_ok())
}

pub fn is_subkey_revoked(primary: &PublicKey, subkey: &SignedPublicSubKey) -> bool {
    let key = &subkey.key;
    let mut revocations = signatures_of_type(subkey, SignatureType::SubkeyRevocation);
    revocations.any(|revocation| revocation.verify_subkey_binding(primary, key).is_ok())
}

fn signatures_of_type(
    subkey: &SignedPublicSubKey,
    signature_type: SignatureType,
) -> impl Iterator<Item = &Signature> {
    subkey
        .signatures
        .iter()
        .filter(move |signature| signature.typ() == Some(signature_type))
}

/// Whether a key existed at `time`, and had not reached the expiry that `self_signature` gives it.
pub fn was_alive(key: &impl KeyDetails, self_signature: &Signature, time: u64) -> bool {
    let created = u64::from(key.created_at().as_secs());
    let lifetime = lifetime_in_seconds(self_signature.key_expiration_time());
    created <= time && lifetime.is_none_or(|lifetime| time < created + lifetime)
}

/// Gives the time at which a signature says that it was made, in seconds since 1970.
pub fn created_at(signature: &Signature) -> Option<u64> {
    signature.created().map(|time| time.as_secs().into())
}

/// Gives the lifetime of a key or a signature, or `None` for one that never expires.
pub fn lifetime_in_seconds(duration: Option<ExpirationDuration>) -> Option<u64> {
    duration?.as_secs().map(u64::from)
}
