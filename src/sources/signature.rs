//! The errors for a checksum list or a build whose signature is bad or missing.

use iacup_shims::base::Error;

use crate::net::Reply;
use crate::trust::Refusal;

/// `subject` is the key of `[trust]` under which another OpenPGP key could be accepted.
pub fn bad_signature(list: &Reply, signature: &Reply, refusal: &Refusal, subject: &str) -> Error {
    bad_signature_on(&list.place, signature, refusal, subject)
}

/// The same, for whatever file is at the place `signed`.
pub fn bad_signature_on(
    signed: &str,
    signature: &Reply,
    refusal: &Refusal,
    subject: &str,
) -> Error {
    let advice = match refusal {
        Refusal::UnknownKey(_) => {
            format!("if these are your own builds, list their key under [trust] for \"{subject}\"")
        }
        Refusal::Expired(_) => {
            format!(
                "if the key has been extended, update iacup or list it under [trust] for \"{subject}\""
            )
        }
        Refusal::UnknownAuthority(_) => format!(
            "if Sigstore has a new authority or log, update iacup or name a newer trusted root under [trust] for \"{subject}\""
        ),
        Refusal::Unsupported(_) => {
            "ask its publisher to sign with RSA, Ed25519 or a NIST curve, and gpg's default hash"
                .to_owned()
        }
        Refusal::Invalid(_) => "tell whoever runs that source".to_owned(),
    };
    let problem = if matches!(refusal, Refusal::Unsupported(_)) {
        "cannot check the"
    } else {
        "bad"
    };
    Error::untrusted(format!("{problem} signature on {signed}: {refusal}"))
        .note(format!("the signature is {}", signature.place))
        .help(format!("nothing was installed; {advice}"))
}

pub fn missing_signature(signed: &str, cause: Error) -> Error {
    Error::untrusted(format!("the signature of {signed} is missing"))
        .note(cause.message())
        .help("this release is signed, so it is not installed without; a mirror must carry the signature too")
}
