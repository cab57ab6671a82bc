//! A private Sigstore that exists for one test: a certificate authority, its log, and a log of signatures.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, CustomExtension, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose, PublicKeyData, SanType, SigningKey,
};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const ISSUER_EXTENSION: [u64; 9] = [1, 3, 6, 1, 4, 1, 57264, 1, 8];
const LOG_EXTENSION: [u64; 10] = [1, 3, 6, 1, 4, 1, 11129, 2, 4, 2];

pub struct Sigstore {
    authority: CertifiedIssuer<'static, KeyPair>,
    certificate_log: KeyPair,
    signature_log: KeyPair,
}

/// Who signs, and who vouches for that.
#[derive(Clone)]
pub struct Identity {
    pub issuer: String,
    pub name: String,
}

impl Identity {
    /// A release workflow on GitHub, run for the tag of `version`.
    pub fn of_workflow(repository: &str, file: &str, version: &str) -> Self {
        Self {
            issuer: "https://token.actions.githubusercontent.com".to_owned(),
            name: format!(
                "https://github.com/{repository}/.github/workflows/{file}@refs/tags/v{version}"
            ),
        }
    }
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap()
}

fn log_id(key: &KeyPair) -> Vec<u8> {
    Sha256::digest(key.subject_public_key_info()).to_vec()
}

/// `bytes` after their length, which takes `width` bytes, as TLS writes them.
fn with_length(width: usize, bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u64).to_be_bytes()[8 - width..], bytes].concat()
}

/// One value in DER, of under 256 bytes.
fn der(tag: u8, bytes: &[u8]) -> Vec<u8> {
    let long_form: &[u8] = if bytes.len() > 127 { &[0x81] } else { &[] };
    [&[tag], long_form, &with_length(1, bytes)].concat()
}

impl Sigstore {
    /// Every certificate is issued at this time, and lapses ten minutes later.
    pub const CERTIFIED_AT: &str = "2025-06-02T00:00:00Z";
    pub const LOGGED_AT: &str = "2025-06-02T00:01:00Z";

    pub fn generate() -> Self {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters
            .distinguished_name
            .push(DnType::CommonName, "iacup test Sigstore");
        let [key, certificate_log, signature_log] = [(); 3].map(|()| new_key());
        Self {
            authority: CertifiedIssuer::self_signed(parameters, key).unwrap(),
            certificate_log,
            signature_log,
        }
    }

