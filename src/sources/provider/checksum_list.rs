//! A provider's checksum list, and the keys that may have signed it.

use iacup_shims::base::Result;
use iacup_shims::model::{Assurance, Provenance, ProviderAddress, Tool};
use url::Url;

use super::naming::is_hashicorps;
use crate::net::{Failure, Reply};
use crate::sources::Clients;
use crate::sources::signature::{bad_signature, missing_signature};
use crate::sources::vendor_key::VendorKey;
use crate::sys::concurrent;
use crate::trust::{Checksums, Keyring, Refusal, Verifier};

/// A good signature on a checksum list, and what it proves.
pub struct ListSignature {
    pub provenance: Provenance,
    pub reply: Reply,
}

/// The hashes in a checksum list, which may also have lines without one.
pub struct ListedHashes {
    pub checksums: Checksums,
    pub is_on_every_line: bool,
}

impl ListedHashes {
    pub fn parse(list: &Reply) -> Result<Self> {
        let parsed = Checksums::parse_leniently(&list.body, &list.place);
        parsed.map(|(checksums, is_on_every_line)| Self {
            checksums,
            is_on_every_line,
        })
    }
}

/// Fetches a checksum list, and at the same time its signature, which `check` then finds at hand.
pub fn fetch(clients: &Clients, list: &Url, signature: Option<&Url>) -> Result<Reply, Failure> {
    let mut urls = vec![list];
    if let Some(signature) = signature {
        urls.push(signature);
    }
    let mut replies = concurrent::map(&urls, |url| clients.network.get_once(url));
    replies.swap_remove(0)
}

/// Checks a checksum list against the keys that are trusted for `address`, or else against the
/// registry's own. A provider of HashiCorp's is never accepted on the registry's word.
pub fn check(
    clients: &Clients,
    address: &ProviderAddress,
    list: &Reply,
    signature_url: &Url,
    registry_keys: Keyring,
) -> Result<ListSignature> {
    let signature = match clients.network.get_once(signature_url) {
        Err(failure) if failure.may_be_absent() => {
            return Err(missing_signature(&list.place, failure.error));
        }
        outcome => outcome?,
    };

    let provenance = match vendor_key(clients, address)? {
        Some(key) => {
            let proof = key.check(&address.to_string(), registry_keys, list, &signature)?;
            proof.provenance
        }
        None => check_without_vendor_key(clients, address, list, &signature, registry_keys)?,
    };
    Ok(ListSignature {
        provenance,
        reply: signature,
    })
}

fn check_without_vendor_key(
    clients: &Clients,
    address: &ProviderAddress,
    list: &Reply,
    signature: &Reply,
    registry_keys: Keyring,
) -> Result<Provenance> {
    let verify = |keys| Verifier::OpenPgp(keys).verify(&list.body, &signature.body);
    let namespace = format!("{}/{}", address.host(), address.namespace());
    let refused = |refusal| bad_signature(list, signature, &refusal, &namespace);

    let trusted_keys = clients.keys.keys_for(&address.to_string())?;
    match verify(trusted_keys) {
        Ok(proof) => Ok(proof.provenance),
        Err(Refusal::UnknownKey(_)) => {
            let proof = verify(registry_keys).map_err(refused)?;
            Ok(proof.provenance.with_assurance(Assurance::RegistryKey))
        }
        Err(refusal) => Err(refused(refusal)),
    }
}

/// The key of a provider's vendor, if iacup knows it. HashiCorp signs its providers with the key
/// of Terraform.
pub fn vendor_key<'a>(
    clients: &'a Clients,
    address: &ProviderAddress,
) -> Result<Option<VendorKey<'a>>> {
    let key_of_terraform = clients.vendor_key(&Tool::TERRAFORM)?;
    if is_hashicorps(address) {
        Ok(key_of_terraform)
    } else {
        Ok(None)
    }
}
