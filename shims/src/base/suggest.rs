//! "Did you mean" for misspelt names.

use super::{Error, joined};

/// A name of more bytes than this is no misspelling, and would be slow to compare.
const LONGEST_NAME: usize = 64;

/// Finds the one of `known` that `name` is most likely a misspelling of. Of two that are equally
/// close, the one that sorts first is taken.
pub fn closest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    if name.len() > LONGEST_NAME {
        return None;
    }

    let name = name.to_ascii_lowercase();
    known
        .iter()
        .map(|&candidate| (strsim::osa_distance(&name, candidate), candidate))
        .filter(|&(mistakes, candidate)| mistakes <= most_mistakes_in(candidate))
        .min()
        .map(|(_, candidate)| candidate)
}

/// Gives the number of typing mistakes after which a name is still recognised: one, or two in a
/// name of eight letters or more.
fn most_mistakes_in(name: &str) -> usize {
    if name.len() < 8 { 1 } else { 2 }
}

/// Makes the error for a `kind` of thing called `name` that is not one of `known`.
pub fn unknown(kind: &str, name: &str, known: &[&str]) -> Error {
    let error = Error::new(format!("unknown {kind} `{name}`"));
    match closest(name, known) {
        Some(meant) => error.help(format!("did you mean `{meant}`?")),
        None => error.help(format!("use one of: {}", joined(known))),
    }
}
