//! The one walk over a repository's folders, which every search of a repository uses.
//!
//! It follows no links, and leaves out what tools generate and what a `.gitignore` names. Only
//! committed ignore rules count, so that every machine finds the same files.

use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use iacup_shims::base::{Error, Files, FolderEntry};
use iacup_shims::project::GENERATED_FOLDERS;
use ignore::gitignore::Gitignore;

use super::git::{self, GITIGNORE};
use super::{Gap, GapKind};

/// A folder with one of these is the top of a Git or Jujutsu repository. The `.gitignore` files
/// above it do not apply there.
const REPOSITORY_MARKS: [&str; 2] = [".git", ".jj"];

/// What a walk meets below its top.
pub enum Met {
    /// A file or a link.
    File(PathBuf),
    Folder(PathBuf),
    /// A folder that could not be searched.
    Gap(Gap),
}

/// Meets each folder before its contents, and those in the order of their names.
pub struct Walk<'a> {
    files: &'a Files,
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
type Rules = Rc<[Gitignore]>;

impl Met {
    pub fn into_path(self) -> Option<PathBuf> {
        match self {
            Self::File(path) | Self::Folder(path) => Some(path),
            Self::Gap(_) => None,
        }
    }
}

impl<'a> Walk<'a> {
    pub fn new(files: &'a Files, top: &Path) -> Self {
        let is_in_git = top.ancestors().any(|dir| dir.join(".git").exists());

        let mut rules_above = Vec::new();
        for dir in top.ancestors().skip(1) {
            rules_above.push(git::rules(files, dir, &dir.join(GITIGNORE)));
            if is_in_git && REPOSITORY_MARKS.iter().any(|mark| dir.join(mark).exists()) {
                break;
            }
        }

        let top = Pending {
            path: top.to_owned(),
            is_folder: true,
            depth: 0,
            rules_above: rules_above.into(),
        };
        Self {
            files,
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

        let nearest = git::rules(self.files, &folder.path, &folder.path.join(GITIGNORE));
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
