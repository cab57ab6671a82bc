//! The folders in which a tool reads a module: how it spells them, and what it would read there.

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use iacup_shims::base::{IoContext, Result};
use iacup_shims::project::is_module_file;
use walkdir::WalkDir;

use crate::sys::files;

/// Removes the code and the variables below `dir` that are not among a module's own files, since
/// the tool would read them too. Returns how many files it removed.
pub fn remove_other_code(dir: &Path, modules_files: &BTreeSet<&str>) -> Result<usize> {
    let entries = WalkDir::new(dir)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".terraform");

    let mut removed = 0;
    for entry in entries {
        let entry = entry.map_err(io::Error::from).cannot("read", dir)?;
        let path = entry.path();
        if !is_read_by_engine(&entry.file_name().to_string_lossy()) || path.is_dir() {
            continue;
        }
        let name = files::slashed(path.strip_prefix(dir).unwrap_or(path));
        if !modules_files.contains(name.as_str()) {
            files::remove(path)?;
            removed += 1;
        }
    }
    Ok(removed)
}

fn is_read_by_engine(file_name: &str) -> bool {
    is_module_file(file_name) || file_name.trim_end_matches(".json").ends_with(".tfvars")
}

/// Cleans a path as Go does: `.` and `..` are taken out, and links are not followed.
pub fn cleaned(path: &Path) -> PathBuf {
    let mut parts: Vec<Component<'_>> = Vec::new();
    for part in path.components() {
        let follows_name = matches!(parts.last(), Some(Component::Normal(_)));
        match part {
            Component::CurDir => {}
            Component::ParentDir if follows_name => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    parts.iter().collect()
}
