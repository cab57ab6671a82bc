//! Detached OpenPGP signatures. The `pgp` crate does the cryptography; which key may sign, and when, is decided here.

use std::fmt;
use std::str::FromStr;

use iacup_shims::base::{Error, Result};
use pgp::composed::{Deserializable, DetachedSignature, SignedPublicKey, SignedPublicSubKey};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{PublicKey, Signature, SignatureType};
use pgp::types::{
    EcdsaPublicParams, EddsaLegacyPublicParams, ExpirationDuration, KeyDetails, KeyVersion,
    PublicParams, Tag, VerifyingKey,
};

use super::Refusal;

/// HashiCorp's key until it leaked in 2021. Copies of it carry no revocation, so it is refused by name.
const LEAKED: &str = "91A6E7F85D05C65630BEF18951852D87348FFC4C";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fingerprint(String);

impl Fingerprint {
    fn of(key: &impl KeyDetails) -> Self {
        Self(format!("{:X}", key.fingerprint()))
    }
}

impl FromStr for Fingerprint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text.replace(' ', "").to_ascii_uppercase();
        if matches!(digits.len(), 40 | 64) && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Self(digits));
        }
        Err(
            Error::new(format!("`{text}` is not an OpenPGP fingerprint"))
                .help("write all 40 hexadecimal digits"),
        )
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Keyring {
    keys: Vec<SignedPublicKey>,
    /// For keys that a registry supplies, which Terraform accepts past their expiry and with SHA-1.
    lenient: bool,
}

impl Keyring {
    pub fn lenient() -> Self {
        Self {
            keys: Vec::new(),
            lenient: true,
        }
    }

