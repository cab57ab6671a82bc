//! A certificate authority that exists for one test, and vouches for any host.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn generate() -> Self {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters
            .distinguished_name
            .push(DnType::CommonName, "iacup test authority");
        Self(CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self, host: &str) -> (Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        (
            CertificateParams::new([host.to_owned()])
                .unwrap()
                .signed_by(&key, &self.0)
                .unwrap(),
            key,
        )
    }

    pub fn server_for(&self, host: &str) -> Arc<ServerConfig> {
        let (certificate, key) = self.issue(host);
        let key = PrivatePkcs8KeyDer::from(key.serialize_der()).into();
        #[allow(
            deprecated,
            reason = "ring is the provider that iacup itself is built with"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap();
        Arc::new(
            builder
                .with_no_client_auth()
                .with_single_cert(vec![certificate.der().clone()], key)
                .unwrap(),
        )
    }
}

/// A server's certificate like those of `openssl req -x509`, valid only in `year`, and its key. Both are in PEM.
pub fn self_signed_authority(host: &str, year: i32) -> (String, String) {
    let (mut parameters, key) = (
        CertificateParams::new([host.to_owned()]).unwrap(),
        KeyPair::generate().unwrap(),
    );
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    (parameters.not_before, parameters.not_after) = (
        rcgen::date_time_ymd(year, 1, 1),
        rcgen::date_time_ymd(year, 12, 31),
    );
    (
        parameters.self_signed(&key).unwrap().pem(),
        key.serialize_pem(),
    )
}
