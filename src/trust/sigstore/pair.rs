//! A cosign pair of a signature and a certificate. `sigstore-verify` takes only bundles, so its
//! parts are put together here.
//!
//! The certificate lasted minutes, and a pair has no record of when it was used. So it is checked
//! as of the moment that it was issued, and the certificate log's entry in it must confirm that it
//! was.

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
use webpki::{EndEntityCert, KeyUsage};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc5280::ID_KP_CODE_SIGNING;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{SignedCertificateTimestamp, SignedCertificateTimestampList};
use x509_cert::{Certificate, TbsCertificate};

use super::{SigstoreSigner, another_identity, another_issuer, other_contents};
use crate::trust::{Refusal, hashing};

/// Checks that `signer` signed the file whose hash is `signed`. Returns when the certificate was
/// logged, in seconds since 1970.
pub fn verify(
    root: &TrustedRoot,
    signer: &SigstoreSigner,
    signed: Sha256,
    signature: &[u8],
    certificate: &[u8],
) -> Result<u64, Refusal> {
    // cosign writes the PEM in base64 once more, unless it is told not to.
    let pem = decode_if_base64(certificate);
    let certificate = DerCertificate::from_pem(&String::from_utf8_lossy(&pem)).map_err(damaged)?;
    let info = parse_certificate_info(&certificate).map_err(damaged)?;

    let authority = issuing_authority(root, &certificate, &info)?;
    let logged_at = verify_log_entry(root, &certificate, authority)?;
    if i64::try_from(logged_at).is_ok_and(|time| time > info.not_after.as_second()) {
        let cause = "its certificate had expired when it was logged";
        return Err(Refusal::Invalid(cause.to_owned()));
    }

    check_signer(&info, signer)?;
    check_signature(&info, signed, signature)?;
    Ok(logged_at)
}

fn check_signer(info: &CertificateInfo, signer: &SigstoreSigner) -> Result<(), Refusal> {
    let identity = info.identity.as_ref();
    if identity.map(SubjectAltName::as_str) != Some(&signer.identity) {
        return Err(another_identity(signer, identity));
    }

    let issuer = info.issuer.as_deref();
    if issuer != Some(&signer.issuer) {
        return Err(another_issuer(signer, issuer));
    }
    Ok(())
}

fn check_signature(
    info: &CertificateInfo,
    signed: Sha256,
    signature: &[u8],
) -> Result<(), Refusal> {
    let scheme = info.key_algorithm.default_signing_scheme();
    if scheme != SigningScheme::EcdsaP256Sha256 {
        let cause = format!(
            "it is {}, and a pair must be ECDSA with P-256",
            scheme.name()
        );
        return Err(Refusal::Invalid(cause));
    }

    let signature = SignatureBytes::new(decode_if_base64(signature));
    crypto::verify_signature_prehashed(&info.public_key, &signed.0, &signature, scheme)
        .map_err(|_| other_contents())
}

/// Finds the certificate in `root` that issued this one for signing code.
fn issuing_authority<'a>(
    root: &'a TrustedRoot,
    certificate: &DerCertificate,
    info: &CertificateInfo,
) -> Result<&'a DerCertificate, Refusal> {
    let der = CertificateDer::from(certificate.as_bytes());
    let leaf = EndEntityCert::try_from(&der).map_err(damaged)?;
    let seconds = u64::try_from(info.not_before.as_second()).map_err(damaged)?;
    let issued_at = UnixTime::since_unix_epoch(Duration::from_secs(seconds));

    for authority in &root.certificate_authorities {
        let was_in_service = authority
            .valid_for
            .is_none_or(|period| period.contains(info.not_before));
        if !was_in_service {
            continue;
        }
        for candidate in &authority.cert_chain.certificates {
            if has_issued(&candidate.raw_bytes, &leaf, issued_at) {
                return Ok(&candidate.raw_bytes);
            }
        }
    }

    let cause = "no trusted authority issued its certificate";
    Err(Refusal::UnknownAuthority(cause.to_owned()))
}

/// Whether `authority` itself signed `leaf`, and `leaf` was good for signing code at `time`.
fn has_issued(authority: &DerCertificate, leaf: &EndEntityCert<'_>, time: UnixTime) -> bool {
    let der = CertificateDer::from(authority.as_bytes());
    let Ok(anchor) = webpki::anchor_from_trusted_cert(&der) else {
        return false;
    };

    let intermediates = [];
    let usage = KeyUsage::required(const { &ID_KP_CODE_SIGNING }.as_bytes());
    leaf.verify_for_usage(
        WEBPKI_VERIFICATION_ALGS,
        &[anchor],
        &intermediates,
        time,
        usage,
        None,
        None,
    )
    .is_ok()
}

