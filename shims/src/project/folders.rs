//! The folders of a repository: its top, its terragrunt units, and those that tools generate.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use super::checkout::looks_like_submodule;
use super::{UNIT_FILES, is_unit};
use crate::base::{Environment, Files};
use crate::model::Platform;

pub const TERRAGRUNT_CACHE: &str = ".terragrunt-cache";
/// No walk enters these: they hold copies of code that lives elsewhere.
pub const GENERATED_FOLDERS: [&str; 3] = [".git", ".terraform", TERRAGRUNT_CACHE];

/// Where Terraform keeps the modules and providers of the root in `dir`.
pub fn data_dir(dir: &Path, env: &Environment) -> PathBuf {
    dir.join(env.get("TF_DATA_DIR").unwrap_or(".terraform".as_ref()))
}

/// The links in a data directory to `platform`'s providers that lead nowhere.
pub fn dangling_provider_links(data_dir: &Path, platform: Platform) -> Vec<PathBuf> {
    let entries = |dir: PathBuf| {
        fs::read_dir(dir)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
    };
    // Host, namespace, type and version.
    let versions = (0..4).fold(vec![data_dir.join("providers")], |dirs, _| {
        dirs.into_iter().flat_map(entries).collect()
    });
    let builds = versions
        .into_iter()
        .map(|version| version.join(platform.to_string()));
    builds
        .filter(|build| !build.exists() && build.is_symlink())
        .collect()
}

pub(super) fn repository_root(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(".git").exists())
}

/// The top of the repository that `dir` is in. A user's home directory under version control does not count.
pub fn repository_top<'a>(env: &Environment, dir: &'a Path) -> Option<&'a Path> {
    repository_root(dir).filter(|top| Some(*top) != env.user_folder().as_deref())
}

/// `top` and the folders below it, nearest first, without any other checkout that is inside a
/// repository. Folders that Git ignores count, since terragrunt runs units there too.
pub fn folders_below(env: &Environment, top: &Path) -> impl Iterator<Item = PathBuf> {
    let mut pending = VecDeque::from([top.to_owned()]);
    std::iter::from_fn(move || {
        while let Some(dir) = pending.pop_front() {
            let contents = Contents::of(&dir);
            if contents.has_git && dir != top && is_other_checkout(env, &dir) {
                continue;
            }
            pending.extend(contents.folders);
            return Some(dir);
        }
        None
    })
}

/// Whether `dir`, which has a `.git`, is a linked worktree or a clone inside another repository.
fn is_other_checkout(env: &Environment, dir: &Path) -> bool {
    let enclosing = dir.parent().and_then(|parent| repository_top(env, parent));
    enclosing.is_some() && !looks_like_submodule(dir)
}

/// The units at and below `top`, in order. Terragrunt runs those that Git ignores and those of
/// other checkouts too, so they count.
pub fn units_below(files: &Files, top: &Path) -> Vec<PathBuf> {
    let mut pending = vec![top.to_owned()];
    let mut units = Vec::new();
    while let Some(dir) = pending.pop() {
        pending.extend(Contents::of(&dir).folders);
        if is_unit(files, &dir) {
            units.push(dir);
        }
    }
    units.sort();
    units
}

/// What a search needs to know of one folder. One that cannot be listed counts as empty.
#[derive(Default)]
struct Contents {
    /// The folders in it that are searched in turn.
    folders: BTreeSet<PathBuf>,
    has_git: bool,
}

impl Contents {
    fn of(dir: &Path) -> Self {
        let mut contents = Self::default();
        for entry in fs::read_dir(dir).into_iter().flatten().flatten() {
            if is_searched(&entry) {
                contents.folders.insert(entry.path());
            } else if entry.file_name() == ".git" {
                contents.has_git = true;
            }
        }
        contents
    }
}

/// Like `units_below`, or `None` if there are more than `most` files and folders to look at.
pub fn units_in_small_tree(top: &Path, most: usize) -> Option<Vec<PathBuf>> {
    let (mut pending, mut units, mut seen) = (vec![top.to_owned()], Vec::new(), 0);
    while let Some(dir) = pending.pop() {
        for entry in fs::read_dir(&dir).into_iter().flatten().flatten() {
            seen = Some(seen + 1).filter(|seen| *seen <= most)?;
            units.extend(
                UNIT_FILES
                    .iter()
                    .any(|name| entry.file_name() == *name)
                    .then(|| dir.clone()),
            );
            pending.extend(is_searched(&entry).then(|| entry.path()));
        }
    }
    Some(units)
}

fn is_searched(entry: &fs::DirEntry) -> bool {
    let is_skipped = GENERATED_FOLDERS
        .iter()
        .chain(&["node_modules"])
        .any(|name| entry.file_name() == *name);
    !is_skipped && entry.file_type().is_ok_and(|kind| kind.is_dir())
}
