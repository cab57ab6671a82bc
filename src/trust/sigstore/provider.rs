//! The hashes and signature algorithms that the Sigstore crates call, from crates that iacup
//! already has.

use p256::ecdsa::signature::Result as EcdsaResult;
use p256::ecdsa::signature::hazmat::PrehashVerifier;
use ring::digest;
use ring::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use sigstore_verify::crypto::{
    CryptoProvider, Error, HashContext, Result, SigningScheme, install_default_provider,
};
use sigstore_verify::types::HashAlgorithm;

/// Gives the Sigstore crates their cryptography. They panic if they are used before this.
pub fn install() {
    // Installing fails only if it has been done already.
    let _ = install_default_provider(&Provider);
}

#[derive(Debug)]
struct Provider;

impl CryptoProvider for Provider {
    fn hash(&self, algorithm: HashAlgorithm) -> Result<Box<dyn HashContext>> {
        let algorithm = match algorithm {
            HashAlgorithm::Sha2256 => &digest::SHA256,
            HashAlgorithm::Sha2384 => &digest::SHA384,
            HashAlgorithm::Sha2512 => &digest::SHA512,
            _ => return Err(Error::UnsupportedAlgorithm(format!("{algorithm:?}"))),
        };
        Ok(Box::new(Hasher(digest::Context::new(algorithm))))
    }

    fn verify_raw(
        &self,
        scheme: SigningScheme,
        key: &[u8],
        data: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        let key = UnparsedPublicKey::new(ring_algorithm(scheme)?, key);
        key.verify(data, signature)
            .map_err(|_| Error::SignatureInvalid { scheme })
    }

    /// Checks a signature against a hash alone, which `ring` cannot do.
    fn verify_prehashed(
        &self,
        scheme: SigningScheme,
        key: &[u8],
        hash: &[u8],
        signature: &[u8],
    ) -> Result<()> {
        let outcome = match scheme {
            SigningScheme::EcdsaP256Sha256 | SigningScheme::EcdsaP256Sha384 => {
                verify_p256(key, hash, signature)
            }
            SigningScheme::EcdsaP384Sha256 | SigningScheme::EcdsaP384Sha384 => {
                verify_p384(key, hash, signature)
            }
            _ => return Err(unsupported(scheme)),
        };
        outcome.map_err(|_| Error::SignatureInvalid { scheme })
    }
}

struct Hasher(digest::Context);

impl HashContext for Hasher {
    fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn finalize(self: Box<Self>) -> Vec<u8> {
        self.0.finish().as_ref().to_vec()
    }
}

fn ring_algorithm(scheme: SigningScheme) -> Result<&'static dyn VerificationAlgorithm> {
    match scheme {
        SigningScheme::EcdsaP256Sha256 => Ok(&signature::ECDSA_P256_SHA256_ASN1),
        SigningScheme::EcdsaP256Sha384 => Ok(&signature::ECDSA_P256_SHA384_ASN1),
        SigningScheme::EcdsaP384Sha256 => Ok(&signature::ECDSA_P384_SHA256_ASN1),
        SigningScheme::EcdsaP384Sha384 => Ok(&signature::ECDSA_P384_SHA384_ASN1),
        SigningScheme::Ed25519 => Ok(&signature::ED25519),
        SigningScheme::RsaPkcs1Sha256 => Ok(&signature::RSA_PKCS1_2048_8192_SHA256),
        SigningScheme::RsaPkcs1Sha384 => Ok(&signature::RSA_PKCS1_2048_8192_SHA384),
        SigningScheme::RsaPkcs1Sha512 => Ok(&signature::RSA_PKCS1_2048_8192_SHA512),
        SigningScheme::RsaPssSha256 => Ok(&signature::RSA_PSS_2048_8192_SHA256),
        SigningScheme::RsaPssSha384 => Ok(&signature::RSA_PSS_2048_8192_SHA384),
        SigningScheme::RsaPssSha512 => Ok(&signature::RSA_PSS_2048_8192_SHA512),
        _ => Err(unsupported(scheme)),
    }
}

fn verify_p256(key: &[u8], hash: &[u8], signature: &[u8]) -> EcdsaResult<()> {
    let key = p256::ecdsa::VerifyingKey::from_sec1_bytes(key)?;
    let signature = p256::ecdsa::Signature::from_der(signature)?;
    key.verify_prehash(hash, &signature)
}

fn verify_p384(key: &[u8], hash: &[u8], signature: &[u8]) -> EcdsaResult<()> {
    let key = p384::ecdsa::VerifyingKey::from_sec1_bytes(key)?;
    let signature = p384::ecdsa::Signature::from_der(signature)?;
    key.verify_prehash(hash, &signature)
}

fn unsupported(scheme: SigningScheme) -> Error {
    Error::UnsupportedAlgorithm(scheme.name().to_owned())
}
