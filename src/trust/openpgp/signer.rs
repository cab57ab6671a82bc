//! The checks that a signature must pass once its key is found.

use pgp::composed::{SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::Signature;
use pgp::types::{EcdsaPublicParams, EddsaLegacyPublicParams, KeyDetails, PublicParams, Timestamp};

use super::fingerprint::Fingerprint;
use super::self_signatures::{
    created_at, is_key_revoked, is_subkey_revoked, lifetime_in_seconds, newest_self_signature,
    signing_binding, was_alive,
};
use crate::trust::Refusal;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Strictness {
    #[default]
    Strict,
    /// A signature may use SHA-1, and may date from outside the life of its key.
    Lenient,
}

/// The key that a signature names as its issuer.
pub struct Signer<'a> {
    /// The primary key's fingerprint, even if a subkey signed.
    pub fingerprint: Fingerprint,
    key: &'a SignedPublicKey,
    /// The subkey that signed, if the primary key did not.
    subkey: Option<&'a SignedPublicSubKey>,
}

/// The valid signatures by which a key lets its signing part sign. They also say for how long.
struct Permission<'a> {
    self_signature: &'a Signature,
    /// The signature that binds the signing subkey to the primary key, if a subkey signed.
    binding: Option<&'a Signature>,
}

impl<'a> Signer<'a> {
    /// Finds the first of `keys` that the signature names, by the key itself or by a subkey.
    pub fn find(keys: &'a [SignedPublicKey], signature: &Signature) -> Option<Self> {
        for key in keys {
            let mut subkeys = key.public_subkeys.iter();
            let subkey = subkeys.find(|subkey| is_issuer(&subkey.key, signature));
            if subkey.is_some() || is_issuer(key, signature) {
                return Some(Self {
                    fingerprint: Fingerprint::of(key),
                    key,
                    subkey,
                });
            }
        }
        None
    }

    /// Checks that this key made the signature of `data`, and was allowed to.
    pub fn check(
        &self,
        data: &[u8],
        signature: &Signature,
        strictness: Strictness,
    ) -> Result<(), Refusal> {
        check_hash_is_safe(signature, strictness)?;
        self.check_algorithms_are_supported(signature)?;
        self.check_contents(data, signature)?;
        self.check_not_revoked()?;
        let permission = self.permission_to_sign()?;

        // Validity is judged at the time of signing: vendors do not sign old releases again when a
        // key lapses.
        let Some(signed_at) = created_at(signature) else {
            return Err(invalid("it has no date"));
        };
        if !self.was_alive(&permission, signed_at) && strictness == Strictness::Strict {
            return Err(Refusal::Expired(self.fingerprint.clone()));
        }
        check_signature_has_not_expired(signature, signed_at)
    }

    fn check_algorithms_are_supported(&self, signature: &Signature) -> Result<(), Refusal> {
        let name = &self.fingerprint;
        let primary = self.key.primary_key.public_params();
        let signing = match self.subkey {
            Some(subkey) => subkey.key.public_params(),
            None => primary,
        };

        // The primary key is needed too, since it certifies the subkey.
        for key in [signing, primary] {
            if let Some(algorithm) = unsupported_algorithm(key) {
                let cause = format!("key {name} uses {algorithm}, which iacup does not support");
                return Err(Refusal::Unsupported(cause));
            }
        }

        let hash_size = signature.hash_alg().and_then(HashAlgorithm::digest_size);
        if hash_size.is_some_and(|size| size < shortest_hash_size(signing)) {
            let cause = format!("its hash function is too short for the curve of key {name}");
            return Err(Refusal::Unsupported(cause));
        }
        Ok(())
    }

    fn check_contents(&self, data: &[u8], signature: &Signature) -> Result<(), Refusal> {
        let outcome = match self.subkey {
            Some(subkey) => signature.verify(&subkey.key, data),
            None => signature.verify(&self.key.primary_key, data),
        };
        outcome.map_err(|_| invalid("it does not match the contents"))
    }

