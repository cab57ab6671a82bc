//! A vendor's OpenPGP key, which is known by its fingerprint.
//!
//! A newer edition of the key may have another subkey or a later expiry. Whoever supplies it, only what the key itself
//! has certified counts, so one is fetched when a signature needs it.

use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Result};
use url::Url;

use super::Clients;
use super::signature::bad_signature;
use crate::net::{Reply, mirror_path};
use crate::store::{Artifact, Records};
use crate::trust::{Fingerprint, Keyring, Proof, Refusal, Verifier, embedded_key};

pub struct VendorKey<'a> {
    pub clients: &'a Clients,
    pub fingerprint: &'a Fingerprint,
    /// Where the vendor publishes it.
    pub url: Option<&'a Url>,
}

fn needs_newer_edition(outcome: &Result<Proof, Refusal>) -> bool {
    matches!(outcome, Err(Refusal::UnknownKey(_) | Refusal::Expired(_)))
}

impl VendorKey<'_> {
    /// Checks a checksum list against every edition of this key, and against the keys under `[trust]` for `subject`.
    /// `offered` came with the release, and only an edition of this key is taken from it.
    pub fn check(
        &self,
        subject: &str,
        offered: Keyring,
        list: &Reply,
        signature: &Reply,
    ) -> Result<Proof> {
        let verify =
            |keys: &Keyring| Verifier::OpenPgp(keys.clone()).verify(&list.body, &signature.body);
        // `[trust]` names a provider by its namespace.
        let advised = subject
            .rsplit_once('/')
            .map_or(subject, |(namespace, _)| namespace);
        let refused = |refusal| bad_signature(list, signature, &refusal, advised);
        let mut keys = self.clients.keys.keys_for(subject)?;
        let embedded = embedded_key(self.fingerprint).map(|text| text.as_bytes().to_vec());
        embedded
            .iter()
            .cloned()
            .chain(self.kept())
            .for_each(|bytes| keys.add(self.edition_in(&bytes).unwrap_or_default()));
        let mut outcome = verify(&keys);
        if let Some(edition) = offered
            .only(self.fingerprint)
            .filter(|_| needs_newer_edition(&outcome))
        {
            keys.add(edition);
            outcome = verify(&keys);
        }
        if !needs_newer_edition(&outcome) {
            return outcome.map_err(refused);
        }
        let (edition, reply) = match self.fetch() {
            Ok(Some(fetched)) => fetched,
            Ok(None) => return outcome.map_err(refused),
            Err(error) if embedded.is_none() => {
                return Err(error.note(format!("needed for {}", signature.place)));
            }
            // This stays a failed check, so that `init` does not leave the provider to Terraform.
            Err(error) => {
                let note = format!(
                    "no newer edition of the vendor's key was found: {}",
                    error.message()
                );
                return outcome.map_err(|refusal| refused(refusal).note(note));
            }
        };
        keys.add(edition);
        let outcome = verify(&keys);
        if !needs_newer_edition(&outcome)
            && let Err(error) = self.clients.store.write(&self.file_in_home(), &reply.body)
        {
            self.clients.terminal.detail(error.message());
        }
        outcome.map_err(refused)
    }

    /// What a mirror's clients need of this key to check `artifact`. An embedded key takes no request.
    pub fn mirror_files(&self, artifact: &Artifact) -> Result<Vec<(String, Vec<u8>)>> {
        let is_signer = artifact.provenance.signer == Some(self.fingerprint.to_string());
        let Some(url) = self.url.filter(|_| is_signer) else {
            return Ok(Vec::new());
        };
        let Some(embedded) = embedded_key(self.fingerprint) else {
            let fetched = self.fetch()?.map(|(_, reply)| reply.body.to_vec());
            return Ok(Vec::from_iter(Some(mirror_path(url)?).zip(fetched)));
        };
        // An older iacup looks for the key at its URL. A newer edition has a path of its own, since another package of
        // this run may be the first to need it.
        let newer = self
            .kept()
            .find(|kept| kept != embedded.as_bytes())
            .map(|kept| (self.file_in_mirror(), kept));
        Ok([(mirror_path(url)?, embedded.into())]
            .into_iter()
            .chain(newer)
            .collect())
    }

    fn edition_in(&self, bytes: &[u8]) -> Option<Keyring> {
        Keyring::parse(bytes).ok()?.only(self.fingerprint)
    }

    /// The editions that earlier runs fetched.
    fn kept(&self) -> impl Iterator<Item = Vec<u8>> {
        self.clients
            .settings
            .home
            .layers()
            .filter_map(|layer| fs::read(layer.join(self.file_in_home())).ok())
    }

    fn fetch(&self) -> Result<Option<(Keyring, Reply)>> {
        let (network, Some(url)) = (&self.clients.network, self.url) else {
            return Ok(None);
        };
        let reply = match network.get_from_mirror(&self.file_in_mirror()) {
            Some(Err(failure)) if failure.may_be_absent() => network.get_once(url)?,
            found => found.unwrap_or_else(|| network.get_once(url))?,
        };
        let edition = self.edition_in(&reply.body).ok_or_else(|| {
            Error::untrusted(format!("{} does not hold the key with fingerprint {}", reply.place, self.fingerprint))
                .help("nothing was installed; if the vendor has a new key, update iacup or add that key under [trust]")
        })?;
        Ok(Some((edition, reply)))
    }

    fn file_in_home(&self) -> PathBuf {
        Path::new(Records::Keys.folder()).join(format!("{}.asc", self.fingerprint))
    }

    fn file_in_mirror(&self) -> String {
        format!("_iacup/keys/{}.asc", self.fingerprint)
    }
}