    /// Reads every key of a binary file, or of every armored block of a text.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        const BEGIN: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";
        let text = String::from_utf8_lossy(bytes);
        let mut blocks: Vec<&[u8]> = text
            .match_indices(BEGIN)
            .map(|(start, _)| text[start..].as_bytes())
            .collect();
        if blocks.is_empty() {
            blocks.push(bytes);
        }
        let mut ring = Self::default();
        for block in blocks {
            let (keys, _) = SignedPublicKey::from_reader_many(block)
                .map_err(|_| "it is not an OpenPGP public key")?;
            ring.add(Self {
                keys: keys.flatten().collect(),
                lenient: false,
            });
        }
        if ring.keys.is_empty() {
            Err("it holds no OpenPGP public key".to_owned())
        } else {
            Ok(ring)
        }
    }

    /// Editions of one key are merged, so that an extension or a revocation in any of them counts.
    pub fn add(&mut self, other: Self) {
        for key in other.keys {
            let Some(known) = self
                .keys
                .iter_mut()
                .find(|known| known.fingerprint() == key.fingerprint())
            else {
                self.keys.push(key);
                continue;
            };
            known
                .details
                .revocation_signatures
                .extend(key.details.revocation_signatures);
            known
                .details
                .direct_signatures
                .extend(key.details.direct_signatures);
            known.details.users.extend(key.details.users);
            for subkey in key.public_subkeys {
                match known
                    .public_subkeys
                    .iter_mut()
                    .find(|known| known.key.fingerprint() == subkey.key.fingerprint())
                {
                    Some(known) => known.signatures.extend(subkey.signatures),
                    None => known.public_subkeys.push(subkey),
                }
            }
        }
    }

    /// Only the key with this fingerprint, if it is there.
    pub fn only(mut self, fingerprint: &Fingerprint) -> Option<Self> {
        self.keys.retain(|key| Fingerprint::of(key) == *fingerprint);
        (!self.keys.is_empty()).then_some(self)
    }

    /// Whether some key has a valid self-signature that lets it, or a subkey, sign.
    pub fn has_signing_key(&self) -> bool {
        self.keys.iter().any(|key| {
            let by_subkey = || {
                key.public_subkeys
                    .iter()
                    .any(|subkey| newest_binding(&key.primary_key, subkey).is_some())
            };
            newest_self_signature(key).is_some_and(|own| own.key_flags().sign() || by_subkey())
        })
    }

    /// Returns the signer's primary fingerprint. Of several signatures, one good one is enough.
    pub fn verify(&self, data: &[u8], signatures: &[u8]) -> Result<Fingerprint, Refusal> {
        self.verify_with_time(data, signatures)
            .map(|(signer, _)| signer)
    }

    /// Also gives the time of the good signature, in seconds since 1970.
    pub fn verify_with_time(
        &self,
        data: &[u8],
        signatures: &[u8],
    ) -> Result<(Fingerprint, Option<u64>), Refusal> {
        let mut refusal = None;
        for signature in DetachedSignature::from_reader_many(signatures)
            .into_iter()
            .flat_map(|(all, _)| all.map_while(Result::ok))
        {
            match self.verify_one(data, &signature.signature) {
                Ok(signer) => return Ok((signer, seconds(&signature.signature))),
                Err(found) if matches!(refusal, None | Some(Refusal::UnknownKey(_))) => {
                    refusal = Some(found)
                }
                Err(_) => {}
            }
        }
        Err(refusal.unwrap_or_else(|| invalid("it is not an OpenPGP signature")))
    }

    fn verify_one(&self, data: &[u8], signature: &Signature) -> Result<Fingerprint, Refusal> {
        let ids = signature
            .issuer_key_id()
            .into_iter()
            .map(|id| id.to_string().to_ascii_uppercase());
        let issuer = ids
            .chain(
                signature
                    .issuer_fingerprint()
                    .into_iter()
                    .map(|print| format!("{print:X}")),
            )
            .next();
        let leaked = || {
            invalid(format!(
                "it was made by key {LEAKED}, which leaked in 2021 and is revoked"
            ))
        };
        for key in &self.keys {
            let subkey = key
                .public_subkeys
                .iter()
                .find(|subkey| is_issuer(&subkey.key, signature));
            if subkey.is_some() || is_issuer(key, signature) {
                let signer = Fingerprint::of(key);
                return if signer.0 == LEAKED {
                    Err(leaked())
                } else {
                    self.check(key, subkey, data, signature).map(|()| signer)
                };
            }
        }
        Err(match issuer {
            Some(id) if LEAKED.ends_with(&id) => leaked(),
            id => Refusal::UnknownKey(id.unwrap_or_else(|| "(unnamed)".to_owned())),
        })
    }

    fn check(
        &self,
        key: &SignedPublicKey,
        subkey: Option<&SignedPublicSubKey>,
        data: &[u8],
        signature: &Signature,
    ) -> Result<(), Refusal> {
        let (primary, name) = (&key.primary_key, Fingerprint::of(key));
        match signature.hash_alg() {
            Some(HashAlgorithm::Sha1) if self.lenient => {}
            None | Some(HashAlgorithm::Md5 | HashAlgorithm::Sha1 | HashAlgorithm::Ripemd160) => {
                return Err(invalid("it uses a hash function that is no longer safe"));
            }
            Some(_) => {}
        }
        // The primary key is needed too, since it certifies the subkey.
        let signing = subkey.map_or(primary.public_params(), |subkey| subkey.key.public_params());
        if let Some(algorithm) = [signing, primary.public_params()]
            .into_iter()
            .find_map(unsupported_algorithm)
        {
            return Err(Refusal::Unsupported(format!(
                "key {name} uses {algorithm}, which iacup does not support"
            )));
        }
        if signature
            .hash_alg()
            .and_then(HashAlgorithm::digest_size)
            .is_some_and(|size| size < shortest_hash(signing))
        {
            return Err(Refusal::Unsupported(format!(
                "its hash function is too short for the curve of key {name}"
            )));
        }
        let outcome = subkey.map_or_else(
            || signature.verify(primary, data),
            |subkey| signature.verify(&subkey.key, data),
        );
        outcome.map_err(|_| invalid("it does not match the contents"))?;

        let revokes = |revocation: &Signature| revocation.verify_key(primary).is_ok();
        if key.details.revocation_signatures.iter().any(revokes)
            || subkey.is_some_and(|subkey| is_revoked(primary, subkey))
        {
            return Err(invalid(format!("key {name} has been revoked")));
        }
        let own = newest_self_signature(key)
            .ok_or_else(|| invalid(format!("key {name} has no valid self-signature")))?;
        let binding = subkey
            .map(|subkey| newest_binding(primary, subkey).map(|binding| (&subkey.key, binding)));
        let may_sign = match binding {
            Some(binding) => binding.is_some(),
            None => own.key_flags().sign() || !own.key_flags().certify(),
        };
        if !may_sign {
            return Err(invalid(format!(
                "that part of key {name} is not meant for signing"
            )));
        }

        // Validity is judged at the time of signing: vendors do not sign old releases again when a key lapses.
        let signed = seconds(signature).ok_or_else(|| invalid("it has no date"))?;
        let lived = was_alive(primary, own, signed)
            && binding
                .flatten()
                .is_none_or(|(key, binding)| was_alive(key, binding, signed));
        if !lived && !self.lenient {
            return Err(Refusal::Expired(name));
        }
        let now = u64::from(pgp::types::Timestamp::now().as_secs());
        match lifetime(signature.signature_expiration_time()) {
            Some(lifetime) if signed + lifetime < now => Err(invalid("it has expired")),
            _ => Ok(()),
        }
    }
}

