//! A set of trusted OpenPGP keys, and finding the one among them that made a signature.

use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey};
use pgp::packet::Signature;
use pgp::types::KeyDetails;

use super::fingerprint::Fingerprint;
use super::self_signatures::{created_at, newest_self_signature, signing_binding};
use super::signer::{Signer, Strictness, invalid};
use crate::trust::Refusal;

/// HashiCorp's key until it leaked in 2021. Copies of it carry no revocation, so it is refused by
/// name.
const LEAKED: &str = "91A6E7F85D05C65630BEF18951852D87348FFC4C";

const ARMOR_HEADER: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

#[derive(Debug, Clone, Default)]
pub struct Keyring {
    keys: Vec<SignedPublicKey>,
    strictness: Strictness,
}

impl Keyring {
    /// Makes an empty keyring for the keys that a registry supplies, which Terraform accepts past
    /// their expiry and with SHA-1.
    pub fn lenient() -> Self {
        Self {
            keys: Vec::new(),
            strictness: Strictness::Lenient,
        }
    }

    /// Reads every key of a binary file, or of every armored block of a text.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let text = String::from_utf8_lossy(bytes);
        let mut blocks: Vec<&[u8]> = text
            .match_indices(ARMOR_HEADER)
            .map(|(start, _)| text[start..].as_bytes())
            .collect();
        if blocks.is_empty() {
            blocks.push(bytes);
        }

        let mut keyring = Self::default();
        for block in blocks {
            let Ok((keys, _armor_headers)) = SignedPublicKey::from_reader_many(block) else {
                return Err("it is not an OpenPGP public key".to_owned());
            };
            for key in keys.flatten() {
                keyring.add_key(key);
            }
        }

        if keyring.keys.is_empty() {
            return Err("it holds no OpenPGP public key".to_owned());
        }
        Ok(keyring)
    }

    /// Adds the keys of another keyring. Editions of one key are merged, so that an extension or a
    /// revocation in any of them counts.
    pub fn add(&mut self, keyring: Self) {
        for key in keyring.keys {
            self.add_key(key);
        }
    }

    fn add_key(&mut self, key: SignedPublicKey) {
        let mut known_keys = self.keys.iter_mut();
        match known_keys.find(|known| known.fingerprint() == key.fingerprint()) {
            Some(known) => merge_edition(known, key),
            None => self.keys.push(key),
        }
    }

    /// Narrows the keyring to the key with this fingerprint, if it has that key.
    pub fn only(mut self, fingerprint: &Fingerprint) -> Option<Self> {
        self.keys.retain(|key| Fingerprint::of(key) == *fingerprint);
        if self.keys.is_empty() {
            return None;
        }
        Some(self)
    }

    /// Whether some key has a valid self-signature that lets it, or a subkey, sign.
    pub fn has_signing_key(&self) -> bool {
        self.keys.iter().any(can_sign)
    }

    /// Checks a file of detached signatures, of which one good one is enough. Returns the signer's
    /// primary fingerprint.
    pub fn verify(&self, data: &[u8], signatures: &[u8]) -> Result<Fingerprint, Refusal> {
        self.verify_with_time(data, signatures)
            .map(|(signer, _signed_at)| signer)
    }

    /// Does as `verify`, and also returns the time of the good signature, in seconds since 1970.
    pub fn verify_with_time(
        &self,
        data: &[u8],
        signatures: &[u8],
    ) -> Result<(Fingerprint, Option<u64>), Refusal> {
        let not_a_signature = || invalid("it is not an OpenPGP signature");
        let Ok((signatures, _armor_headers)) = DetachedSignature::from_reader_many(signatures)
        else {
            return Err(not_a_signature());
        };

        let mut reported = None;
        for detached in signatures.map_while(Result::ok) {
            let signature = &detached.signature;
            let refusal = match self.verify_one(data, signature) {
                Ok(signer) => return Ok((signer, created_at(signature))),
                Err(refusal) => refusal,
            };
            // What is wrong with a known key's signature says more than that a key is unknown.
            if matches!(reported, None | Some(Refusal::UnknownKey(_))) {
                reported = Some(refusal);
            }
        }
        Err(reported.unwrap_or_else(not_a_signature))
    }

    fn verify_one(&self, data: &[u8], signature: &Signature) -> Result<Fingerprint, Refusal> {
        let Some(signer) = Signer::find(&self.keys, signature) else {
            return Err(unknown_signer(signature));
        };
        if signer.fingerprint.as_str() == LEAKED {
            return Err(leaked_key());
        }

        signer.check(data, signature, self.strictness)?;
        Ok(signer.fingerprint)
    }
}

/// Adds the signatures, user IDs and subkeys of another edition of a key to the known one.
fn merge_edition(known: &mut SignedPublicKey, edition: SignedPublicKey) {
    let details = &mut known.details;
    details
        .revocation_signatures
        .extend(edition.details.revocation_signatures);
    details
        .direct_signatures
        .extend(edition.details.direct_signatures);
    details.users.extend(edition.details.users);

    for subkey in edition.public_subkeys {
        let mut known_subkeys = known.public_subkeys.iter_mut();
        match known_subkeys.find(|known| known.key.fingerprint() == subkey.key.fingerprint()) {
            Some(known_subkey) => known_subkey.signatures.extend(subkey.signatures),
            None => known.public_subkeys.push(subkey),
        }
    }
}

fn can_sign(key: &SignedPublicKey) -> bool {
    let Some(self_signature) = newest_self_signature(key) else {
        return false;
    };
    if self_signature.key_flags().sign() {
        return true;
    }
    key.public_subkeys
        .iter()
        .any(|subkey| signing_binding(&key.primary_key, subkey).is_some())
}

/// Makes the refusal of a signature whose key is not in the keyring.
fn unknown_signer(signature: &Signature) -> Refusal {
    match issuer_name(signature) {
        // A key's ID is the end of its fingerprint.
        Some(name) if LEAKED.ends_with(&name) => leaked_key(),
        Some(name) => Refusal::UnknownKey(name),
        None => Refusal::UnknownKey("(unnamed)".to_owned()),
    }
}

/// Gives the key ID by which a signature names its key, or else the fingerprint.
fn issuer_name(signature: &Signature) -> Option<String> {
    if let Some(id) = signature.issuer_key_id().first() {
        return Some(id.to_string().to_ascii_uppercase());
    }
    let fingerprint = signature.issuer_fingerprint().into_iter().next()?;
    Some(format!("{fingerprint:X}"))
}

fn leaked_key() -> Refusal {
    invalid(format!(
        "it was made by key {LEAKED}, which leaked in 2021 and is revoked"
    ))
}
