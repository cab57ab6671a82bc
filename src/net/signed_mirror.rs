//! With `mirror_key`, the mirror's signed manifest decides what may be read, and what its bytes must be.

use super::manifest::{LAST_SIGNED, MANIFEST, MirrorManifest, SIGNATURE};
use std::collections::BTreeMap;

use iacup_shims::base::{Error, ErrorKind, Result};
use iacup_shims::model::{Age, Sha256, Timestamp};
use iacup_shims::settings::Rule;

use super::{Failure, FailureKind, Reply};
use crate::trust::{MinisignKey, Verifier};

#[derive(Debug)]
pub struct SignedState {
    files: BTreeMap<String, Sha256>,
    /// The mirror has been refreshed, and the refresh is not signed yet.
    pub is_superseded: bool,
    /// From the trusted comment of the signature, where minisign puts it unless it is given another comment.
    signed_at: Option<Timestamp>,
}

impl SignedState {
    /// `fetch` reads a file of the mirror, unchecked.
    pub fn load(key: &MinisignKey, fetch: impl Fn(&str) -> Result<Reply, Failure>) -> Result<Self> {
        let required = |path| {
            fetch(path).map_err(|failure| {
                // This is never `Unavailable`, which would let `init` leave the providers to Terraform.
                let is_untrusted =
                    failure.is_absent() || failure.error.kind() == ErrorKind::UntrustedServer;
                let kind = if is_untrusted {
                    ErrorKind::Untrusted
                } else {
                    ErrorKind::Invalid
                };
                Error::of_kind(
                    kind,
                    "mirror_key is set, and the mirror's signed manifest cannot be read",
                )
                .note(failure.error.message())
                .help(format!(
                    "whoever runs the mirror signs it with `minisign -Sm {MANIFEST}`"
                ))
            })
        };
        // The signature is read first: a refresh puts the manifest that it belongs to aside before changing anything.
        let (signature, current) = (required(SIGNATURE)?, required(MANIFEST)?);
        let (signed, is_superseded) = match key.verify(&current.body, &signature.body) {
            Ok(_) => (current, false),
            Err(cause) => {
                match fetch(LAST_SIGNED)
                    .ok()
                    .filter(|last| key.verify(&last.body, &signature.body).is_ok())
                {
                    Some(last) => (last, true),
                    None => {
                        return Err(Error::untrusted(format!("bad signature on {}: {cause}", current.place)).help(
                            "nothing is taken from this mirror; check mirror_key, and tell whoever runs the mirror",
                        ));
                    }
                }
            }
        };
        let proof = Verifier::Minisign(key.clone())
            .verify(&signed.body, &signature.body)
            .ok();
        let signed_at = proof
            .and_then(|proof| proof.signed_at)
            .map(Timestamp::from_seconds);
        Ok(Self {
            files: MirrorManifest::parse(&signed.body, &signed.place)?.files,
            is_superseded,
            signed_at,
        })
    }

    pub fn hash(&self, path: &str) -> Result<Sha256, Failure> {
        self.files.get(path).copied().ok_or_else(|| Failure {
            kind: FailureKind::Absent,
            error: Error::unavailable(format!(
                "{path} is not covered by the mirror's signed manifest"
            ))
            .help("ask whoever runs the mirror to add it, and to sign the manifest again"),
        })
    }
}

/// `state` is `None` for a mirror that is used without `mirror_key`.
pub fn check_age(state: Option<&SignedState>, (most, rule): &(Age, Rule)) -> Result<()> {
    let sign = format!(
        "ask whoever runs the mirror to refresh it, and to sign it again with `minisign -Sm {MANIFEST}`"
    );
    let (problem, help) = match state.map(|state| state.signed_at) {
        Some(Some(time)) if time.after(*most) >= Timestamp::now() => return Ok(()),
        Some(Some(time)) => (
            format!("the mirror was last signed at {time}, which is too long ago"),
            sign,
        ),
        Some(None) => (
            "the mirror's signature does not say when it was made".to_owned(),
            sign + ", without -t",
        ),
        None => (
            "the mirror's age is not known without its signature".to_owned(),
            "set mirror_key".to_owned(),
        ),
    };
    Err(Error::of_kind(ErrorKind::Denied, problem)
        .note(format!("refused by {rule}"))
        .help(help))
}

pub fn differs(place: &str, signed: Sha256, found: Sha256) -> Error {
    Error::untrusted(format!("{place} differs from the mirror's signed manifest"))
        .note(format!("signed: {signed}"))
        .note(format!("found: {found}"))
        .help("it was refused; tell whoever runs the mirror, who can check it with `iacup mirror --verify`")
}
