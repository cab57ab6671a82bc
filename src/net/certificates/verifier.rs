//! Checking a server's certificate. As in Go, it may be issued by a trusted certificate, or be one
//! itself.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::ecdsa;

#[derive(Debug)]
pub struct Verifier {
    /// Every authority that may issue a server's certificate.
    roots: RootCertStore,
    /// The system's and the user's certificates, any of which a server may present as its own.
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// Trusts `roots` as issuers, and `trusted` both as issuers and in themselves.
    pub fn new(mut roots: RootCertStore, trusted: Vec<CertificateDer<'static>>) -> Self {
        let borrowed = trusted
            .iter()
            .map(|certificate| CertificateDer::from(&certificate[..]));
        roots.add_parsable_certificates(borrowed);
        Self {
            roots,
            trusted,
            algorithms: ecdsa::all_algorithms(),
        }
    }

    fn is_trusted_in_itself(&self, presented: &CertificateDer<'_>) -> bool {
        self.trusted
            .iter()
            .any(|trusted| trusted[..] == presented[..])
    }

    /// Checks the dates of a certificate that needs no issuer.
    ///
    /// `webpki` checks them before it objects that the certificate is an authority's, as those of
    /// `openssl req -x509` are, and before it looks for an issuer. So either of those objections
    /// means that the dates are good.
    fn check_alone(&self, certificate: &ParsedCertificate<'_>, now: UnixTime) -> Result<(), Error> {
        let no_roots = RootCertStore::empty();
        let outcome = verify_server_cert_signed_by_trust_anchor(
            certificate,
            &no_roots,
            &[],
            now,
            self.algorithms.all,
        );
        match outcome {
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => Ok(()),
            Err(Error::InvalidCertificate(problem)) if is_authority_as_server(&problem) => Ok(()),
            outcome => outcome,
        }
    }
}

/// Whether `problem` is that a server presents an authority's certificate as its own.
fn is_authority_as_server(problem: &CertificateError) -> bool {
    let CertificateError::Other(cause) = problem else {
        return false;
    };
    matches!(
        cause.0.downcast_ref(),
        Some(webpki::Error::CaUsedAsEndEntity)
    )
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(presented)?;

        if self.is_trusted_in_itself(presented) {
            self.check_alone(&parsed, now)?;
        } else {
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }

        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
