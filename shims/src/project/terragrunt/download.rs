//! What terragrunt downloads for a unit, where to, and for which other units.

use std::rc::Rc;

use super::config_file::ConfigFile;
use super::unit::{Unit, is_path};
use crate::base::Location;
use crate::base::hcl::{Node, Value};

impl Unit<'_> {
    /// The unit's `source` and its place, if it can be evaluated and is not a folder on this
    /// machine.
    pub fn remote_source(&self) -> Option<(String, Location)> {
        let attribute = self.source()?;
        let source = self.text(&attribute)?;
        if is_path(&source) || self.folder_of(&source).is_some() {
            return None;
        }
        Some((source, attribute.location()))
    }

    pub fn download_dir(&self) -> Option<String> {
        self.text(&self.attribute("download_dir")?)
    }

    /// The paths of the units that this one depends on, as they are written. The result is `None`
    /// if any of them cannot be evaluated.
    pub fn dependencies(&self) -> Option<Vec<String>> {
        let mut paths = Vec::new();
        for file in &self.config_files {
            for block in file.named("dependency").flat_map(Node::members) {
                if let Some(path) = block.get("config_path") {
                    paths.push(self.evaluator.text(file, &path.value)?);
                }
            }
            for block in file.named("dependencies") {
                if let Some(list) = block.get("paths") {
                    paths.extend(self.texts_in_list(file, &list.value)?);
                }
            }
        }
        Some(paths)
    }

    fn texts_in_list(&self, file: &Rc<ConfigFile>, list: &Value) -> Option<Vec<String>> {
        let list = self.evaluator.value(file, list.clone())?;
        let Value::List(items) = &list.value else {
            return None;
        };
        items
            .iter()
            .map(|item| self.evaluator.text(&list.file, item))
            .collect()
    }
}