fn invalid(cause: impl Into<String>) -> Refusal {
    Refusal::Invalid(cause.into())
}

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

/// In bytes, by RFC 9580.
fn shortest_hash(key: &PublicParams) -> usize {
    match key {
        PublicParams::ECDSA(EcdsaPublicParams::P521 { .. }) | PublicParams::Ed448(_) => 64,
        PublicParams::ECDSA(EcdsaPublicParams::P384 { .. }) => 48,
        PublicParams::ECDSA(_) | PublicParams::Ed25519(_) => 32,
        _ => 0,
    }
}

fn is_issuer(key: &impl KeyDetails, signature: &Signature) -> bool {
    signature.issuer_key_id().contains(&&key.legacy_key_id())
        || signature.issuer_fingerprint().contains(&&key.fingerprint())
}

fn seconds(signature: &Signature) -> Option<u64> {
    signature.created().map(|time| time.as_secs().into())
}

fn lifetime(duration: Option<ExpirationDuration>) -> Option<u64> {
    duration?.as_secs().map(u64::from)
}

fn was_alive(key: &impl VerifyingKey, self_signature: &Signature, time: u64) -> bool {
    let created = u64::from(key.created_at().as_secs());
    created <= time
        && lifetime(self_signature.key_expiration_time())
            .is_none_or(|lifetime| time < created + lifetime)
}

fn newest_self_signature(key: &SignedPublicKey) -> Option<&Signature> {
    let primary = &key.primary_key;
    let on_users = key.details.users.iter().flat_map(|user| {
        user.signatures
            .iter()
            .map(move |signature| (signature, Some(user)))
    });
    let direct = key
        .details
        .direct_signatures
        .iter()
        .map(|signature| (signature, None));
    let mut all: Vec<_> = on_users
        .chain(direct)
        .filter(|(signature, _)| signature.typ() != Some(SignatureType::CertRevocation))
        .collect();
    // Before version 6, a direct signature seldom carries the flags and expiry.
    all.sort_by_key(|(signature, user)| {
        std::cmp::Reverse((
            user.is_some() && key.version() != KeyVersion::V6,
            seconds(signature),
        ))
    });
    all.into_iter().find_map(|(signature, user)| {
        let outcome = user.map_or_else(
            || signature.verify_key(primary),
            |user| signature.verify_certification(primary, Tag::UserId, &user.id),
        );
        outcome.is_ok().then_some(signature)
    })
}

fn of_type(subkey: &SignedPublicSubKey, kind: SignatureType) -> impl Iterator<Item = &Signature> {
    subkey
        .signatures
        .iter()
        .filter(move |signature| signature.typ() == Some(kind))
}

fn is_revoked(primary: &PublicKey, subkey: &SignedPublicSubKey) -> bool {
    of_type(subkey, SignatureType::SubkeyRevocation).any(|revocation| {
        revocation
            .verify_subkey_binding(primary, &subkey.key)
            .is_ok()
    })
}

/// The subkey's newest valid binding signature, if that allows signing and has the subkey's cross-signature.
fn newest_binding<'a>(
    primary: &PublicKey,
    subkey: &'a SignedPublicSubKey,
) -> Option<&'a Signature> {
    let mut bindings: Vec<&Signature> = of_type(subkey, SignatureType::SubkeyBinding).collect();
    bindings.sort_by_key(|binding| std::cmp::Reverse(seconds(binding)));
    let binding = bindings
        .into_iter()
        .find(|binding| binding.verify_subkey_binding(primary, &subkey.key).is_ok())?;
    let agreed = binding
        .embedded_signature()?
        .verify_primary_key_binding(&subkey.key, primary)
        .is_ok();
    (agreed && binding.key_flags().sign()).then_some(binding)
}
