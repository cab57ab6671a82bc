//! Which pin files a directory has, found with as few system calls as it allows.

use std::path::{Path, PathBuf};

use crate::base::Files;

/// Past this many entries, asking once for each name is cheaper than reading on.
const MOST_ENTRIES: usize = 128;

/// How much a reader is going to be asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// The shim resolves one tool in one directory, so it reads as little as it can.
    OneCall,
    ManyRoots,
}

#[derive(Debug)]
pub struct Listing {
    files: Files,
    dir: PathBuf,
    /// The names that could be of use, in lower case. This is `None` if the directory is large or
    /// cannot be listed.
    names: Option<Vec<String>>,
}

impl Listing {
    /// Lists `dir`. A large directory is worth listing only for many questions, as from each root
    /// below it.
    pub fn read(files: &Files, dir: &Path, purpose: Purpose) -> Self {
        let most = match purpose {
            Purpose::OneCall => MOST_ENTRIES,
            Purpose::ManyRoots => usize::MAX,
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

    /// Returns the path of `relative`, if it is there. A dangling link counts, so that it is
    /// reported and not passed over.
    pub fn find(&self, relative: &str) -> Option<PathBuf> {
        let first_name = relative.split('/').next().unwrap_or(relative);
        if !self.may_have(|name| name.eq_ignore_ascii_case(first_name)) {
            return None;
        }

        // The file system decides whether case matters.
        let path = self.dir.join(relative);
        if !self.files.is_present(&path) {
            return None;
        }
        Some(path)
    }
}

/// Returns `name` in lower case, if it could be a pin file, a folder that holds one, or a unit
/// that may generate one.
fn candidate(name: &str) -> Option<String> {
    for prefix in [".", "iacup", "mise", "terragrunt."] {
        if let Some(start) = name.get(..prefix.len())
            && start.eq_ignore_ascii_case(prefix)
        {
            return Some(name.to_ascii_lowercase());
        }
    }
    None
}
