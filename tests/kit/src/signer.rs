//! OpenPGP keys made at test time.

use std::num::NonZero;

use pgp::composed::{
    Deserializable, DetachedSignature, KeyType, SecretKeyParamsBuilder, SignedPublicKey,
    SignedSecretKey, SubkeyParamsBuilder,
};
use pgp::crypto::ecc_curve::ECCCurve;
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{SignatureConfig, SignatureType, Subpacket, SubpacketData};
use pgp::ser::Serialize;
use pgp::types::{ExpirationDuration, KeyDetails, Password, Tag, Timestamp};

const DAY: u32 = 24 * 3600;

/// A key that is 1,000 days old and, like HashiCorp's, signs with a subkey.
pub struct Signer {
    secret: SignedSecretKey,
    public: SignedPublicKey,
}

fn days_ago(days: u32) -> Timestamp {
    Timestamp::from_secs(Timestamp::now().as_secs() - days * DAY)
}

fn config(
    key: &impl KeyDetails,
    kind: SignatureType,
    hash: HashAlgorithm,
    time: Timestamp,
    extra: Vec<SubpacketData>,
) -> SignatureConfig {
    let mut config = SignatureConfig::v4(kind, key.algorithm(), hash);
    let identity = [
        SubpacketData::SignatureCreationTime(time),
        SubpacketData::IssuerFingerprint(key.fingerprint()),
    ];
    config.hashed_subpackets = identity
        .into_iter()
        .chain(extra)
        .map(|data| Subpacket::regular(data).unwrap())
        .collect();
    config.unhashed_subpackets =
        vec![Subpacket::regular(SubpacketData::IssuerKeyId(key.legacy_key_id())).unwrap()];
    config
}

impl Signer {
    pub fn generate() -> Self {
        Self::of_kind(KeyType::Ed25519Legacy)
    }

    /// Slower to use, but Terraform before 1.6 cannot check an EdDSA signature.
    pub fn for_any_terraform() -> Self {
        Self::of_kind(KeyType::ECDSA(ECCCurve::P256))
    }

    fn of_kind(kind: KeyType) -> Self {
        let subkey = SubkeyParamsBuilder::default()
            .key_type(kind.clone())
            .can_sign(true)
            .created_at(days_ago(1000))
            .build();
        let mut parameters = SecretKeyParamsBuilder::default();
        parameters
            .key_type(kind)
            .can_certify(true)
            .created_at(days_ago(1000))
            .primary_user_id("iacup test key".into());
        let secret = parameters
            .subkey(subkey.unwrap())
            .build()
            .unwrap()
            .generate(rand::thread_rng())
            .unwrap();
        Self {
            public: secret.clone().into(),
            secret,
        }
    }

    pub fn fingerprint(&self) -> String {
        format!("{:X}", self.public.fingerprint())
    }

    pub fn armored(&self) -> String {
        self.public.to_armored_string(Default::default()).unwrap()
    }

    pub fn sign(&self, data: &[u8]) -> Vec<u8> {
        self.sign_days_ago(data, 0)
    }

    pub fn sign_days_ago(&self, data: &[u8], days: u32) -> Vec<u8> {
        let key = &self.secret.secret_subkeys[0].key;
        let config = config(
            key,
            SignatureType::Binary,
            HashAlgorithm::Sha256,
            days_ago(days),
            Vec::new(),
        );
        DetachedSignature::new(config.sign(key, &Password::empty(), data).unwrap())
            .to_bytes()
            .unwrap()
    }

    /// A signature that names another key as its issuer.
    pub fn sign_in_name_of(&self, fingerprint: &str) -> Vec<u8> {
        let (key, claimed) = (
            &self.secret.secret_subkeys[0].key,
            hex::decode(fingerprint).unwrap(),
        );
        let mut signature = self.sign(b"");
        for (own, claimed) in [
            (key.fingerprint().as_bytes(), &claimed[..]),
            (key.legacy_key_id().as_ref(), &claimed[12..]),
        ] {
            let at = signature
                .windows(own.len())
                .position(|found| found == own)
                .unwrap();
            signature[at..at + own.len()].copy_from_slice(claimed);
        }
        signature
    }

    /// Another's public key, with this one's subkey, which it has not certified.
    pub fn with_subkey_attached_to(&self, armored: &str) -> String {
        let (mut other, _) = SignedPublicKey::from_string(armored).unwrap();
        other
            .public_subkeys
            .push(self.public.public_subkeys[0].clone());
        other.to_armored_string(Default::default()).unwrap()
    }

    /// Signs with a new subkey from now on.
    pub fn add_subkey(&mut self) {
        let (primary, password) = (&self.secret.primary_key, Password::empty());
        let mut subkey = Self::generate().secret.secret_subkeys.remove(0);
        let (hash, own, public) = (
            HashAlgorithm::Sha256,
            primary.public_key(),
            subkey.key.public_key(),
        );
        let agreement = config(
            &subkey.key,
            SignatureType::KeyBinding,
            hash,
            days_ago(0),
            Vec::new(),
        )
        .sign_primary_key_binding(&subkey.key, public, &password, own)
        .unwrap();
        let extra = vec![
            SubpacketData::KeyFlags(subkey.signatures[0].key_flags()),
            SubpacketData::EmbeddedSignature(agreement.into()),
        ];
        let binding = config(
            primary,
            SignatureType::SubkeyBinding,
            hash,
            days_ago(0),
            extra,
        );
        subkey.signatures = vec![
            binding
                .sign_subkey_binding(primary, own, &password, public)
                .unwrap(),
        ];
        self.secret.secret_subkeys.insert(0, subkey);
        self.public = self.secret.clone().into();
    }

    /// An edition of the public key, certified `certified` days ago, that lapses `lifetime` days after its creation.
    pub fn armored_expiring(&self, lifetime: u32, certified: u32) -> String {
        let (primary, mut public) = (&self.secret.primary_key, self.public.clone());
        let lifetime = SubpacketData::KeyExpirationTime(ExpirationDuration::from_secs(
            NonZero::new(lifetime * DAY).unwrap(),
        ));
        let config = config(
            primary,
            SignatureType::CertPositive,
            HashAlgorithm::Sha256,
            days_ago(certified),
            vec![lifetime],
        );
        let user = &mut public.details.users[0];
        user.signatures = vec![
            config
                .sign_certification(
                    primary,
                    primary.public_key(),
                    &Password::empty(),
                    Tag::UserId,
                    &user.id,
                )
                .unwrap(),
        ];
        public.to_armored_string(Default::default()).unwrap()
    }

    pub fn armored_revoked(&self) -> String {
        let (primary, mut public) = (&self.secret.primary_key, self.public.clone());
        let config = config(
            primary,
            SignatureType::KeyRevocation,
            HashAlgorithm::Sha256,
            days_ago(0),
            Vec::new(),
        );
        public.details.revocation_signatures.push(
            config
                .sign_key(primary, &Password::empty(), primary.public_key())
                .unwrap(),
        );
        public.to_armored_string(Default::default()).unwrap()
    }
}
