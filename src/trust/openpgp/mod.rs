//! Detached OpenPGP signatures. The `pgp` crate does the cryptography; which key may sign, and
//! when, is decided here.

mod fingerprint;
mod keyring;
mod self_signatures;
mod signer;

pub use fingerprint::Fingerprint;
pub use keyring::Keyring;
