//! The files that make up a module.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::hcl::HclFile;
use crate::base::{IoContext, Result, is_absent, real_path};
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
    generated: Option<HclFile>,
}

impl ModuleFile {
    pub fn read(&self) -> Result<HclFile> {
        self.generated.clone().map_or_else(|| HclFile::read(&self.path), Ok)
    }
}

/// The files of a module by name, each with its path and, if terragrunt writes it, its contents.
pub(in crate::project) type FilesByName = BTreeMap<String, (PathBuf, Option<HclFile>)>;

/// The module that the engine is started in, or one that it calls.
#[derive(Debug, Default)]
pub struct ModuleFiles {
    /// In the order that the engine reads them: by name, with overrides last.
    pub files: Vec<ModuleFile>,
    /// Where its calls of local modules start from. Terragrunt copies a unit's folder over that of its source.
    pub dirs: Vec<PathBuf>,
}

impl ModuleFiles {
    pub fn in_dir(dir: &Path, engine: &Tool) -> Result<Self> {
        Ok(Self::of(list(dir)?, vec![dir.to_owned()], engine))
    }

    pub(in crate::project) fn of(names: FilesByName, dirs: Vec<PathBuf>, engine: &Tool) -> Self {
        let (for_tofu, mut files) = (*engine == Tool::TOFU, Vec::new());
        for (name, (path, generated)) in &names {
            let Some((stem, ending)) = split(name) else { continue };
            let is_tofu = ending.starts_with(".tofu");
            let hidden = || names.contains_key(&format!("{stem}{}", ending.replace(".tf", ".tofu")));
            if if is_tofu { for_tofu } else { !(for_tofu && hidden()) } {
                let is_override = stem == "override" || stem.ends_with("_override");
                files.push(ModuleFile { path: path.clone(), is_override, is_tofu, generated: generated.clone() });
            }
        }
        files.sort_by_key(|file| file.is_override);
        Self { files, dirs }
    }

    /// The folder of a module that it calls, if `source` is local and is there.
    pub fn called_folder(&self, source: &str) -> Option<PathBuf> {
        let dirs = self.dirs.iter().filter(|_| is_local_source(source));
        dirs.filter_map(|dir| real_path(&dir.join(source.replace('\\', "/")))).next()
    }
}

fn split(name: &str) -> Option<(&str, &'static str)> {
    let parts = ENDINGS.iter().find_map(|&ending| Some((name.strip_suffix(ending)?, ending)));
    parts.filter(|_| !name.starts_with('.'))
}

pub fn is_module_file(name: &str) -> bool {
    split(name).is_some()
}

pub fn is_local_source(source: &str) -> bool {
    ["./", "../", ".\\", "..\\"].iter().any(|start| source.starts_with(start))
}

/// The files in `dir` that Terraform or OpenTofu reads.
pub(in crate::project) fn list(dir: &Path) -> Result<FilesByName> {
    let entries = match fs::read_dir(dir) {
        Err(error) if is_absent(&error) => return Ok(FilesByName::new()),
        entries => entries.cannot("list", dir)?,
    };
    let mut files = FilesByName::new();
    for entry in entries {
        let entry = entry.cannot("list", dir)?;
        let is_file = |kind: fs::FileType| kind.is_file() || (kind.is_symlink() && entry.path().is_file());
        let name = entry.file_name().into_string().ok();
        let name = name.filter(|name| is_module_file(name) && entry.file_type().is_ok_and(is_file));
        files.extend(name.map(|name| (name, (entry.path(), None))));
    }
    Ok(files)
}
