//! The directories of a monorepo that hold a module, a terragrunt unit or a pin.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iacup_shims::base::{Environment, Error, Files, Location, Result};
use iacup_shims::project::{
    PROJECT_FILE, ProjectFile, ProjectReader, TFLINT_FILES, UNIT_FILES, is_module_file,
    is_stack_file, tool_versions,
};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::walk::{Met, Walk};
use super::{Gap, Git, is_kustomization_file};

/// mise may keep the pins of a directory in one of these folders there.
const MISE_FOLDERS: [&str; 3] = ["mise", ".mise", ".config"];

fn is_module_or_pin(name: &str) -> bool {
    is_module_file(name)
        || is_stack_file(name)
        || UNIT_FILES.contains(&name)
        || [
            PROJECT_FILE,
            tool_versions::FILE_NAME,
            ".tfswitchrc",
            ".tgswitchrc",
            ".rtx.toml",
        ]
        .contains(&name)
        || (name.starts_with('.') && name.ends_with("-version"))
        || (name.trim_start_matches('.').starts_with("mise.") && name.ends_with(".toml"))
}

#[derive(Default)]
pub struct Found {
    /// The top, then in order each directory below it with a module, a terragrunt unit or a pin.
    pub paths: Vec<PathBuf>,
    pub kustomizations: BTreeSet<PathBuf>,
    /// The directories with a configuration of tflint.
    pub linted: BTreeSet<PathBuf>,
    /// The linked worktrees and nested clones, which were not entered.
    pub other_checkouts: Vec<PathBuf>,
    pub gaps: Vec<Gap>,
}

/// Whether there is a module or a terragrunt unit in `dir` or below it.
pub fn has_code(files: &Files, git: &Git, env: &Environment, dir: &Path) -> bool {
    let is_code = |name: &str| is_module_file(name) || UNIT_FILES.contains(&name);
    Walk::new(files, git, env, dir)
        .filter_map(Met::into_path)
        .any(|path| is_code(&name_of(&path)))
}

pub fn directories(files: &Files, git: &Git, env: &Environment, top: &Path) -> Found {
    let mut found = Found::default();
    let mut paths = BTreeSet::from([top.to_owned()]);
    for met in Walk::new(files, git, env, top) {
        match met {
            Met::File(file) => {
                let name = name_of(&file);
                if is_module_or_pin(&name) {
                    paths.insert(folder_of(&file));
                } else if is_kustomization_file(&name) {
                    found.kustomizations.insert(folder_of(&file));
                } else if TFLINT_FILES.contains(&&*name) {
                    found.linted.insert(folder_of(&file));
                }
            }
            Met::Folder(folder) => {
                if MISE_FOLDERS.contains(&&*name_of(&folder)) {
                    paths.insert(folder_of(&folder));
                }
            }
            Met::OtherCheckout(folder) => found.other_checkouts.push(folder),
            Met::Gap(gap) => found.gaps.push(gap),
        }
    }

    found.paths = paths.into_iter().collect();
    found
}

fn name_of(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

fn folder_of(path: &Path) -> PathBuf {
    path.parent().unwrap_or(path).to_owned()
}

type Patterns = [(String, Location)];

/// Reads `exclude` or `allow_gaps` in the `iacup.toml` files of a repository, each once.
pub struct FolderPatterns {
    key: &'static str,
    of_file: fn(&ProjectFile) -> &Patterns,
    compiled: BTreeMap<PathBuf, Gitignore>,
}

impl FolderPatterns {
    pub fn of_exclude() -> Self {
        Self {
            key: "exclude",
            of_file: |file| &file.exclude,
            compiled: BTreeMap::new(),
        }
    }

    pub fn of_allow_gaps() -> Self {
        Self {
            key: "allow_gaps",
            of_file: |file| &file.allow_gaps,
            compiled: BTreeMap::new(),
        }
    }

    /// The nearest `iacup.toml` that has a pattern for `dir` decides.
    pub fn covers(&mut self, reader: &ProjectReader<'_>, dir: &Path) -> Result<bool> {
        for above in dir.ancestors() {
            // A file that cannot be read is reported with the pins.
            let Some(file) = reader
                .project_file_in(above)
                .ok()
                .flatten()
                .filter(|file| !(self.of_file)(file).is_empty())
            else {
                continue;
            };
            if !self.compiled.contains_key(above) {
                self.compiled.insert(
                    above.to_owned(),
                    compile(self.key, above, (self.of_file)(&file))?,
                );
            }
            // `modules/**` names what is in `modules`, and so the module in that folder too.
            let patterns = &self.compiled[above];
            let found = patterns
                .matched_path_or_any_parents(dir, true)
                .or(patterns.matched(dir.join("main.tf"), false));
            if !found.is_none() {
                return Ok(found.is_ignore());
            }
        }
        Ok(false)
    }
}

fn compile(key: &str, dir: &Path, patterns: &Patterns) -> Result<Gitignore> {
    let invalid = |cause: ignore::Error| {
        Error::new(format!("`{key}`: {cause}")).help("write it as in .gitignore")
    };
    let mut builder = GitignoreBuilder::new(dir);
    for (pattern, location) in patterns {
        // Git would match nothing with a leading `./`, which people write for "from this folder", nor with `.` alone.
        let pattern = pattern
            .strip_prefix('.')
            .filter(|rest| rest.starts_with('/'))
            .unwrap_or(pattern);
        let pattern = if matches!(pattern, "." | "/") {
            "/main.tf"
        } else {
            pattern
        };
        builder
            .add_line(None, pattern)
            .map_err(|cause| invalid(cause).at(location))?;
    }
    builder.build().map_err(invalid)
}