    /// Its `trusted_root.json`.
    pub fn trusted_root(&self) -> Value {
        let in_service = json!({ "start": "2025-01-01T00:00:00Z" });
        let log = |key: &KeyPair| {
            let bytes = base64(key.subject_public_key_info());
            json!([{
                "baseUrl": "https://log.example.test",
                "hashAlgorithm": "SHA2_256",
                "publicKey": { "rawBytes": bytes, "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": in_service },
                "logId": { "keyId": base64(log_id(key)) },
            }])
        };
        json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [{
                "subject": { "organization": "example.test", "commonName": "iacup test Sigstore" },
                "uri": "https://authority.example.test",
                "certChain": { "certificates": [{ "rawBytes": base64(self.authority.der()) }] },
                "validFor": in_service,
            }],
            "ctlogs": log(&self.certificate_log),
            "tlogs": log(&self.signature_log),
            "timestampAuthorities": [],
        })
    }

    /// The signature and the certificate, each as `cosign sign-blob` writes it.
    pub fn pair(&self, signer: &Identity, data: &[u8]) -> (String, String) {
        self.pair_logged_after(Duration::ZERO, signer, data)
    }

    /// The same, with a certificate that reached the log `delay` after the time that it states.
    pub fn pair_logged_after(
        &self,
        delay: Duration,
        signer: &Identity,
        data: &[u8],
    ) -> (String, String) {
        let (certificate, key) = self.certify(signer, delay);
        (
            base64(key.sign(data).unwrap()),
            base64(certificate.pem().replace('\r', "")),
        )
    }

    /// A bundle of format 0.3, from a log with this one entry.
    pub fn bundle(&self, signer: &Identity, data: &[u8]) -> String {
        let (certificate, key) = self.certify(signer, Duration::ZERO);
        let (signature, hash) = (base64(key.sign(data).unwrap()), Sha256::digest(data));
        let entry = json!({ "apiVersion": "0.0.1", "kind": "hashedrekord", "spec": {
            "data": { "hash": { "algorithm": "sha256", "value": hex::encode(hash) } },
            "signature": { "content": signature, "publicKey": { "content": base64(certificate.pem()) } },
        }})
        .to_string();
        let (id, time) = (
            log_id(&self.signature_log),
            rcgen::date_time_ymd(2025, 6, 2).unix_timestamp() + 60,
        );
        let sign = |text: &str| self.signature_log.sign(text.as_bytes()).unwrap();
        let promise = json!({ "body": base64(&entry), "integratedTime": time, "logID": hex::encode(&id), "logIndex": 0 });
        let root = base64(Sha256::digest([b"\0", entry.as_bytes()].concat()));
        let state = format!("log.example.test - 1\n1\n{root}\n");
        let checkpoint = format!(
            "{state}\n\u{2014} log.example.test {}\n",
            base64([&id[..4], &sign(&state)].concat())
        );
        json!({
            "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
            "verificationMaterial": {
                "certificate": { "rawBytes": base64(certificate.der()) },
                "tlogEntries": [{
                    "logIndex": "0",
                    "logId": { "keyId": base64(&id) },
                    "kindVersion": { "kind": "hashedrekord", "version": "0.0.1" },
                    "integratedTime": time.to_string(),
                    "inclusionPromise": { "signedEntryTimestamp": base64(sign(&promise.to_string())) },
                    "inclusionProof": {
                        "logIndex": "0", "treeSize": "1", "rootHash": root, "hashes": [],
                        "checkpoint": { "envelope": checkpoint },
                    },
                    "canonicalizedBody": base64(&entry),
                }],
            },
            "messageSignature": {
                "messageDigest": { "algorithm": "SHA2_256", "digest": base64(hash) },
                "signature": signature,
            },
        })
        .to_string()
    }

    /// Issues the certificate twice: the log signs the first, and the second carries that signature.
    fn certify(
        &self,
        Identity { issuer, name }: &Identity,
        delay: Duration,
    ) -> (Certificate, KeyPair) {
        let (mut parameters, key) = (CertificateParams::default(), new_key());
        parameters.not_before = rcgen::date_time_ymd(2025, 6, 2);
        parameters.not_after = parameters.not_before + Duration::from_secs(600);
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::CodeSigning];
        let kind = if name.starts_with("https://") {
            SanType::URI
        } else {
            SanType::Rfc822Name
        };
        parameters.subject_alt_names = vec![kind(name.as_str().try_into().unwrap())];
        let (text, bytes) = (0x0c, 0x04);
        parameters.custom_extensions = vec![CustomExtension::from_oid_content(
            &ISSUER_EXTENSION,
            der(text, issuer.as_bytes()),
        )];

        // The part that is signed comes first, and both it and the whole have a header of four bytes.
        let first = parameters.signed_by(&key, &self.authority).unwrap();
        let contents =
            &first.der()[4..8 + usize::from(u16::from_be_bytes([first.der()[6], first.der()[7]]))];
        let time = ((parameters.not_before + delay).unix_timestamp() * 1000).to_be_bytes();
        let authority = Sha256::digest(self.authority.key().subject_public_key_info());
        // RFC 6962, section 3.2.
        let message = [
            &[0, 0][..],
            &time,
            &[0, 1],
            &authority,
            &with_length(3, contents),
            &[0, 0],
        ]
        .concat();
        let signature = with_length(2, &self.certificate_log.sign(&message).unwrap());
        let entry = [
            &[0][..],
            &log_id(&self.certificate_log),
            &time,
            &[0, 0, 4, 3],
            &signature,
        ]
        .concat();
        let list = der(bytes, &with_length(2, &with_length(2, &entry)));
        parameters
            .custom_extensions
            .push(CustomExtension::from_oid_content(&LOG_EXTENSION, list));
        (parameters.signed_by(&key, &self.authority).unwrap(), key)
    }
}
