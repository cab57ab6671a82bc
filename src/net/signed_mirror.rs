//! With `mirror_key`, the mirror's signed manifest decides what may be read, and what its bytes
//! must be.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, ErrorKind, Result};
use iacup_shims::model::{Age, Sha256, Timestamp};
use iacup_shims::settings::Rule;

use super::failure::{Failure, FailureKind};
use super::manifest::{LAST_SIGNED, MANIFEST, MirrorManifest, SIGNATURE};
use super::reply::Reply;
use crate::trust::{MinisignKey, Verifier};

/// The mirror as it was when it was last signed.
#[derive(Debug)]
pub struct SignedState {
    files: BTreeMap<String, Sha256>,
    /// Whether the mirror has been refreshed, and the refresh is not signed yet.
    pub is_superseded: bool,
    /// The time in the signature's trusted comment, where minisign puts it unless it is given
    /// another comment.
    signed_at: Option<Timestamp>,
}

impl SignedState {
    /// Reads the manifest that `key` has signed. `fetch` reads a file of the mirror, unchecked.
    pub fn load(key: &MinisignKey, fetch: impl Fn(&str) -> Result<Reply, Failure>) -> Result<Self> {
        // The signature is read first: a refresh puts the manifest that it belongs to aside before
        // changing anything.
        let signature = fetch(SIGNATURE).map_err(unreadable)?;
        let current = fetch(MANIFEST).map_err(unreadable)?;

        let Err(cause) = key.verify(&current.body, &signature.body) else {
            return Self::of_verified(key, &current, &signature);
        };

        if let Ok(last_signed) = fetch(LAST_SIGNED)
            && key.verify(&last_signed.body, &signature.body).is_ok()
        {
            let mut state = Self::of_verified(key, &last_signed, &signature)?;
            state.is_superseded = true;
            return Ok(state);
        }

        let message = format!("bad signature on {}: {cause}", current.place);
        let help =
            "nothing is taken from this mirror; check mirror_key, and tell whoever runs the mirror";
        Err(Error::untrusted(message).help(help))
    }

    /// Reads a `manifest` whose `signature` has been checked.
    fn of_verified(key: &MinisignKey, manifest: &Reply, signature: &Reply) -> Result<Self> {
        let verifier = Verifier::Minisign(key.clone());
        let proof = verifier.verify(&manifest.body, &signature.body).ok();
        Ok(Self {
            files: MirrorManifest::parse(&manifest.body, &manifest.place)?.files,
            is_superseded: false,
            signed_at: proof.and_then(|proof| proof.provenance.signing_time()),
        })
    }

    /// Returns the signed hash of the file at `path`. A file that is not listed counts as absent.
    pub fn hash(&self, path: &str) -> Result<Sha256, Failure> {
        if let Some(hash) = self.files.get(path) {
            return Ok(*hash);
        }
        let message = format!("{path} is not covered by the mirror's signed manifest");
        let help = "ask whoever runs the mirror to add it, and to sign the manifest again";
        Err(Failure {
            kind: FailureKind::Absent,
            error: Error::unavailable(message).help(help),
        })
    }
}

/// The error for a manifest or a signature that could not be fetched.
fn unreadable(failure: Failure) -> Error {
    // The kind is never `Unavailable`, which would let `init` leave the providers to Terraform.
    let kind = if failure.is_absent() || failure.error.kind() == ErrorKind::UntrustedServer {
        ErrorKind::Untrusted
    } else {
        ErrorKind::Invalid
    };
    let message = "mirror_key is set, and the mirror's signed manifest cannot be read";
    let help = format!("whoever runs the mirror signs it with `minisign -Sm {MANIFEST}`");
    Error::of_kind(kind, message)
        .note(failure.error.message())
        .help(help)
}

/// Refuses a mirror unless it is known to have been signed within `max_age`. `state` is `None` for
/// a mirror that is used without `mirror_key`.
pub fn check_age(state: Option<&SignedState>, max_age: Age, rule: &Rule) -> Result<()> {
    let Some(state) = state else {
        let problem = "the mirror's age is not known without its signature";
        return Err(refused_by(rule, problem).help("set mirror_key"));
    };

    let sign_again = format!(
        "ask whoever runs the mirror to refresh it, and to sign it again with \
         `minisign -Sm {MANIFEST}`"
    );
    let Some(signed_at) = state.signed_at else {
        let problem = "the mirror's signature does not say when it was made";
        return Err(refused_by(rule, problem).help(sign_again + ", without -t"));
    };
    if signed_at.after(max_age) < Timestamp::now() {
        let problem = format!("the mirror was last signed at {signed_at}, which is too long ago");
        return Err(refused_by(rule, &problem).help(sign_again));
    }
    Ok(())
}

fn refused_by(rule: &Rule, problem: &str) -> Error {
    Error::of_kind(ErrorKind::Denied, problem).note(format!("refused by {rule}"))
}

/// The error for a file whose `actual` hash is not the `signed` one.
pub fn differs(place: &str, signed: Sha256, actual: Sha256) -> Error {
    let help = "it was refused; tell whoever runs the mirror, who can check it with \
                `iacup mirror --verify`";
    Error::untrusted(format!("{place} differs from the mirror's signed manifest"))
        .note(format!("signed: {signed}"))
        .note(format!("found: {actual}"))
        .help(help)
}
