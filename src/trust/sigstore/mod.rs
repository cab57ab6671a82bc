//! Sigstore's keyless signatures, checked offline: bundles, and cosign's older pairs of a signature and a certificate.

mod pair;
mod provider;

use std::sync::Arc;

use iacup_shims::model::{Sha256, SigstoreForm, Timestamp};
use sigstore_verify::trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot};
use sigstore_verify::types::{Bundle, Sha256Hash};
use sigstore_verify::{
    CertificateError, Error, SubjectAltName, TransparencyLogError, VerificationPolicy,
};

use super::{Proof, Refusal};

/// The certificate authorities and the logs of one Sigstore, as a `trusted_root.json` lists them.
pub struct SigstoreRoot {
    listed: TrustedRoot,
    verifier: sigstore_verify::Verifier,
}

impl SigstoreRoot {
    /// That of the public Sigstore, as of the pinned `sigstore-verify`.
    pub fn embedded() -> Result<Self, String> {
        Self::parse(SIGSTORE_PRODUCTION_TRUSTED_ROOT)
    }

    pub fn parse(json: &str) -> Result<Self, String> {
        provider::install();
        let listed = TrustedRoot::from_json(json).map_err(|cause| cause.to_string())?;
        if listed.certificate_authorities.is_empty() {
            return Err("it lists no certificate authority".to_owned());
        }
        Ok(Self {
            verifier: sigstore_verify::Verifier::new(&listed).map_err(|cause| cause.to_string())?,
            listed,
        })
    }
}

/// Who must have signed. Both are compared whole.
#[derive(Debug, Clone)]
pub struct SigstoreSigner {
    /// The OpenID provider that vouched for `identity`.
    pub issuer: String,
    /// A workflow's URL with its Git ref, or an email address.
    pub identity: String,
}

pub struct Sigstore {
    /// Any one of them will do.
    pub roots: Vec<Arc<SigstoreRoot>>,
    pub signer: SigstoreSigner,
    /// With one, the signature is that of a cosign pair. Without, it is a bundle.
    pub certificate: Option<Arc<[u8]>>,
}

impl Sigstore {
    /// Takes the file's hash, so that a build's signature can be checked without the build.
    pub fn verify(&self, signed: Sha256, signature: &[u8]) -> Result<Proof, Refusal> {
        let mut refusal = Refusal::UnknownAuthority("there is no trusted root".to_owned());
        for root in &self.roots {
            let outcome = match &self.certificate {
                Some(certificate) => {
                    pair::verify(&root.listed, &self.signer, signed, signature, certificate)
                        .map(|time| (SigstoreForm::Pair, time))
                }
                None => self
                    .verify_bundle(root, signed, signature)
                    .map(|time| (SigstoreForm::Bundle, time)),
            };
            match outcome {
                Ok((form, seconds)) => {
                    let identity = self.signer.identity.clone();
                    let signed_at = Timestamp::from_seconds(seconds);
                    return Ok(Proof::new(identity, Some(form), Some(signed_at)));
                }
                // The root that knows the certificate has the real cause.
                Err(cause) if matches!(refusal, Refusal::UnknownAuthority(_)) => refusal = cause,
                Err(_) => {}
            }
        }
        Err(refusal)
    }

    /// Returns the earliest time that a log or a timestamp authority gives for the signature.
    fn verify_bundle(
        &self,
        root: &SigstoreRoot,
        signed: Sha256,
        bundle: &[u8],
    ) -> Result<u64, Refusal> {
        let bundle = Bundle::from_json(&String::from_utf8_lossy(bundle))
            .map_err(|cause| Refusal::Invalid(format!("it is not a Sigstore bundle: {cause}")))?;
        let policy = VerificationPolicy::new(&self.signer.identity, &self.signer.issuer);
        let verified = root
            .verifier
            .verify(Sha256Hash::new(signed.0), &bundle, &policy)
            .map_err(|error| match error {
                Error::IdentityMismatch { actual, .. } => {
                    another_identity(&self.signer, actual.as_ref())
                }
                Error::IssuerMismatch { actual, .. } => {
                    another_issuer(&self.signer, actual.as_deref())
                }
                Error::ArtifactMismatch { .. } => other_contents(),
                Error::Certificate(
                    CertificateError::ChainInvalid(_) | CertificateError::NoValidAuthority { .. },
                )
                | Error::TransparencyLog(TransparencyLogError::UnknownLog { .. })
                | Error::Timestamp(_) => Refusal::UnknownAuthority(error.to_string()),
                other => Refusal::Invalid(other.to_string()),
            })?;
        let time = verified
            .verified_timestamps()
            .iter()
            .min()
            .and_then(|time| time.as_second().try_into().ok());
        time.ok_or_else(|| Refusal::Invalid("nothing says when it was made".to_owned()))
    }
}

fn another_identity(signer: &SigstoreSigner, found: Option<&SubjectAltName>) -> Refusal {
    let found = found.map_or("an unnamed signer", SubjectAltName::as_str);
    Refusal::Invalid(format!(
        "it was made by {found}, and not by {}",
        signer.identity
    ))
}

fn another_issuer(signer: &SigstoreSigner, found: Option<&str>) -> Refusal {
    Refusal::Invalid(format!(
        "its signer's issuer is {}, and not {}",
        found.unwrap_or("not named"),
        signer.issuer
    ))
}

fn other_contents() -> Refusal {
    Refusal::Invalid("it does not match the contents".to_owned())
}
