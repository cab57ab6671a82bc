//! The directories of a monorepo that hold a module, a terragrunt unit or a pin.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use iacup_shims::base::Error;
use iacup_shims::project::{GENERATED_FOLDERS, PROJECT_FILE, UNIT_FILES, is_module_file, tool_versions};

fn is_module_or_pin(name: &str) -> bool {
    is_module_file(name)
        || UNIT_FILES.contains(&name)
        || [PROJECT_FILE, tool_versions::FILE_NAME, ".tfswitchrc", ".tgswitchrc", ".rtx.toml"].contains(&name)
        || (name.starts_with('.') && name.ends_with("-version"))
        || (name.trim_start_matches('.').starts_with("mise.") && name.ends_with(".toml"))
}

/// `top`, then in order each directory below it with a module, a terragrunt unit or a pin; and what could not be read.
pub fn directories(top: &Path) -> (Vec<PathBuf>, Vec<Error>) {
    let (mut found, mut errors) = (BTreeSet::from([top.to_owned()]), Vec::new());
    // Only committed ignore rules count, so that every machine finds the same directories.
    let walk = ignore::WalkBuilder::new(top)
        .standard_filters(false)
        .git_ignore(true)
        .parents(true)
        .require_git(top.ancestors().any(|dir| dir.join(".git").exists()))
        .filter_entry(|entry| {
            !GENERATED_FOLDERS.iter().chain(&[".terragrunt-stack"]).any(|name| entry.file_name() == *name)
        })
        .build();
    for entry in walk {
        match entry {
            Ok(entry) => {
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
                let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
                if if is_dir { ["mise", ".mise", ".config"].contains(&&*name) } else { is_module_or_pin(&name) } {
                    found.extend(path.parent().filter(|dir| dir.starts_with(top)).map(Path::to_owned));
                }
            }
            Err(error) if error.is_io() => {
                errors.push(Error::new(format!("cannot search {error}")).help("check its permissions"))
            }
            Err(_) => {}
        }
    }
    (found.into_iter().collect(), errors)
}
