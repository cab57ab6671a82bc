//! Whether the code that ran is the lock's.

use std::collections::BTreeSet;

use super::files::TERRAGRUNT_CACHE;
use super::lock::Lock;
use super::project::{Calls, Source, UNIT_SOURCE};
use super::upstream::{MODULE_FILE, RELEASE_FILE_ENDING, Upstream};
use super::violation::{Kind, Violation};

/// How the word of a module ends once a user has edited it.
pub const EDITED: &str = "-edited";

/// A module that ran with other code than the lock's.
pub struct Difference {
    pub violation: Violation,
    call: &'static str,
    source: Source,
}

impl Difference {
    /// Whether iacup's message is about this module, by its address, its call or its files. The
    /// wording is iacup's to choose.
    pub fn is_named_in(&self, message: &str, owner: &str) -> bool {
        let address = format!("{owner}/{}", self.source.package);
        let mut names = vec![address.as_str(), MODULE_FILE, RELEASE_FILE_ENDING];
        if self.call == UNIT_SOURCE {
            names.push(TERRAGRUNT_CACHE);
        } else {
            names.push(self.call);
        }
        names.iter().any(|name| message.contains(name))
    }
}

/// Compares the words that a run printed with those of the commits that the lock has.
pub fn differences(
    words: &BTreeSet<&str>,
    calls: &Calls,
    lock: &Lock,
    upstream: &Upstream,
) -> Vec<Difference> {
    let mut differences = Vec::new();
    for (call, direct) in calls {
        for source in [Some(*direct), direct.nested()].into_iter().flatten() {
            let of_call = format!("{call}-");
            let package = source.package.to_string();
            let ran = words.iter().filter_map(|word| word.strip_prefix(&of_call));
            let ran: Vec<&str> = ran.filter(|word| word.starts_with(&package)).collect();

            let commits = lock.commits_for(source);
            let locked: Vec<&str> = commits.iter().filter_map(|c| upstream.word_of(c)).collect();
            if matches!(ran[..], [word] if locked.contains(&word)) {
                continue;
            }

            let kind = if locked.is_empty() {
                Kind::UnlockedCodeRan
            } else if ran.iter().any(|word| word.ends_with(EDITED)) {
                Kind::EditedCodeRan
            } else {
                Kind::OtherCodeRan
            };
            let detail = format!("for `{call}`, {source}: {ran:?} ran; the lock has {locked:?}");
            differences.push(Difference {
                violation: kind.because(detail),
                call,
                source,
            });
        }
    }
    differences
}
