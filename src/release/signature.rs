//! Checking a tool's checksum list against the keys that may sign for it.

use std::fs;
use std::path::Path;

use iacup_shims::{Error, Result};

use crate::catalog::Definition;
use crate::manager::Manager;
use crate::net::Reply;
use crate::store::Records;
use crate::verify::openpgp::{Fingerprint, Keyring, Refusal};

impl Manager {
    /// Returns who signed.
    pub(super) fn check_signature(&self, tool: &Definition, list: &Reply, signature: &Reply) -> Result<String> {
        match &tool.minisign_key {
            Some(key) => key
                .verify(&list.body, &signature.body)
                .map(|_| key.text.clone())
                .map_err(|cause| bad_signature(list, signature, &Refusal::Invalid(cause), "")),
            None => {
                let outcome = self.check_openpgp(tool, list, signature)?;
                outcome
                    .map(|signer| signer.to_string())
                    .map_err(|refusal| bad_signature(list, signature, &refusal, tool.tool.name()))
            }
        }
    }

    fn check_openpgp(
        &self,
        tool: &Definition,
        list: &Reply,
        signature: &Reply,
    ) -> Result<Result<Fingerprint, Refusal>> {
        let mut ring = self.trust.keys_for(tool.tool.name(), tool.fingerprint.as_ref())?;
        if let Some(fingerprint) = &tool.fingerprint {
            for layer in self.context.home.layers() {
                let kept = fs::read(layer.join(kept_key_file(fingerprint))).ok();
                ring.add(kept.and_then(|bytes| Keyring::parse(&bytes).ok()?.only(fingerprint)).unwrap_or_default());
            }
        }
        let outcome = ring.verify(&list.body, &signature.body);
        // A newer edition of the vendor's key may have another subkey or a later expiry.
        let Err(refusal @ (Refusal::UnknownKey(_) | Refusal::Expired(_))) = &outcome else { return Ok(outcome) };
        let vendors =
            self.vendor_key(tool).map_err(|error| error.note(format!("needed for {}: {refusal}", signature.place)))?;
        let Some((vendors, _)) = vendors else { return Ok(outcome) };
        ring.add(vendors);
        Ok(ring.verify(&list.body, &signature.body))
    }

    /// Fetches the vendor's key, accepts it only by its fingerprint, and keeps it.
    pub fn vendor_key(&self, tool: &Definition) -> Result<Option<(Keyring, Reply)>> {
        let (Some(fingerprint), Some(url)) = (&tool.fingerprint, &tool.key_url) else { return Ok(None) };
        let reply = self.fetch_once(url)?;
        let ring = Keyring::parse(&reply.body)
            .ok()
            .and_then(|ring| ring.only(fingerprint))
            .filter(Keyring::has_signing_key)
            .ok_or_else(|| {
                Error::new(format!("{} does not hold the key with fingerprint {fingerprint}", reply.place)).help(
                    "nothing was installed; if the vendor has a new key, update iacup or add that key under [trust]",
                )
            })?;
        if let Err(error) = self.store.write(&kept_key_file(fingerprint), &reply.body) {
            self.terminal.detail(error.message());
        }
        Ok(Some((ring, reply)))
    }
}

fn kept_key_file(fingerprint: &Fingerprint) -> std::path::PathBuf {
    Path::new(Records::Keys.folder()).join(format!("{fingerprint}.asc"))
}

/// `subject` is the key of `[trust]` under which another OpenPGP key could be accepted.
pub fn bad_signature(list: &Reply, signature: &Reply, refusal: &Refusal, subject: &str) -> Error {
    let advice = match refusal {
        Refusal::UnknownKey(_) => {
            format!("if these are your own builds, list their key under [trust] for \"{subject}\"")
        }
        Refusal::Expired(_) => {
            format!("if the key has been extended, update iacup or list it under [trust] for \"{subject}\"")
        }
        Refusal::Invalid(_) => "tell whoever runs that source".to_owned(),
    };
    Error::new(format!("bad signature on {}: {refusal}", list.place))
        .note(format!("the signature is {}", signature.place))
        .help(format!("nothing was installed; {advice}"))
}

pub fn missing_signature(list: &Reply, cause: Error) -> Error {
    Error::new(format!("the signature of {} is missing", list.place))
        .note(cause.message())
        .help("this release is signed, so it is not installed without; a mirror must carry the signature too")
}
