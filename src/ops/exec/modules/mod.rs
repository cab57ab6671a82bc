//! Gives each tool the remote modules of a full lock, so that it fetches none itself.

pub mod engine;
pub mod kustomize;
mod stand_in_git;
pub mod terragrunt;

use std::collections::BTreeSet;
use std::io;
use std::path::{Component, Path, PathBuf};

use iacup_shims::base::{Error, ErrorKind, IoContext, Result};
use iacup_shims::model::ModuleKey;
use iacup_shims::project::{IACUP_LOCK, ProjectReader, is_module_file};
pub use stand_in_git::{is_called_as_git, run_as_git};
use walkdir::WalkDir;

use crate::ops::Services;
use crate::plan::allows_gaps;
use crate::sys::files;

/// A remote module that the lock lacks is left to the tool, except in locked mode.
fn leave_to_tool(
    services: &Services,
    reader: &ProjectReader<'_>,
    dir: &Path,
    why: Error,
) -> Result<()> {
    if services.settings.config.locked && !allows_gaps(reader, dir)? {
        return Err(why.note("locked mode is on").with_kind(ErrorKind::Denied));
    }
    services.terminal.warn_with_help(&why);
    Ok(())
}

fn not_locked(key: &ModuleKey) -> Error {
    Error::new(format!("{key} is not in {IACUP_LOCK}"))
        .help("run `iacup lock`, and commit the result")
}

/// Removes the code and the variables below `dir` that are not among a module's `files`. The tool would read them too.
fn remove_other_code(dir: &Path, files: &BTreeSet<&str>) -> Result<usize> {
    let walk = WalkDir::new(dir)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".terraform");
    let mut removed = 0;
    for entry in walk {
        let path = entry
            .map_err(io::Error::from)
            .cannot("read", dir)?
            .into_path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let is_read = is_module_file(&name) || name.trim_end_matches(".json").ends_with(".tfvars");
        if is_read
            && !path.is_dir()
            && !files.contains(&*files::slashed(path.strip_prefix(dir).unwrap_or(&path)))
        {
            files::remove(&path)?;
            removed += 1;
        }
    }
    Ok(removed)
}

/// `path` without `.` and `..`, and with its links not followed, as Go cleans a path.
fn cleaned(path: &Path) -> PathBuf {
    let mut parts: Vec<Component<'_>> = Vec::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        match (part, parts.last()) {
            (Component::ParentDir, Some(Component::Normal(_))) => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.iter().collect()
}
