//! The one walk over a repository's folders, which every search of a repository uses.
//!
//! It follows no links, and leaves out what tools generate and what a `.gitignore` names. Only
//! committed ignore rules count, so that every machine finds the same files. For the same reason it
//! enters no linked worktree or clone that a user has put inside the repository.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use iacup_shims::base::{Environment, Error, Files, FolderEntry, Result};
use iacup_shims::project::{GENERATED_FOLDERS, repository_top};
use ignore::gitignore::Gitignore;

use super::git::{GITIGNORE, Git};
use super::{Gap, GapKind};

/// A folder with one of these is the top of a Git or Jujutsu repository. The `.gitignore` files
/// above it do not apply there.
const REPOSITORY_MARKS: [&str; 2] = [".git", ".jj"];

/// What a walk meets below its top.
pub enum Met {
    /// A file or a link.
    File(PathBuf),
    Folder(PathBuf),
    /// A linked worktree or a nested clone, which the walk does not enter.
    OtherCheckout(PathBuf),
    /// A folder that could not be searched.
    Gap(Gap),
}

/// Meets each folder before its contents, and those in the order of their names.
pub struct Walk<'a> {
    files: &'a Files,
    git: &'a Git,
    env: &'a Environment,
    /// Outside Git, every `.gitignore` above a file applies to it.
    is_in_git: bool,
    max_depth: usize,
    /// What has been listed and not yet met, with the next at the end.
    pending: Vec<Pending>,
}

struct Pending {
    path: PathBuf,
    is_folder: bool,
    /// The top of the walk has depth 0.
    depth: usize,
    rules_above: Rules,
}

/// The `.gitignore` files that apply in a folder, nearest first.
type Rules = Rc<[Arc<Gitignore>]>;

impl Met {
    pub fn into_path(self) -> Option<PathBuf> {
        match self {
            Self::File(path) | Self::Folder(path) => Some(path),
            Self::OtherCheckout(_) | Self::Gap(_) => None,
        }
    }
}

impl<'a> Walk<'a> {
    pub fn new(files: &'a Files, git: &'a Git, env: &'a Environment, top: &Path) -> Self {
        let is_in_git = top.ancestors().any(|dir| dir.join(".git").exists());

        let mut rules_above = Vec::new();
        let mut dir = top;
        while let Some(parent) = dir.parent() {
            if is_in_git && REPOSITORY_MARKS.iter().any(|mark| dir.join(mark).exists()) {
                break;
            }
            rules_above.push(git.gitignore_in(parent));
            dir = parent;
        }

        let top = Pending {
            path: top.to_owned(),
            is_folder: true,
            depth: 0,
            rules_above: rules_above.into(),
        };
        Self {
            files,
            git,
            env,
            is_in_git,
            max_depth: usize::MAX,
            pending: vec![top],
        }
    }

    /// Meets nothing that is more than `max_depth` names below the top.
    pub fn with_max_depth(self, max_depth: usize) -> Self {
        Self { max_depth, ..self }
    }

    /// Lists `folder`, and queues its contents.
    fn enter(&mut self, folder: Pending) -> Met {
        let mut entries = match self.files.entries(&folder.path) {
            Ok(entries) => entries,
            Err(cause) => return Met::Gap(unreadable(&folder.path, &cause)),
        };

        if folder.depth > 0 && has(&entries, ".git") {
            match self.is_other_checkout(&folder.path) {
                Ok(false) => {}
                Ok(true) => return Met::OtherCheckout(folder.path),
                Err(error) => {
                    return Met::Gap(Gap::new(GapKind::UnreadableFile, &folder.path, error));
                }
            }
        }

        let rules = self.rules_in(&folder, &entries);
        entries.sort_unstable_by(|left, right| right.name.cmp(&left.name));
        for entry in entries {
            let path = folder.path.join(&entry.name);
            if is_generated(&entry) || is_ignored(&rules, &path, &entry) {
                continue;
            }
            self.pending.push(Pending {
                path,
                is_folder: entry.is_folder,
                depth: folder.depth + 1,
                rules_above: rules.clone(),
            });
        }
        Met::Folder(folder.path)
    }

    /// Whether `dir`, which has a `.git`, is inside a checkout that does not track it. Clones that
    /// merely share a folder, such as `~/work`, are inside none.
    fn is_other_checkout(&self, dir: &Path) -> Result<bool> {
        let enclosing = dir
            .parent()
            .and_then(|parent| repository_top(self.env, parent));
        match enclosing {
            Some(top) => Ok(!self.git.tracks_folder(top, dir)?),
            None => Ok(false),
        }
    }

    fn rules_in(&self, folder: &Pending, entries: &[FolderEntry]) -> Rules {
        let is_repository_top =
            self.is_in_git && REPOSITORY_MARKS.iter().any(|mark| has(entries, mark));
        let inherited = if is_repository_top {
            Rules::default()
        } else {
            folder.rules_above.clone()
        };
        if !has(entries, GITIGNORE) {
            return inherited;
        }

        let nearest = self.git.gitignore_in(&folder.path);
        std::iter::once(nearest)
            .chain(inherited.iter().cloned())
            .collect()
    }
}

impl Iterator for Walk<'_> {
    type Item = Met;

    fn next(&mut self) -> Option<Met> {
        let next = self.pending.pop()?;
        if !next.is_folder {
            return Some(Met::File(next.path));
        }
        if next.depth == self.max_depth {
            return Some(Met::Folder(next.path));
        }

        let is_top = next.depth == 0;
        match self.enter(next) {
            Met::Folder(_) if is_top => self.next(),
            met => Some(met),
        }
    }
}

fn has(entries: &[FolderEntry], name: &str) -> bool {
    entries.iter().any(|entry| entry.name == name)
}

fn is_generated(entry: &FolderEntry) -> bool {
    entry.name == ".terragrunt-stack" || GENERATED_FOLDERS.iter().any(|name| entry.name == *name)
}

/// The nearest `.gitignore` with a rule for `path` decides.
fn is_ignored(rules: &Rules, path: &Path, entry: &FolderEntry) -> bool {
    rules
        .iter()
        .map(|gitignore| gitignore.matched(path, entry.is_folder))
        .find(|verdict| !verdict.is_none())
        .is_some_and(|verdict| verdict.is_ignore())
}

fn unreadable(dir: &Path, cause: &io::Error) -> Gap {
    let path = dir.display();
    let message = format!("cannot search {path}: IO error for operation on {path}: {cause}");
    let error = Error::new(message).help("check its permissions");
    Gap::new(GapKind::UnreadableFolder, dir, error)
}
