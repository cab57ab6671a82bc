//! The folders of the home that hold iacup's own records.
//!
//! IACUP_HOME may name a folder that has a `staging/` or `projects/` of the user's, so a record is known by its name,
//! and nothing else in these folders is read or removed.

use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::model::{PackageName, RECEIPTS};
use iacup_shims::settings::{CACHE, VERSION_LISTS};

/// How many hex digits of a hash name a lock. Few, for Windows' limit on the length of a path.
pub(super) const LOCK_DIGITS: usize = 16;
pub(super) const PROJECT_DIGITS: usize = 32;
/// In place of a lock's name, on a staging folder that was made where there are no locks.
pub(super) const UNGUARDED: &str = "unguarded";
/// The ending of a list of reserved packages, which is beside its lock file.
pub(super) const RESERVED: &str = "reserved";
/// The same, of a record of edits that are being saved.
pub(super) const JOURNAL: &str = "journal";
pub(super) const ARCHIVES: &str = "provider-archives";
pub(super) const RETIRED_PREFIX: &str = "iacup-";

#[derive(Clone, Copy)]
pub enum Records {
    Receipts,
    Cache,
    Keys,
    Projects,
    Staging,
    /// Where Windows keeps replaced programs until they have ended.
    Retired,
    Locks,
}

fn is_hex(name: &str, digits: usize) -> bool {
    name.len() == digits && name.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Records {
    pub const ALL: [Self; 7] = [
        Self::Receipts,
        Self::Cache,
        Self::Keys,
        Self::Projects,
        Self::Staging,
        Self::Retired,
        Self::Locks,
    ];

    pub fn folder(self) -> &'static str {
        match self {
            Self::Receipts => RECEIPTS,
            Self::Cache => CACHE,
            Self::Keys => "keys",
            Self::Projects => "projects",
            Self::Staging => "staging",
            Self::Retired => "retired",
            Self::Locks => "locks",
        }
    }

    pub(super) fn owns(self, name: &str) -> bool {
        match self {
            Self::Receipts => PackageName::SECTIONS
                .iter()
                .any(|(section, _)| *section == name),
            Self::Cache => matches!(name, VERSION_LISTS | RECEIPTS | ARCHIVES),
            Self::Keys => name
                .strip_suffix(".asc")
                .is_some_and(|stem| is_hex(stem, 40) || is_hex(stem, 64)),
            Self::Projects => is_hex(name, PROJECT_DIGITS),
            Self::Staging => name
                .split_once('.')
                .is_some_and(|(lock, _)| lock == UNGUARDED || Self::Locks.owns(lock)),
            Self::Retired => name.starts_with(RETIRED_PREFIX),
            Self::Locks => match name.split_once('.') {
                Some((lock, RESERVED | JOURNAL)) => is_hex(lock, LOCK_DIGITS),
                _ => is_hex(name, LOCK_DIGITS),
            },
        }
    }

    /// Each record of this kind in the home at `root`, and its name.
    pub fn list(self, root: &Path) -> impl Iterator<Item = (PathBuf, String)> + use<> {
        let entries = fs::read_dir(root.join(self.folder()))
            .into_iter()
            .flatten()
            .flatten();
        let named =
            entries.filter_map(|entry| Some((entry.path(), entry.file_name().into_string().ok()?)));
        named.filter(move |(_, name)| self.owns(name))
    }
}
