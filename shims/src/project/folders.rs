//! The folders of a repository: its top, its terragrunt units, and those that tools generate.

use std::fs;
use std::path::{Path, PathBuf};

use super::is_unit;
use crate::base::Environment;

pub const TERRAGRUNT_CACHE: &str = ".terragrunt-cache";
/// No walk enters these: they hold copies of code that lives elsewhere.
pub const GENERATED_FOLDERS: [&str; 3] = [".git", ".terraform", TERRAGRUNT_CACHE];

/// Where Terraform keeps the modules and providers of the root in `dir`.
pub fn data_dir(dir: &Path, env: &Environment) -> PathBuf {
    dir.join(env.get("TF_DATA_DIR").unwrap_or(".terraform".as_ref()))
}

pub(super) fn repository_root(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(".git").exists())
}

/// The top of the repository that `dir` is in. A user's home directory under version control does not count.
pub fn repository_top<'a>(env: &Environment, dir: &'a Path) -> Option<&'a Path> {
    repository_root(dir).filter(|top| Some(*top) != env.user_folder().as_deref())
}

/// Every terragrunt unit at or below `top`. Units that Git ignores count, since terragrunt runs those too.
pub fn units_below(top: &Path) -> Vec<PathBuf> {
    let (mut units, mut pending) = (Vec::new(), vec![top.to_owned()]);
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            let skipped = GENERATED_FOLDERS.iter().chain(&["node_modules"]).any(|name| entry.file_name() == *name);
            if !skipped && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(entry.path());
            }
        }
        units.extend(is_unit(&dir).then_some(dir));
    }
    units.sort();
    units
}
