//! "Did you mean" for misspelt names.

use super::{Error, joined};

pub fn closest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    if name.len() > 64 {
        return None;
    }
    let folded = name.to_ascii_lowercase();
    let scored = known
        .iter()
        .map(|&candidate| (strsim::osa_distance(&folded, candidate), candidate));
    scored
        .filter(|(distance, candidate)| *distance <= (candidate.len() / 4).clamp(1, 2))
        .min()
        .map(|(_, name)| name)
}

/// The error for a `kind` of thing called `name` that is not one of `known`.
pub fn unknown(kind: &str, name: &str, known: &[&str]) -> Error {
    let error = Error::new(format!("unknown {kind} `{name}`"));
    match closest(name, known) {
        Some(meant) => error.help(format!("did you mean `{meant}`?")),
        None => error.help(format!("use one of: {}", joined(known))),
    }
}
