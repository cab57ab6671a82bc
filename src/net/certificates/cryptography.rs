//! The cryptography that TLS runs on.

use rustls::crypto::CryptoProvider;

#[allow(
    deprecated,
    reason = "ring is the provider that all eight release targets are built with"
)]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
