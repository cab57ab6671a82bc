//! Stacks: Terraform's, made of `component` blocks, and terragrunt's, from which it generates units.

use std::path::{Path, PathBuf};

use crate::base::hcl::{HclFile, ItemFilter, Node};
use crate::base::{Files, real_path};

pub fn is_stack_file(name: &str) -> bool {
    name == "terragrunt.stack.hcl"
        || [".tfcomponent.hcl", ".tfstack.hcl"]
            .iter()
            .any(|ending| name.ends_with(ending))
}

/// If `dir` holds a stack, the local folders that its components or units are made from.
pub fn stack_modules(files: &Files, dir: &Path) -> Option<Vec<PathBuf>> {
    let entries = files.entries(dir).ok()?;
    let paths: Vec<PathBuf> = entries
        .iter()
        .filter(|entry| is_stack_file(&entry.name.to_string_lossy()))
        .map(|entry| dir.join(&entry.name))
        .collect();
    let filter = ItemFilter {
        paths: &[
            "component.source",
            "removed.source",
            "unit.source",
            "stack.source",
        ],
        matters: &|_| false,
    };
    // A stack is always reported as a gap, so nothing is lost with a file that cannot be read.
    let items: Vec<Node> = paths
        .iter()
        .flat_map(|path| HclFile::read(files, path).and_then(|file| file.items(filter)))
        .flatten()
        .collect();
    let blocks = items.iter().flat_map(|item| item.members().chain([item]));
    let folders = blocks.filter_map(|block| real_path(&dir.join(block.get("source")?.text()?)));
    (!paths.is_empty()).then(|| folders.collect())
}
