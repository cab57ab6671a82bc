//! Which pin files a directory has, found with as few system calls as it allows.

use std::path::{Path, PathBuf};

use crate::base::unsaved;

/// Past this many entries, asking once for each name is cheaper than reading on.
const MOST_ENTRIES: usize = 128;

#[derive(Debug)]
pub struct Listing {
    dir: PathBuf,
    /// The lower-case names that could be ours, or `None` if the directory is large or cannot be listed.
    names: Option<Vec<String>>,
}

impl Listing {
    /// A large directory is worth listing only for many questions, as from each root below it.
    pub fn read(dir: &Path, is_for_one_call: bool) -> Self {
        let mut names = names_in(dir, if is_for_one_call { MOST_ENTRIES } else { usize::MAX });
        if let Some(names) = &mut names {
            names.extend(unsaved::names_in(dir).iter().filter_map(|name| candidate(name.as_encoded_bytes())));
        }
        Self { dir: dir.to_owned(), names }
    }

    pub fn is_empty(&self) -> bool {
        !self.may_have(|_| true)
    }

    pub fn may_have(&self, wanted: impl Fn(&str) -> bool) -> bool {
        self.names.as_ref().is_none_or(|names| names.iter().any(|name| wanted(name)))
    }

    /// The path of `relative`, if it is there. A dangling link counts, so that it is reported and not passed over.
    pub fn find(&self, relative: &str) -> Option<PathBuf> {
        let first = relative.split('/').next().unwrap_or(relative);
        // The file system decides whether case matters.
        let path = self.may_have(|name| name.eq_ignore_ascii_case(first)).then(|| self.dir.join(relative))?;
        unsaved::is_present(&path).then_some(path)
    }
}

/// Every pin file, every folder that holds one, and a unit that may generate one, begins in one of these ways.
fn candidate(name: &[u8]) -> Option<String> {
    let begins = |start: &[u8]| name.get(..start.len()).is_some_and(|found| found.eq_ignore_ascii_case(start));
    let possible = (begins(b".") && name != b"." && name != b"..")
        || begins(b"iacup")
        || begins(b"mise")
        || begins(b"terragrunt.");
    possible.then(|| String::from_utf8_lossy(name).to_ascii_lowercase())
}

/// Straight from the kernel into a small buffer: no allocation for each name, and little work in a large directory.
#[cfg(target_os = "linux")]
fn names_in(dir: &Path, most: usize) -> Option<Vec<String>> {
    use rustix::fs::{Mode, OFlags, RawDir, open};

    let mut buffer = [std::mem::MaybeUninit::uninit(); 2048];
    let mut entries = RawDir::new(open(dir, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty()).ok()?, &mut buffer);
    let mut names = Vec::new();
    for _ in 0..most {
        let Some(entry) = entries.next() else { return Some(names) };
        names.extend(candidate(entry.ok()?.file_name().to_bytes()));
    }
    None
}

#[cfg(not(target_os = "linux"))]
fn names_in(dir: &Path, most: usize) -> Option<Vec<String>> {
    let (mut entries, mut names) = (std::fs::read_dir(dir).ok()?, Vec::new());
    for _ in 0..most {
        let Some(entry) = entries.next() else { return Some(names) };
        names.extend(candidate(entry.ok()?.file_name().as_encoded_bytes()));
    }
    None
}
