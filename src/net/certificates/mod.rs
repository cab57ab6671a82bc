//! The certificate authorities to trust: Mozilla's, the system's, and those in SSL_CERT_FILE and SSL_CERT_DIR.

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

/// With no `env` it trusts no authority, which is enough for plain HTTP.
pub fn tls_config(env: Option<&Environment>) -> Result<ClientConfig> {
    let (mut roots, mut trusted) = (RootCertStore::empty(), Vec::new());
    if let Some(env) = env {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        trusted.extend(system_certificates());
        #[cfg(target_os = "macos")]
        trusted.extend(keychain::certificates());
        trusted.extend(named_certificates(env)?);
    }
    let builder = ClientConfig::builder_with_provider(Arc::new(cryptography()));
    let builder = builder
        .with_safe_default_protocol_versions()
        .map_err(|cause| Error::new(format!("cannot set up TLS: {cause}")))?;
    let verifier = Arc::new(verifier::Verifier::new(roots, trusted));
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(verifier)
        .with_no_client_auth())
}

fn certificates_in(path: &Path) -> Vec<CertificateDer<'static>> {
    let file = path
        .is_file()
        .then(|| fs::read(path).ok())
        .flatten()
        .unwrap_or_default();
    CertificateDer::pem_slice_iter(&file).flatten().collect()
}

fn named_certificates(env: &Environment) -> Result<Vec<CertificateDer<'static>>> {
    let mut certificates = Vec::new();
    if let Some(path) = env.path("SSL_CERT_FILE") {
        certificates = certificates_in(&path);
        if certificates.is_empty() {
            return Err(Error::new(format!(
                "SSL_CERT_FILE: no certificate can be read from {}",
                path.display()
            ))
            .help("point it at a file of PEM certificates, or unset it"));
        }
    }
    for folder in std::env::split_paths(env.get("SSL_CERT_DIR").unwrap_or_default()) {
        certificates.extend(
            fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .flat_map(|entry| certificates_in(&entry.path())),
        );
    }
    Ok(certificates)
}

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
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}

#[cfg(windows)]
fn system_certificates() -> Vec<CertificateDer<'static>> {
    use schannel::cert_context::{CertContext, ValidUses};
    use schannel::cert_store::CertStore;

    const SERVER_AUTHENTICATION: &str = "1.3.6.1.5.5.7.3.1";
    // The store also holds authorities that may only sign code or time stamps.
    let is_for_servers = |certificate: &CertContext| match certificate.valid_uses() {
        Ok(ValidUses::All) => true,
        Ok(ValidUses::Oids(uses)) => uses.iter().any(|purpose| purpose == SERVER_AUTHENTICATION),
        Err(_) => false,
    };
    // The user's view of this store includes the machine's and those of group policy.
    let Ok(store) = CertStore::open_current_user("ROOT") else {
        return Vec::new();
    };
    let usable = store
        .certs()
        .filter(is_for_servers)
        .filter(|found| found.is_time_valid().unwrap_or(false));
    usable
        .map(|certificate| CertificateDer::from(certificate.to_der().to_vec()))
        .collect()
}

#[allow(
    deprecated,
    reason = "ring is the provider that all eight release targets are built with"
)]
pub fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}
