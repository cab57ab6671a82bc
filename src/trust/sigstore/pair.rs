//! A cosign pair. `sigstore-verify` takes only bundles, so its parts are put together here.
//!
//! The certificate lasted minutes, and a pair has no record of when it was used. So it is checked as of the moment that it
//! was issued, and the certificate log's entry in it must confirm that it was.

use std::fmt::Display;
use std::time::{Duration, UNIX_EPOCH};

use base64::prelude::{BASE64_STANDARD, Engine};
use iacup_shims::model::Sha256;
use rustls::pki_types::{CertificateDer, UnixTime};
use sigstore_verify::crypto::{
    self, CertificateInfo, SigningScheme, SubjectAltName, WEBPKI_VERIFICATION_ALGS,
    parse_certificate_info,
};
use sigstore_verify::trust_root::TrustedRoot;
use sigstore_verify::types::{DerCertificate, Sha256Hash, SignatureBytes};
use x509_cert::Certificate;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc5280::ID_KP_CODE_SIGNING;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SignedCertificateTimestampList;

use super::{SigstoreSigner, another_identity, another_issuer, other_contents};
use crate::trust::{Refusal, hashing};

fn damaged(cause: impl Display) -> Refusal {
    Refusal::Invalid(format!("its certificate cannot be read: {cause}"))
}

fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(Vec::from_iter(
            text.iter()
                .copied()
                .filter(|byte| !byte.is_ascii_whitespace()),
        ))
        .ok()
}

/// Returns when the certificate was logged, in seconds since 1970.
pub fn verify(
    root: &TrustedRoot,
    signer: &SigstoreSigner,
    signed: Sha256,
    signature: &[u8],
    certificate: &[u8],
) -> Result<u64, Refusal> {
    // cosign writes the PEM in base64 once more, unless it is told not to.
    let pem = from_base64(certificate).unwrap_or_else(|| certificate.to_vec());
    let certificate = DerCertificate::from_pem(&String::from_utf8_lossy(&pem)).map_err(damaged)?;
    let facts = parse_certificate_info(&certificate).map_err(damaged)?;
    let logged_at = logged_at(
        root,
        &certificate,
        issuing_authority(root, &certificate, &facts)?,
    )?;
    if i64::try_from(logged_at).is_ok_and(|time| time > facts.not_after.as_second()) {
        return Err(Refusal::Invalid(
            "its certificate had expired when it was logged".to_owned(),
        ));
    }
    if facts.identity.as_ref().map(SubjectAltName::as_str) != Some(&signer.identity) {
        return Err(another_identity(signer, facts.identity.as_ref()));
    }
    if facts.issuer.as_ref() != Some(&signer.issuer) {
        return Err(another_issuer(signer, facts.issuer.as_deref()));
    }
    let scheme = facts.key_algorithm.default_signing_scheme();
    if scheme != SigningScheme::EcdsaP256Sha256 {
        return Err(Refusal::Invalid(format!(
            "it is {}, and a pair must be ECDSA with P-256",
            scheme.name()
        )));
    }
    let signature =
        SignatureBytes::new(from_base64(signature).unwrap_or_else(|| signature.to_vec()));
    crypto::verify_signature_prehashed(&facts.public_key, &signed.0, &signature, scheme)
        .map_err(|_| other_contents())?;
    Ok(logged_at)
}

/// The certificate in `root` that issued this one for signing code.
fn issuing_authority<'a>(
    root: &'a TrustedRoot,
    certificate: &DerCertificate,
    facts: &CertificateInfo,
) -> Result<&'a DerCertificate, Refusal> {
    let der = CertificateDer::from(certificate.as_bytes());
    let leaf = webpki::EndEntityCert::try_from(&der).map_err(damaged)?;
    let seconds = facts.not_before.as_second().try_into().map_err(damaged)?;
    let has_issued = |authority: &&DerCertificate| {
        let (der, time) = (
            CertificateDer::from(authority.as_bytes()),
            UnixTime::since_unix_epoch(Duration::from_secs(seconds)),
        );
        let usage = webpki::KeyUsage::required(const { &ID_KP_CODE_SIGNING }.as_bytes());
        webpki::anchor_from_trusted_cert(&der).is_ok_and(|anchor| {
            leaf.verify_for_usage(
                WEBPKI_VERIFICATION_ALGS,
                &[anchor],
                &[],
                time,
                usage,
                None,
                None,
            )
            .is_ok()
        })
    };
    let authorities = root.certificate_authorities.iter();
    let in_service = authorities.filter(|authority| {
        authority
            .valid_for
            .is_none_or(|span| span.contains(facts.not_before))
    });
    let mut certificates = in_service
        .flat_map(|authority| &authority.cert_chain.certificates)
        .map(|it| &it.raw_bytes);
    certificates.find(has_issued).ok_or_else(|| {
        Refusal::UnknownAuthority("no trusted authority issued its certificate".to_owned())
    })
}

/// Checks the signed certificate timestamp, which the log made over the certificate as it was without it.
fn logged_at(
    root: &TrustedRoot,
    certificate: &DerCertificate,
    authority: &DerCertificate,
) -> Result<u64, Refusal> {
    let contents = |der: &DerCertificate| {
        Certificate::from_der(der.as_bytes())
            .map(|it| it.tbs_certificate)
            .map_err(damaged)
    };
    let mut contents_then = contents(certificate)?;
    let list = contents_then
        .get::<SignedCertificateTimestampList>()
        .map_err(damaged)?;
    let entries = list
        .and_then(|(_, list)| list.parse_timestamps().ok())
        .unwrap_or_default();
    let entry = entries
        .first()
        .and_then(|entry| entry.parse_timestamp().ok());
    let entry = entry.ok_or_else(|| {
        Refusal::Invalid("nothing shows that its certificate was logged".to_owned())
    })?;
    for extensions in contents_then.extensions.iter_mut() {
        extensions.retain(|extension| extension.extn_id != SignedCertificateTimestampList::OID);
    }
    let (contents_then, extensions) = (
        contents_then.to_der().map_err(damaged)?,
        entry.extensions.as_slice(),
    );
    let authority_key = contents(authority)?
        .subject_public_key_info
        .to_der()
        .map_err(damaged)?;

    // RFC 6962, section 3.2.
    let (version_and_purpose, precertificate) = ([0, 0], [0, 1]);
    let message = [
        &version_and_purpose[..],
        &entry.timestamp.to_be_bytes(),
        &precertificate,
        &hashing::of_bytes(authority_key).0,
        &(contents_then.len() as u64).to_be_bytes()[5..],
        &contents_then,
        &(extensions.len() as u64).to_be_bytes()[6..],
        extensions,
    ];
    let time = UNIX_EPOCH
        .checked_add(Duration::from_millis(entry.timestamp))
        .and_then(|time| time.try_into().ok());
    let time = time.ok_or_else(|| damaged("the log's time is out of range"))?;
    let (log, signature) = (
        Sha256Hash::new(entry.log_id.key_id),
        SignatureBytes::from_bytes(entry.signature.signature.as_slice()),
    );
    let logs = root
        .ctfe_keys(SigningScheme::EcdsaP256Sha256)
        .map_err(|cause| Refusal::Invalid(cause.to_string()))?;
    match logs.verify_with_key_id_at(&log, time, message.concat(), &signature) {
        Ok(()) => Ok(entry.timestamp / 1000),
        Err(cause) => Err(Refusal::UnknownAuthority(format!(
            "no trusted log vouches for its certificate: {cause}"
        ))),
    }
}
