//! The directories of a monorepo that hold a module, a terragrunt unit or a pin.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Location, Result};
use iacup_shims::project::{
    GENERATED_FOLDERS, PROJECT_FILE, ProjectFile, ProjectReader, TFLINT_FILES, UNIT_FILES,
    is_module_file, is_stack_file, tool_versions,
};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{Gap, GapKind, is_kustomization_file};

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
    pub gaps: Vec<Gap>,
}

/// Only committed ignore rules count, so that every machine finds the same directories.
pub fn walk(top: &Path) -> ignore::WalkBuilder {
    let mut walk = ignore::WalkBuilder::new(top);
    walk.standard_filters(false)
        .git_ignore(true)
        .parents(true)
        .require_git(top.ancestors().any(|dir| dir.join(".git").exists()))
        .filter_entry(|entry| {
            !GENERATED_FOLDERS
                .iter()
                .chain(&[".terragrunt-stack"])
                .any(|name| entry.file_name() == *name)
        });
    walk
}

/// Whether there is a module or a terragrunt unit in `dir` or below it.
pub fn has_code(dir: &Path) -> bool {
    let is_code = |name: &str| is_module_file(name) || UNIT_FILES.contains(&name);
    walk(dir)
        .build()
        .flatten()
        .any(|entry| entry.file_name().to_str().is_some_and(is_code))
}

pub fn directories(top: &Path) -> Found {
    let (mut kustomizations, mut linted) = (BTreeSet::new(), BTreeSet::new());
    let (mut found, mut gaps) = (BTreeSet::from([top.to_owned()]), Vec::new());
    for entry in walk(top).build() {
        match entry {
            Ok(entry) => {
                let (path, name) = (entry.path(), entry.file_name().to_string_lossy());
                let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
                if if is_dir {
                    ["mise", ".mise", ".config"].contains(&&*name)
                } else {
                    is_module_or_pin(&name)
                } {
                    found.extend(
                        path.parent()
                            .filter(|dir| dir.starts_with(top))
                            .map(Path::to_owned),
                    );
                } else if is_kustomization_file(&name) {
                    kustomizations.extend(path.parent().map(Path::to_owned));
                } else if TFLINT_FILES.contains(&&*name) {
                    linted.extend(path.parent().map(Path::to_owned));
                }
            }
            Err(error) if error.is_io() => {
                let dir = if let ignore::Error::WithPath { path, .. } = &error {
                    path
                } else {
                    top
                };
                let cause =
                    Error::new(format!("cannot search {error}")).help("check its permissions");
                gaps.push(Gap::new(GapKind::UnreadableFolder, dir, cause));
            }
            Err(_) => {}
        }
    }
    Found {
        paths: found.into_iter().collect(),
        kustomizations,
        linted,
        gaps,
    }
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