/// Checks the log's entry in a certificate, which is called a signed certificate timestamp. Returns
/// the entry's time, in seconds since 1970.
fn verify_log_entry(
    root: &TrustedRoot,
    certificate: &DerCertificate,
    authority: &DerCertificate,
) -> Result<u64, Refusal> {
    let contents = contents_of(certificate)?;
    let entry = first_log_entry(&contents)?;
    let message = message_signed_by_log(&entry, contents, authority)?;

    let time = UNIX_EPOCH
        .checked_add(Duration::from_millis(entry.timestamp))
        .and_then(|time| time.try_into().ok())
        .ok_or_else(|| damaged("the log's time is out of range"))?;
    let log_id = Sha256Hash::new(entry.log_id.key_id);
    let signature = SignatureBytes::from_bytes(entry.signature.signature.as_slice());

    let log_keys = root
        .ctfe_keys(SigningScheme::EcdsaP256Sha256)
        .map_err(|cause| Refusal::Invalid(cause.to_string()))?;
    if let Err(cause) = log_keys.verify_with_key_id_at(&log_id, time, message, &signature) {
        let cause = format!("no trusted log vouches for its certificate: {cause}");
        return Err(Refusal::UnknownAuthority(cause));
    }
    Ok(entry.timestamp / 1000)
}

fn first_log_entry(contents: &TbsCertificate) -> Result<SignedCertificateTimestamp, Refusal> {
    let extension = contents
        .get::<SignedCertificateTimestampList>()
        .map_err(damaged)?;

    if let Some((_is_critical, list)) = extension
        && let Ok(entries) = list.parse_timestamps()
        && let Some(first) = entries.first()
        && let Ok(entry) = first.parse_timestamp()
    {
        return Ok(entry);
    }
    let cause = "nothing shows that its certificate was logged";
    Err(Refusal::Invalid(cause.to_owned()))
}

/// Rebuilds the bytes that the log signed, as section 3.2 of RFC 6962 lays them out.
fn message_signed_by_log(
    entry: &SignedCertificateTimestamp,
    mut contents: TbsCertificate,
    authority: &DerCertificate,
) -> Result<Vec<u8>, Refusal> {
    const VERSION_1: u8 = 0;
    const PURPOSE_CERTIFICATE_TIMESTAMP: u8 = 0;
    const ENTRY_TYPE_PRECERTIFICATE: u16 = 1;

    // The log saw the certificate as it was before the log's own entry was put in it.
    if let Some(extensions) = &mut contents.extensions {
        extensions.retain(|extension| extension.extn_id != SignedCertificateTimestampList::OID);
    }
    let precertificate = contents.to_der().map_err(damaged)?;
    let authority_key = contents_of(authority)?
        .subject_public_key_info
        .to_der()
        .map_err(damaged)?;

    let mut message = vec![VERSION_1, PURPOSE_CERTIFICATE_TIMESTAMP];
    message.extend(entry.timestamp.to_be_bytes());
    message.extend(ENTRY_TYPE_PRECERTIFICATE.to_be_bytes());
    message.extend(hashing::of_bytes(authority_key).0);
    append_with_length(&mut message, 3, &precertificate);
    append_with_length(&mut message, 2, entry.extensions.as_slice());
    Ok(message)
}

/// Appends a field after its length, which is written big-endian in `length_size` bytes.
fn append_with_length(message: &mut Vec<u8>, length_size: usize, field: &[u8]) {
    let length = (field.len() as u64).to_be_bytes();
    message.extend(&length[length.len() - length_size..]);
    message.extend(field);
}

/// Parses the part of a certificate that its issuer signs.
fn contents_of(certificate: &DerCertificate) -> Result<TbsCertificate, Refusal> {
    let certificate = Certificate::from_der(certificate.as_bytes()).map_err(damaged)?;
    Ok(certificate.tbs_certificate)
}

/// Decodes base64, which may be broken into lines. Anything else is returned as it is.
fn decode_if_base64(bytes: &[u8]) -> Vec<u8> {
    let mut digits = bytes.to_vec();
    digits.retain(|byte| !byte.is_ascii_whitespace());
    BASE64_STANDARD
        .decode(digits)
        .unwrap_or_else(|_| bytes.to_vec())
}

fn damaged(cause: impl Display) -> Refusal {
    Refusal::Invalid(format!("its certificate cannot be read: {cause}"))
}