    fn check_not_revoked(&self) -> Result<(), Refusal> {
        let primary = &self.key.primary_key;
        let is_revoked = is_key_revoked(self.key)
            || self
                .subkey
                .is_some_and(|subkey| is_subkey_revoked(primary, subkey));
        if is_revoked {
            return Err(invalid(format!(
                "key {} has been revoked",
                self.fingerprint
            )));
        }
        Ok(())
    }

    fn permission_to_sign(&self) -> Result<Permission<'a>, Refusal> {
        let name = &self.fingerprint;
        let Some(self_signature) = newest_self_signature(self.key) else {
            return Err(invalid(format!("key {name} has no valid self-signature")));
        };

        let mut binding = None;
        let may_sign = if let Some(subkey) = self.subkey {
            binding = signing_binding(&self.key.primary_key, subkey);
            binding.is_some()
        } else {
            // A primary key that states its uses has `certify` among them, so one without that
            // flag is taken to state none.
            let flags = self_signature.key_flags();
            flags.sign() || !flags.certify()
        };
        if !may_sign {
            return Err(invalid(format!(
                "that part of key {name} is not meant for signing"
            )));
        }

        Ok(Permission {
            self_signature,
            binding,
        })
    }

    /// Whether the primary key, and any subkey that signed, existed and had not expired at `time`.
    fn was_alive(&self, permission: &Permission<'_>, time: u64) -> bool {
        if let Some(subkey) = self.subkey
            && let Some(binding) = permission.binding
            && !was_alive(&subkey.key, binding, time)
        {
            return false;
        }
        was_alive(&self.key.primary_key, permission.self_signature, time)
    }
}

pub fn invalid(cause: impl Into<String>) -> Refusal {
    Refusal::Invalid(cause.into())
}

fn is_issuer(key: &impl KeyDetails, signature: &Signature) -> bool {
    signature.issuer_key_id().contains(&&key.legacy_key_id())
        || signature.issuer_fingerprint().contains(&&key.fingerprint())
}

fn check_hash_is_safe(signature: &Signature, strictness: Strictness) -> Result<(), Refusal> {
    let is_accepted = match signature.hash_alg() {
        None | Some(HashAlgorithm::Md5 | HashAlgorithm::Ripemd160) => false,
        Some(HashAlgorithm::Sha1) => strictness == Strictness::Lenient,
        Some(_) => true,
    };
    if !is_accepted {
        return Err(invalid("it uses a hash function that is no longer safe"));
    }
    Ok(())
}

/// Checks the lifetime that a signature gives itself, which is apart from that of its key.
fn check_signature_has_not_expired(signature: &Signature, signed_at: u64) -> Result<(), Refusal> {
    let now = u64::from(Timestamp::now().as_secs());
    let lifetime = lifetime_in_seconds(signature.signature_expiration_time());
    if lifetime.is_some_and(|lifetime| signed_at + lifetime < now) {
        return Err(invalid("it has expired"));
    }
    Ok(())
}

/// Names a key's algorithm for a message, if iacup cannot check signatures that use it.
fn unsupported_algorithm(key: &PublicParams) -> Option<String> {
    match key {
        PublicParams::ECDSA(EcdsaPublicParams::Unsupported { curve, .. })
        | PublicParams::EdDSALegacy(EddsaLegacyPublicParams::Unsupported { curve, .. }) => {
            Some(format!("the curve {curve}"))
        }
        PublicParams::Elgamal(_) => Some("ElGamal".to_owned()),
        PublicParams::Unknown { .. } => Some("an unknown algorithm".to_owned()),
        _ => None,
    }
}

/// Gives the size, in bytes, of the shortest hash that RFC 9580 lets a key sign.
fn shortest_hash_size(key: &PublicParams) -> usize {
    match key {
        PublicParams::ECDSA(EcdsaPublicParams::P521 { .. }) | PublicParams::Ed448(_) => 64,
        PublicParams::ECDSA(EcdsaPublicParams::P384 { .. }) => 48,
        PublicParams::ECDSA(_) | PublicParams::Ed25519(_) => 32,
        _ => 0,
    }
}
