//! The certificate authorities to trust: Mozilla's, the system's, and those in SSL_CERT_FILE and
//! SSL_CERT_DIR.

pub mod cryptography;
mod ecdsa;
#[cfg(target_os = "macos")]
mod keychain;
mod verifier;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use iacup_shims::base::{Environment, Error, Result};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use self::verifier::Verifier;

/// Sets up TLS with every authority that is trusted.
pub fn tls_config(env: &Environment) -> Result<ClientConfig> {
    let mut mozilla_roots = RootCertStore::empty();
    mozilla_roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());

    let mut trusted = system_certificates();
    #[cfg(target_os = "macos")]
    trusted.extend(keychain::certificates());
    trusted.extend(ssl_cert_file_certificates(env)?);
    trusted.extend(ssl_cert_dir_certificates(env));

    config_with(Verifier::new(mozilla_roots, trusted))
}

/// Sets up TLS to trust no authority, which is enough for plain HTTP.
pub fn tls_config_for_plain_http() -> Result<ClientConfig> {
    config_with(Verifier::new(RootCertStore::empty(), Vec::new()))
}

fn config_with(verifier: Verifier) -> Result<ClientConfig> {
    let config = ClientConfig::builder_with_provider(Arc::new(cryptography::provider()))
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::new(format!("cannot set up TLS: {cause}")))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    Ok(config)
}

/// Returns the certificates in a PEM file, leaving out whatever cannot be read.
fn certificates_in(path: &Path) -> Vec<CertificateDer<'static>> {
    if !path.is_file() {
        return Vec::new();
    }
    let pem = fs::read(path).unwrap_or_default();
    CertificateDer::pem_slice_iter(&pem).flatten().collect()
}

fn ssl_cert_file_certificates(env: &Environment) -> Result<Vec<CertificateDer<'static>>> {
    let Some(path) = env.path("SSL_CERT_FILE") else {
        return Ok(Vec::new());
    };
    let certificates = certificates_in(&path);
    if certificates.is_empty() {
        let path = path.display();
        let message = format!("SSL_CERT_FILE: no certificate can be read from {path}");
        return Err(Error::new(message).help("point it at a file of PEM certificates, or unset it"));
    }
    Ok(certificates)
}

fn ssl_cert_dir_certificates(env: &Environment) -> Vec<CertificateDer<'static>> {
    let folders = env.get("SSL_CERT_DIR").unwrap_or_default();
    let mut certificates = Vec::new();
    for folder in std::env::split_paths(folders) {
        let Ok(entries) = fs::read_dir(folder) else {
            continue;
        };
        for entry in entries.flatten() {
            certificates.extend(certificates_in(&entry.path()));
        }
    }
    certificates
}

/// Returns the certificates of the first of the distributions' bundles that holds any.
#[cfg(unix)]
fn system_certificates() -> Vec<CertificateDer<'static>> {
    const BUNDLES: [&str; 5] = [
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ];
    BUNDLES
        .iter()
        .map(|path| certificates_in(Path::new(path)))
        .find(|certificates| !certificates.is_empty())
        .unwrap_or_default()
}

/// Returns the current authorities for servers in Windows' store of roots.
#[cfg(windows)]
fn system_certificates() -> Vec<CertificateDer<'static>> {
    // The user's view of this store includes the machine's and those of group policy.
    let Ok(store) = schannel::cert_store::CertStore::open_current_user("ROOT") else {
        return Vec::new();
    };
    store
        .certs()
        .filter(is_for_servers)
        .filter(|certificate| certificate.is_time_valid().unwrap_or(false))
        .map(|certificate| CertificateDer::from(certificate.to_der().to_vec()))
        .collect()
}

/// Whether an authority may vouch for servers. Windows' store also holds some that may only sign
/// code or time stamps.
#[cfg(windows)]
fn is_for_servers(certificate: &schannel::cert_context::CertContext) -> bool {
    use schannel::cert_context::ValidUses;

    const SERVER_AUTHENTICATION: &str = "1.3.6.1.5.5.7.3.1";
    match certificate.valid_uses() {
        Ok(ValidUses::All) => true,
        Ok(ValidUses::Oids(uses)) => uses.iter().any(|purpose| purpose == SERVER_AUTHENTICATION),
        Err(_) => false,
    }
}
