//! Fetching a release's signature, and checking it against the keys or the identity that may sign for the tool.

use iacup_shims::base::Result;
use iacup_shims::model::{Platform, Sha256, Version};

use super::definition::Definition;
use super::layout::ReleaseLayout;
use crate::net::{Failure, Reply};
use crate::sources::Clients;
use crate::sources::signature::{bad_signature, bad_signature_on, missing_signature};
use crate::trust::{Keyring, Proof, Sigstore, Verifier};

/// The files that vouch for a checksum list or a build.
pub struct Signature<'a> {
    clients: &'a Clients,
    definition: &'a Definition,
    version: &'a Version,
    /// The place of what is signed.
    signed: &'a str,
    signature: Reply,
    certificate: Option<Reply>,
}

impl<'a> Signature<'a> {
    /// `None` if the release has none, and need not have one.
    pub fn fetch(
        clients: &'a Clients,
        (definition, layout): (&'a Definition, &ReleaseLayout),
        (version, platform): (&'a Version, Platform),
        signed: &'a str,
    ) -> Result<Option<Self>> {
        let required = |failure: Failure| match failure.is_absent() {
            true => missing_signature(signed, failure.error),
            false => failure.error,
        };
        let urls = layout.signatures(version, platform)?;
        if urls.is_empty() {
            return Ok(None);
        }
        let signature = match clients.network.get_first(&urls) {
            Err(failure) if layout.signature_optional && failure.may_be_absent() => {
                return Ok(None);
            }
            outcome => outcome.map_err(required)?,
        };
        let certificate = layout
            .certificate(version, platform)?
            .map(|url| clients.network.get(&url));
        let certificate = certificate.transpose().map_err(required)?;
        Ok(Some(Self {
            clients,
            definition,
            version,
            signed,
            signature,
            certificate,
        }))
    }

    pub fn check_list(&self, list: &Reply) -> Result<Proof> {
        let Self {
            clients,
            definition,
            signature,
            ..
        } = self;
        let name = definition.tool.name();
        let verifier = match (
            self.sigstore()?,
            &definition.minisign_key,
            clients.vendor_key(&definition.tool)?,
        ) {
            (Some(sigstore), ..) => Verifier::Sigstore(sigstore),
            (None, Some(key), _) => Verifier::Minisign(key.clone()),
            (None, None, Some(vendor)) => {
                return vendor.check(name, Keyring::default(), list, signature);
            }
            (None, None, None) => Verifier::OpenPgp(clients.keys.keys_for(name)?),
        };
        verifier
            .verify(&list.body, &signature.body)
            .map_err(|refusal| bad_signature(list, signature, &refusal, name))
    }

    /// The download is later held to `hash`, so the signature is checked against that. `None` without `sigstore`, which
    /// a definition with `signs = "build"` always has.
    pub fn check_build(&self, hash: Sha256) -> Result<Option<Proof>> {
        let outcome = self
            .sigstore()?
            .map(|sigstore| sigstore.verify(hash, &self.signature.body))
            .transpose();
        outcome.map_err(|refusal| {
            bad_signature_on(
                self.signed,
                &self.signature,
                &refusal,
                self.definition.tool.name(),
            )
        })
    }

    pub fn into_documents(self) -> impl Iterator<Item = Reply> {
        [self.signature].into_iter().chain(self.certificate)
    }

    fn sigstore(&self) -> Result<Option<Sigstore>> {
        let Some(signer) = self.definition.sigstore_signer(self.version) else {
            return Ok(None);
        };
        let roots = self.clients.keys.roots_for(self.definition.tool.name())?;
        Ok(Some(Sigstore {
            roots,
            signer,
            certificate: self.certificate.as_ref().map(|reply| reply.body.clone()),
        }))
    }
}
