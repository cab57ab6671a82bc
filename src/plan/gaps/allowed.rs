//! Under a full lock a gap is an error, unless `allow_gaps` in `iacup.toml` covers its folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Files, Result, joined, shown};
use iacup_shims::project::ProjectReader;
use iacup_shims::settings::Settings;

use super::Gap;
use crate::plan::discover::FolderPatterns;

/// Whether `allow_gaps` covers `dir`.
pub fn allows_gaps(reader: &ProjectReader<'_>, dir: &Path) -> Result<bool> {
    FolderPatterns::of_allow_gaps().covers(reader, dir)
}

/// The error for the gaps under a full lock that `allow_gaps` does not cover. With `all_are_full`,
/// every lock counts as a full one.
pub fn failure_of_gaps(
    files: &Files,
    settings: &Settings,
    gaps: &[Gap],
    all_are_full: bool,
) -> Option<Error> {
    let reader = ProjectReader::over(files, settings, settings.host);
    let dirs: BTreeSet<&PathBuf> = gaps.iter().map(|gap| &gap.directory).collect();

    let mut allow_gaps = FolderPatterns::of_allow_gaps();
    let mut refused = BTreeSet::new();
    for dir in dirs {
        if !all_are_full && !has_full_lock(&reader, dir) {
            continue;
        }
        let is_allowed = match allow_gaps.covers(&reader, dir) {
            Ok(is_allowed) => is_allowed,
            Err(invalid_pattern) => return Some(invalid_pattern),
        };
        if !is_allowed {
            refused.insert(shown(dir));
        }
    }
    if refused.is_empty() {
        return None;
    }

    let places = joined(refused);
    let problem = format!("a full lock allows no gaps, and there are some in {places}");
    let help = "close each as its warning says, or list its folder in `allow_gaps` in iacup.toml";
    Some(Error::new(problem).help(help))
}

fn has_full_lock(reader: &ProjectReader<'_>, dir: &Path) -> bool {
    matches!(reader.lock(dir), Ok(Some(lock)) if lock.full.is_some())
}
