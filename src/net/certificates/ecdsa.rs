//! The ECDSA signatures that Go accepts in TLS and `ring` lacks: any on P-521, and those with SHA-512 on other curves.

use std::sync::LazyLock;

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use rustls::SignatureScheme;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use sha2::Digest;

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

#[derive(Debug)]
enum Curve {
    P256,
    P384,
    P521,
}

#[derive(Debug)]
enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Debug)]
struct Ecdsa(Curve, Hash);

const P521_SHA512: Algorithm = &Ecdsa(Curve::P521, Hash::Sha512);
const ADDED: [Algorithm; 5] = [
    P521_SHA512,
    &Ecdsa(Curve::P521, Hash::Sha384),
    &Ecdsa(Curve::P521, Hash::Sha256),
    &Ecdsa(Curve::P384, Hash::Sha512),
    &Ecdsa(Curve::P256, Hash::Sha512),
];
const FOR_HANDSHAKE: (SignatureScheme, &[Algorithm]) =
    (SignatureScheme::ECDSA_NISTP521_SHA512, &[P521_SHA512]);

/// Those of `ring`, and these.
pub fn all_algorithms() -> WebPkiSupportedAlgorithms {
    static ALL: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
        let WebPkiSupportedAlgorithms { all, mapping } =
            super::cryptography().signature_verification_algorithms;
        WebPkiSupportedAlgorithms {
            all: [all, &ADDED].concat().leak(),
            mapping: [mapping, &[FOR_HANDSHAKE]].concat().leak(),
        }
    });
    *ALL
}

impl Ecdsa {
    fn verify(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), p521::ecdsa::Error> {
        let hash = match self.1 {
            Hash::Sha256 => sha2::Sha256::digest(message).to_vec(),
            Hash::Sha384 => sha2::Sha384::digest(message).to_vec(),
            Hash::Sha512 => sha2::Sha512::digest(message).to_vec(),
        };
        match self.0 {
            Curve::P256 => p256::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                .verify_prehash(&hash, &p256::ecdsa::Signature::from_der(signature)?),
            Curve::P384 => p384::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                .verify_prehash(&hash, &p384::ecdsa::Signature::from_der(signature)?),
            Curve::P521 => {
                // The crate refuses a hash as short as SHA-256. Zeros before it leave the number that is signed the same.
                let padded = [vec![0; 64 - hash.len()], hash].concat();
                p521::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                    .verify_prehash(&padded, &p521::ecdsa::Signature::from_der(signature)?)
            }
        }
    }
}

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        self.verify(key, message, signature)
            .map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self.0 {
            Curve::P256 => alg_id::ECDSA_P256,
            Curve::P384 => alg_id::ECDSA_P384,
            Curve::P521 => alg_id::ECDSA_P521,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self.1 {
            Hash::Sha256 => alg_id::ECDSA_SHA256,
            Hash::Sha384 => alg_id::ECDSA_SHA384,
            Hash::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}
