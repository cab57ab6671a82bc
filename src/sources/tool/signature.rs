//! Checking a tool's checksum list against the keys that may sign for it.

use crate::sources::signature::bad_signature;
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Result};

use super::ToolSource;
use super::definition::Definition;
use crate::net::Reply;
use crate::store::Records;
use crate::trust::{Fingerprint, Keyring, Proof, Refusal, Verifier};

pub fn check_signature(source: &ToolSource, tool: &Definition, list: &Reply, signature: &Reply) -> Result<Proof> {
    let verify = |verifier: Verifier| verifier.verify(&list.body, &signature.body);
    let refused = |refusal| bad_signature(list, signature, &refusal, tool.tool.name());
    if let Some(key) = &tool.minisign_key {
        return verify(Verifier::Minisign(key.clone())).map_err(refused);
    }
    let mut keys = source.clients.keys.keys_for(tool.tool.name(), tool.fingerprint.as_ref())?;
    if let Some(fingerprint) = &tool.fingerprint {
        for layer in source.clients.settings.home.layers() {
            let kept = fs::read(layer.join(kept_key_file(fingerprint))).ok();
            keys.add(kept.and_then(|bytes| Keyring::parse(&bytes).ok()?.only(fingerprint)).unwrap_or_default());
        }
    }
    let outcome = verify(Verifier::OpenPgp(keys.clone()));
    // A newer edition of the vendor's key may have another subkey or a later expiry.
    if let Err(refusal @ (Refusal::UnknownKey(_) | Refusal::Expired(_))) = &outcome {
        let needed = |error: Error| error.note(format!("needed for {}: {refusal}", signature.place));
        if let Some((newer, _)) = vendor_key(source, tool).map_err(needed)? {
            keys.add(newer);
            return verify(Verifier::OpenPgp(keys)).map_err(refused);
        }
    }
    outcome.map_err(refused)
}

/// Fetches the vendor's key, accepts it only by its fingerprint, and keeps it.
pub fn vendor_key(source: &ToolSource, tool: &Definition) -> Result<Option<(Keyring, Reply)>> {
    let (Some(fingerprint), Some(url)) = (&tool.fingerprint, &tool.key_url) else { return Ok(None) };
    let reply = source.clients.network.get_once(url)?;
    let keys = Keyring::parse(&reply.body).ok().and_then(|keys| keys.only(fingerprint));
    let keys = keys.filter(Keyring::has_signing_key).ok_or_else(|| {
        Error::untrusted(format!("{} does not hold the key with fingerprint {fingerprint}", reply.place))
            .help("nothing was installed; if the vendor has a new key, update iacup or add that key under [trust]")
    })?;
    if let Err(error) = source.clients.store.write(&kept_key_file(fingerprint), &reply.body) {
        source.clients.terminal.detail(error.message());
    }
    Ok(Some((keys, reply)))
}

fn kept_key_file(fingerprint: &Fingerprint) -> PathBuf {
    Path::new(Records::Keys.folder()).join(format!("{fingerprint}.asc"))
}
