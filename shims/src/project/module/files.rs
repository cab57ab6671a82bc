//! The files that make up a module.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::hcl::HclFile;
use crate::base::{Files, IoContext, Result, Skimmer, is_absent, real_path};
use crate::model::Tool;

const ENDINGS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

#[derive(Debug, Clone)]
pub struct ModuleFile {
    pub path: PathBuf,
    /// It replaces what the other files say.
    pub is_override: bool,
    /// Only OpenTofu reads it.
    pub is_tofu: bool,
    /// Its contents, if terragrunt writes it.
    generated: Option<Arc<HclFile>>,
}

impl ModuleFile {
    pub fn read(&self, files: &Files) -> Result<HclFile> {
        match &self.generated {
            Some(generated) => Ok(HclFile::clone(generated)),
            None => HclFile::read(files, &self.path),
        }
    }

    /// Most files have none of the words that the shim looks for, and need not be decoded.
    pub(super) fn lacks_all(&self, files: &Files, skimmer: &mut Skimmer, words: &[&str]) -> bool {
        self.generated.is_none()
            && !files.is_edited(&self.path)
            && skimmer.lacks_all(&self.path, words)
    }
}

/// The files of a module by name, each with its path and, if terragrunt writes it, its contents.
pub(in crate::project) type FilesByName = BTreeMap<String, (PathBuf, Option<Arc<HclFile>>)>;

/// The module that the engine is started in, or one that it calls.
#[derive(Debug, Default)]
pub struct ModuleFiles {
    /// In the order that the engine reads them: by name, with overrides last.
    pub files: Vec<ModuleFile>,
    /// Where its calls of local modules start from. Terragrunt copies a unit's folder over that of its source.
    pub dirs: Vec<PathBuf>,
}

impl ModuleFiles {
    pub fn in_dir(files: &Files, dir: &Path, engine: &Tool) -> Result<Self> {
        Ok(Self::of(list(files, dir)?, vec![dir.to_owned()], engine))
    }

    pub(in crate::project) fn of(names: FilesByName, dirs: Vec<PathBuf>, engine: &Tool) -> Self {
        let (for_tofu, mut files) = (*engine == Tool::TOFU, Vec::with_capacity(names.len()));
        let replaces = |name: &String| {
            split(name).map(|(stem, ending)| stem.to_owned() + &ending.replace(".tofu", ".tf"))
        };
        let hidden = Vec::from_iter(
            names
                .keys()
                .filter(|name| for_tofu && is_for_tofu(name))
                .filter_map(replaces),
        );
        for (name, (path, generated)) in names {
            let (Some((stem, _)), is_tofu) = (split(&name), is_for_tofu(&name)) else {
                continue;
            };
            if if is_tofu {
                for_tofu
            } else {
                !hidden.contains(&name)
            } {
                let is_override = stem == "override" || stem.ends_with("_override");
                files.push(ModuleFile {
                    path,
                    is_override,
                    is_tofu,
                    generated,
                });
            }
        }
        files.sort_by_key(|file| file.is_override);
        Self { files, dirs }
    }

    /// The folder of a module that it calls, if `source` is local and is there.
    pub fn called_folder(&self, source: &str) -> Option<PathBuf> {
        let dirs = self.dirs.iter().filter(|_| is_local_source(source));
        dirs.filter_map(|dir| real_path(&dir.join(source.replace('\\', "/"))))
            .next()
    }
}

fn split(name: &str) -> Option<(&str, &'static str)> {
    let parts = ENDINGS
        .iter()
        .find_map(|&ending| Some((name.strip_suffix(ending)?, ending)));
    parts.filter(|_| !name.starts_with('.'))
}

fn is_for_tofu(name: &str) -> bool {
    name.ends_with(".tofu") || name.ends_with(".tofu.json")
}

pub fn is_module_file(name: &str) -> bool {
    split(name).is_some()
}

pub fn is_local_source(source: &str) -> bool {
    ["./", "../", ".\\", "..\\"]
        .iter()
        .any(|start| source.starts_with(start))
}

/// The files in `dir` that Terraform or OpenTofu reads.
pub(in crate::project) fn list(files: &Files, dir: &Path) -> Result<FilesByName> {
    let mut by_name = FilesByName::new();
    let outcome = files.list_names(dir, usize::MAX, &mut |name, is_file| {
        if !is_module_file(name) {
            return;
        }
        let path = dir.join(name);
        if is_file || files.is_file(&path) {
            by_name.insert(name.to_owned(), (path, None));
        }
    });
    match outcome {
        Err(error) if !is_absent(&error) => Err(error).cannot("list", dir),
        _ => Ok(by_name),
    }
}
