//! The files that make up a module.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{IoContext, Result, is_absent};
use crate::model::Tool;

const ENDINGS: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

#[derive(Debug, Clone)]
pub struct ModuleFile {
    pub path: PathBuf,
    /// It replaces what the other files say.
    pub is_override: bool,
    /// Only OpenTofu reads it.
    pub is_tofu: bool,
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

/// The files in `dir` that `engine` reads, in the order that it reads them: by name, with overrides last.
pub fn module_files(dir: &Path, engine: &Tool) -> Result<Vec<ModuleFile>> {
    let entries = match fs::read_dir(dir) {
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        entries => entries.cannot("list", dir)?,
    };
    let mut names = BTreeSet::new();
    for entry in entries {
        let entry = entry.cannot("list", dir)?;
        let is_file = |kind: fs::FileType| kind.is_file() || (kind.is_symlink() && entry.path().is_file());
        let name = entry.file_name().into_string().ok();
        names.extend(name.filter(|name| is_module_file(name) && entry.file_type().is_ok_and(is_file)));
    }
    let for_tofu = *engine == Tool::TOFU;
    let mut files = Vec::new();
    for name in &names {
        let Some((stem, ending)) = split(name) else { continue };
        let is_tofu = ending.starts_with(".tofu");
        let hidden = || names.contains(&format!("{stem}{}", ending.replace(".tf", ".tofu")));
        if if is_tofu { for_tofu } else { !(for_tofu && hidden()) } {
            let is_override = stem == "override" || stem.ends_with("_override");
            files.push(ModuleFile { path: dir.join(name), is_override, is_tofu });
        }
    }
    files.sort_by_key(|file| file.is_override);
    Ok(files)
}
