//! The files that users, modules, hooks and engines wrote, and whether they are kept.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::upstream::{MODULE_FILE, RELEASE_FILE_ENDING};
use super::violation::{Kind, Verdict};

/// Everything that a user, a module or a hook writes has one of these in its text.
const SIGNATURES: [&str; 3] = ["by a user", "by a module", "by a hook"];
pub const TERRAGRUNT_CACHE: &str = ".terragrunt-cache";

/// Every file below `top` that is not Git's, by a name that is the same in both worlds.
pub fn list(top: &Path) -> BTreeMap<String, PathBuf> {
    let mut files = BTreeMap::new();
    let mut pending = vec![(top.to_owned(), ".".to_owned())];

    while let Some((folder, folder_name)) = pending.pop() {
        for entry in fs::read_dir(&folder).unwrap().map(Result::unwrap) {
            let mut file_name = entry.file_name().to_string_lossy().into_owned();
            if file_name == ".git" {
                continue;
            }
            // Terragrunt names this folder after the unit's absolute path.
            if folder.ends_with(TERRAGRUNT_CACHE) && file_name.len() == 27 {
                file_name = "*".to_owned();
            }

            let name = format!("{folder_name}/{file_name}");
            if entry.file_type().unwrap().is_dir() {
                pending.push((entry.path(), name));
            } else {
                files.insert(name, entry.path());
            }
        }
    }
    files
}

#[derive(Debug, PartialEq)]
pub enum Work {
    Text(String),
    /// A state changes with every `apply`, and is the same state while its lineage is.
    State {
        lineage: String,
    },
}

impl Work {
    pub fn read(path: &Path) -> Option<Self> {
        let text = fs::read_to_string(path).ok()?;
        let extension = path.extension().unwrap_or_default();
        // The engine's record of its backend is named like a state.
        let is_state = extension == "tfstate" && !path.ends_with(".terraform/terraform.tfstate");
        let is_signed = |line: &str| {
            let comment = line.strip_prefix("# ").unwrap_or_default();
            SIGNATURES.iter().any(|name| comment.starts_with(name))
        };

        if text.lines().any(is_signed) {
            return Some(Self::Text(text));
        }
        if !is_state {
            return None;
        }
        let state: serde_json::Value = serde_json::from_str(&text).ok()?;
        let lineage = state["lineage"].as_str()?.to_owned();
        Some(Self::State { lineage })
    }
}

/// The work in one world at one moment.
pub struct Snapshot {
    work: BTreeMap<String, Work>,
    /// The names of the files that tell which commit a module's folder holds.
    release_files: Vec<String>,
}

impl Snapshot {
    pub fn of(top: &Path) -> Self {
        let mut work = BTreeMap::new();
        let mut release_files = Vec::new();
        for (name, path) in list(top) {
            if name.ends_with(RELEASE_FILE_ENDING) {
                release_files.push(name);
            } else if let Some(file) = Work::read(&path) {
                work.insert(name, file);
            }
        }
        Self {
            work,
            release_files,
        }
    }

    pub fn has_same_modules_as(&self, snapshot: &Self) -> bool {
        self.release_files == snapshot.release_files
    }

    /// An engine empties a state before it writes it, so a kill may lose one with no iacup there.
    pub fn forget_states(&mut self) {
        self.work.retain(|_, work| matches!(work, Work::Text(_)));
    }
}

/// The work in one world before and after a run.
pub struct Change<'a> {
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
}

impl Change<'_> {
    fn keeps(&self, name: &str) -> bool {
        self.before.work.get(name) == self.after.work.get(name)
    }

    pub fn keeps_everything(&self) -> bool {
        self.before.work.keys().all(|name| self.keeps(name))
    }
}

/// Checks the files that both worlds had and that the tool alone kept, and returns their number.
pub fn check_kept(shimmed: &Change, alone: &Change) -> Verdict<usize> {
    let mut compared = 0;
    for name in alone.before.work.keys() {
        if !alone.keeps(name) || !shimmed.before.work.contains_key(name) {
            continue;
        }
        compared += 1;
        if !shimmed.keeps(name) {
            let detail = format!("{name} is gone or changed, and the tool alone keeps it");
            return Err(Kind::FileLost.because(detail));
        }
    }
    Ok(compared)
}

/// Checks that each state that the tool alone made below `folder` is in the same place.
pub fn check_new_states(shimmed: &Change, alone: &Change, folder: &str) -> Verdict {
    for (name, work) in &alone.after.work {
        let is_new = matches!(work, Work::State { .. }) && !alone.before.work.contains_key(name);
        if is_new && name.contains(folder) && !shimmed.after.work.contains_key(name) {
            let detail = format!("the tool alone writes a state to {name}, and none is there");
            return Err(Kind::FileLost.because(detail));
        }
    }
    Ok(())
}

/// The folder of one module, in both worlds.
pub struct ModuleFolder {
    pub name: String,
    pub paths: [PathBuf; 2],
}

/// The folders of modules that both worlds have.
pub fn module_folders(shimmed_top: &Path, alone_top: &Path) -> Vec<ModuleFolder> {
    let alone_files = list(alone_top);
    let mut folders = Vec::new();
    for (name, shimmed_path) in list(shimmed_top) {
        let Some(folder_name) = name.strip_suffix(MODULE_FILE) else {
            continue;
        };
        if let Some(alone_path) = alone_files.get(&name) {
            folders.push(ModuleFolder {
                name: folder_name.to_owned(),
                paths: [&shimmed_path, alone_path].map(|path| path.parent().unwrap().to_owned()),
            });
        }
    }
    folders
}
