//! Checking a tool's checksum list against the keys that may sign for it.

use iacup_shims::base::Result;

use super::definition::Definition;
use crate::net::Reply;
use crate::sources::Clients;
use crate::sources::signature::bad_signature;
use crate::trust::{Keyring, Proof, Verifier};

pub fn check_signature(clients: &Clients, definition: &Definition, list: &Reply, signature: &Reply) -> Result<Proof> {
    let name = definition.tool.name();
    let verifier = match (&definition.minisign_key, clients.vendor_key(&definition.tool)?) {
        (Some(key), _) => Verifier::Minisign(key.clone()),
        (None, Some(vendor)) => return vendor.check(name, Keyring::default(), list, signature),
        (None, None) => Verifier::OpenPgp(clients.keys.keys_for(name)?),
    };
    verifier.verify(&list.body, &signature.body).map_err(|refusal| bad_signature(list, signature, &refusal, name))
}
