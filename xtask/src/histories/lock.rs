//! Reads iacup.lock with none of iacup's own code, and judges how it has changed.

use std::collections::BTreeMap;

use toml_edit::{DocumentMut, Item};

use super::project::{Project, Request, Source};
use super::violation::{Kind, Verdict};

pub const LOCK_FILE: &str = "iacup.lock";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    address: String,
    request: String,
}

impl Key {
    /// The package's name, which follows the host and the owner.
    fn package(&self) -> &str {
        self.address.split('/').nth(2).unwrap_or_default()
    }

    fn is_of(&self, source: Source) -> bool {
        let request = match source.request {
            Request::Ref(name) => format!("ref={name}"),
            Request::Version(constraint) => constraint.to_owned(),
        };
        // The lock spells an exact version with its operator.
        let locked_request = self.request.trim_start_matches("= ");
        self.package() == source.package.to_string() && locked_request == request
    }
}

#[derive(PartialEq)]
struct Entry {
    commit: String,
    version: Option<String>,
}

/// The modules of a full lock.
pub struct Lock {
    entries: BTreeMap<Key, Entry>,
}

impl Lock {
    pub fn parse(text: &str) -> Verdict<Self> {
        let unreadable = |why: &str| Kind::LockUnreadable.because(format!("{why}:\n{text}"));
        let document = text.parse::<DocumentMut>();
        let document = document.map_err(|error| unreadable(error.message()))?;
        if !matches!(
            document.get("format").and_then(Item::as_integer),
            Some(2 | 3)
        ) {
            return Err(unreadable("it is not a full lock"));
        }

        let mut entries = BTreeMap::new();
        for (address, requests) in children(document.get("modules")) {
            for (request, entry) in children(Some(requests)) {
                let field = |name| entry.get(name).and_then(Item::as_str).map(str::to_owned);
                let (Some(commit), Some(_)) = (field("commit"), field("hash")) else {
                    return Err(unreadable("an entry lacks its commit or hash"));
                };
                let key = Key {
                    address: address.to_owned(),
                    request: request.to_owned(),
                };
                let version = field("version");
                entries.insert(key, Entry { commit, version });
            }
        }
        Ok(Self { entries })
    }

    /// The commits that count as the lock's code for `source`: that of its own entry, or else those
    /// of the locked versions that fit it.
    pub fn commits_for(&self, source: Source) -> Vec<&str> {
        let entries = match self.entry_of(source) {
            Some(entry) => vec![entry],
            None => self.entries_that_fit(source),
        };
        entries.iter().map(|entry| entry.commit.as_str()).collect()
    }

    fn entry_of(&self, source: Source) -> Option<&Entry> {
        let with_key = self.entries.iter().find(|(key, _)| key.is_of(source));
        with_key.map(|(_, entry)| entry)
    }

    fn entries_that_fit(&self, source: Source) -> Vec<&Entry> {
        let package = source.package.to_string();
        let mut fitting = Vec::new();
        for (key, entry) in &self.entries {
            let Some(version) = &entry.version else {
                continue;
            };
            if key.package() == package && source.request.allows(version) {
                fitting.push(entry);
            }
        }
        fitting
    }

    /// Only `lock --upgrade` may give an entry other content.
    pub fn check_nothing_moved(&self, before: &Self) -> Verdict {
        for (key, entry) in &self.entries {
            if before.entries.get(key).is_some_and(|old| old != entry) {
                return Err(Kind::LockChangedWrongly.because(format!("{key:?} has moved")));
            }
        }
        Ok(())
    }

    /// No command may drop an entry that the project uses, whether or not iacup can see that.
    pub fn check_nothing_in_use_went(&self, before: &Self, project: &Project) -> Verdict {
        for source in project.calls.iter().flat_map(|calls| calls.values()) {
            for source in [Some(*source), source.nested()].into_iter().flatten() {
                if before.entry_of(source).is_some() && self.entry_of(source).is_none() {
                    let detail = format!("the entry of {source} was dropped");
                    return Err(Kind::LockChangedWrongly.because(detail));
                }
            }
        }
        Ok(())
    }

    /// An entry that is added in use keeps a locked version that still fits.
    pub fn check_versions_were_kept(&self, before: &Self, project: &Project) -> Verdict {
        for source in project.calls.iter().flat_map(|calls| calls.values()) {
            let Some(entry) = self.entry_of(*source) else {
                continue;
            };
            let fitting = before.entries_that_fit(*source);
            if !fitting.is_empty() && fitting.iter().all(|old| old.version != entry.version) {
                let detail = format!("{source} got {:?}, but a locked one fits", entry.version);
                return Err(Kind::LockChangedWrongly.because(detail));
            }
        }
        Ok(())
    }

    /// The `OWNER/PACKAGE` of each entry that `before` lacks.
    pub fn added_since(&self, before: &Self) -> Vec<String> {
        let mut added = Vec::new();
        for key in self.entries.keys() {
            if !before.entries.contains_key(key) {
                let path: Vec<&str> = key.address.split('/').skip(1).take(2).collect();
                added.push(path.join("/"));
            }
        }
        added
    }
}

fn children(table: Option<&Item>) -> impl Iterator<Item = (&str, &Item)> {
    let table = table.and_then(Item::as_table_like);
    table.into_iter().flat_map(|table| table.iter())
}
