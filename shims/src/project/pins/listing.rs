//! Which pin files a directory has, found with as few system calls as it allows.

use std::path::{Path, PathBuf};

use crate::base::Files;

/// Past this many entries, asking once for each name is cheaper than reading on.
const MOST_ENTRIES: usize = 128;

#[derive(Debug)]
pub struct Listing {
    files: Files,
    dir: PathBuf,
    /// The lower-case names that could be ours, or `None` if the directory is large or cannot be listed.
    names: Option<Vec<String>>,
}

impl Listing {
    /// A large directory is worth listing only for many questions, as from each root below it.
    pub fn read(files: &Files, dir: &Path, is_for_one_call: bool) -> Self {
        let most = if is_for_one_call {
            MOST_ENTRIES
        } else {
            usize::MAX
        };
        let mut names = Vec::new();
        let outcome = files.list_names(dir, most, &mut |name, _| {
            if let Some(name) = candidate(name) {
                names.push(name);
            }
        });
        let is_whole = outcome.unwrap_or(false);

        Self {
            files: files.clone(),
            dir: dir.to_owned(),
            names: if is_whole { Some(names) } else { None },
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.may_have(|_| true)
    }

    pub fn may_have(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.names
            .as_ref()
            .is_none_or(|names| names.iter().any(|name| wanted(name)))
    }

    /// The path of `relative`, if it is there. A dangling link counts, so that it is reported and not passed over.
    pub fn find(&self, relative: &str) -> Option<PathBuf> {
        let first = relative.split('/').next().unwrap_or(relative);
        // The file system decides whether case matters.
        let path = self
            .may_have(|name| name.eq_ignore_ascii_case(first))
            .then(|| self.dir.join(relative))?;
        self.files.is_present(&path).then_some(path)
    }
}

/// Every pin file, every folder that holds one, and a unit that may generate one, begins in one of these ways.
fn candidate(name: &str) -> Option<String> {
    let begins = |start: &str| {
        name.get(..start.len())
            .is_some_and(|found| found.eq_ignore_ascii_case(start))
    };
    [".", "iacup", "mise", "terragrunt."]
        .into_iter()
        .any(begins)
        .then(|| name.to_ascii_lowercase())
}
