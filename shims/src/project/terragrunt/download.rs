//! What terragrunt downloads for a unit, where to, and for which other units.

use super::evaluate::Scoped;
use super::{Unit, is_path};
use crate::base::Location;
use crate::base::hcl::{Node, Value};

pub const PATHS: [&str; 3] = [
    "download_dir",
    "dependency.config_path",
    "dependencies.paths",
];

impl Unit<'_> {
    /// Its `source`, if that can be evaluated and is not a folder on this machine.
    pub fn remote_source(&self) -> Option<(String, Location)> {
        let (file, node) = self.source()?;
        let text = self.evaluator.text(file, &node.value)?;
        (!is_path(&text) && self.folder_of(&text).is_none())
            .then(|| (text, file.hcl.location(node)))
    }

    pub fn download_dir(&self) -> Option<String> {
        let (file, node) = self.attribute("download_dir")?;
        self.evaluator.text(file, &node.value)
    }

    /// The paths of the units that it depends on, as they are written. `None` if one cannot be evaluated.
    pub fn dependencies(&self) -> Option<Vec<String>> {
        let mut paths = Vec::new();
        for file in &self.config_files {
            let blocks = file.named("dependency").flat_map(Node::members);
            for path in blocks.filter_map(|block| block.get("config_path")) {
                paths.push(self.evaluator.text(file, &path.value)?);
            }
            for list in file
                .named("dependencies")
                .filter_map(|block| block.get("paths"))
            {
                let Scoped(scope, Value::List(items)) = self
                    .evaluator
                    .force(Scoped(file.clone(), list.value.clone()))?
                else {
                    return None;
                };
                paths.extend(
                    items
                        .iter()
                        .map(|item| self.evaluator.text(&scope, item))
                        .collect::<Option<Vec<_>>>()?,
                );
            }
        }
        Some(paths)
    }
}
