//! Does what a user would do on reading a message of iacup's.

use std::fs;
use std::path::{Component, Path, PathBuf};

use super::files::{self, TERRAGRUNT_CACHE, Work};
use super::upstream::RELEASE_FILE_ENDING;

/// The commands that the message quotes, apart from those that it only speaks of.
pub fn commands(message: &str) -> Vec<&str> {
    let mut commands = Vec::new();
    for line in message.lines() {
        let is_advice = line.contains("help:") || line.to_lowercase().contains("run ");
        for quoted in line.split('`').skip(1).step_by(2) {
            let Some((program, _)) = quoted.split_once(' ') else {
                continue;
            };
            if is_advice && ["iacup", "terraform", "tofu", "terragrunt"].contains(&program) {
                commands.push(quoted);
            }
        }
    }
    commands
}

/// Removes what the message names in the tools' own folders below `folder`: the files that are not
/// the lock's, or if it names none, the folders. Returns what was removed.
pub fn remove_what_is_named(message: &str, folder: &Path, top: &Path) -> Vec<PathBuf> {
    let mut removed = Vec::new();
    for path in files::list(folder).into_values() {
        let name = path.file_name().unwrap().to_string_lossy();
        let may_be_foreign = name.ends_with(RELEASE_FILE_ENDING) || Work::read(&path).is_some();
        if may_be_foreign && is_in_a_cache(&path) && message.contains(&*name) {
            fs::remove_file(&path).unwrap();
            removed.push(path);
        }
    }
    if !removed.is_empty() {
        return removed;
    }

    for word in message.split([' ', '\n', '`', '"', '\'']) {
        let word = word.trim_end_matches([',', '.', ':', ';']);
        for path in [folder.join(word), top.join(word)] {
            let goes_up = path.components().any(|part| part == Component::ParentDir);
            if path.starts_with(folder) && !goes_up && is_in_a_cache(&path) && path.is_dir() {
                fs::remove_dir_all(&path).unwrap();
                removed.push(path);
            }
        }
    }
    removed
}

fn is_in_a_cache(path: &Path) -> bool {
    let mut parts = path.iter();
    parts.any(|part| part == ".terraform" || part == TERRAGRUNT_CACHE)
}
