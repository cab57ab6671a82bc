//! The ECDSA signatures that Go accepts in TLS and `ring` lacks: any on P-521, and those with
//! SHA-512 on other curves.

use std::sync::LazyLock;

use p521::ecdsa::signature::hazmat::PrehashVerifier;
use rustls::SignatureScheme;
use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use sha2::Digest;

use super::cryptography;

type Algorithm = &'static dyn SignatureVerificationAlgorithm;

const P521_SHA512: Algorithm = &Ecdsa::new(Curve::P521, Hash::Sha512);
/// The added algorithms that a certificate may be signed with.
const FOR_CERTIFICATES: [Algorithm; 5] = [
    P521_SHA512,
    &Ecdsa::new(Curve::P521, Hash::Sha384),
    &Ecdsa::new(Curve::P521, Hash::Sha256),
    &Ecdsa::new(Curve::P384, Hash::Sha512),
    &Ecdsa::new(Curve::P256, Hash::Sha512),
];
/// The added scheme that a server may sign its handshake with.
const FOR_HANDSHAKE: (SignatureScheme, &[Algorithm]) =
    (SignatureScheme::ECDSA_NISTP521_SHA512, &[P521_SHA512]);

#[derive(Debug)]
struct Ecdsa {
    curve: Curve,
    hash: Hash,
}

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

/// Returns the algorithms of `ring`, followed by the ones that are added here.
pub fn all_algorithms() -> WebPkiSupportedAlgorithms {
    // `rustls` wants lists that live for ever, so they are made and leaked only once.
    static ALL: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
        let ring = cryptography::provider().signature_verification_algorithms;
        WebPkiSupportedAlgorithms {
            all: [ring.all, &FOR_CERTIFICATES].concat().leak(),
            mapping: [ring.mapping, &[FOR_HANDSHAKE]].concat().leak(),
        }
    });
    *ALL
}

impl Ecdsa {
    const fn new(curve: Curve, hash: Hash) -> Self {
        Self { curve, hash }
    }

    fn verify(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), p521::ecdsa::Error> {
        let digest = match self.hash {
            Hash::Sha256 => sha2::Sha256::digest(message).to_vec(),
            Hash::Sha384 => sha2::Sha384::digest(message).to_vec(),
            Hash::Sha512 => sha2::Sha512::digest(message).to_vec(),
        };

        match self.curve {
            Curve::P256 => {
                let key = p256::ecdsa::VerifyingKey::from_sec1_bytes(key)?;
                let signature = p256::ecdsa::Signature::from_der(signature)?;
                key.verify_prehash(&digest, &signature)
            }
            Curve::P384 => {
                let key = p384::ecdsa::VerifyingKey::from_sec1_bytes(key)?;
                let signature = p384::ecdsa::Signature::from_der(signature)?;
                key.verify_prehash(&digest, &signature)
            }
            Curve::P521 => {
                let key = p521::ecdsa::VerifyingKey::from_sec1_bytes(key)?;
                let signature = p521::ecdsa::Signature::from_der(signature)?;
                // The crate refuses a digest as short as SHA-256. Zeros before it leave the number
                // that is signed the same.
                let zeros = vec![0; 64 - digest.len()];
                key.verify_prehash(&[zeros, digest].concat(), &signature)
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
        match self.curve {
            Curve::P256 => alg_id::ECDSA_P256,
            Curve::P384 => alg_id::ECDSA_P384,
            Curve::P521 => alg_id::ECDSA_P521,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match self.hash {
            Hash::Sha256 => alg_id::ECDSA_SHA256,
            Hash::Sha384 => alg_id::ECDSA_SHA384,
            Hash::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}
