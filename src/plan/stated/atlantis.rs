//! The projects of `atlantis.yaml`.

use std::path::Path;

use iacup_shims::base::Result;

use super::reader::{Reader, has_stem, is_yaml, line_of, read_yaml};
use super::statement::StatementKind;
use crate::plan::yaml::Yaml;

pub fn is_configuration(path: &Path) -> bool {
    is_yaml(path) && has_stem(path, &["atlantis"])
}

pub fn read(reader: &mut Reader<'_>, path: &Path) -> Result<()> {
    for document in read_yaml(path)? {
        for project in document.items_at("projects") {
            read_project(reader, path, project);
        }
    }
    Ok(())
}

fn read_project(reader: &mut Reader<'_>, path: &Path, project: &Yaml) {
    let Some(version) = project.get("terraform_version") else {
        return;
    };
    let Some(text) = version.text() else {
        return;
    };
    let base = path.parent().unwrap_or(reader.top);
    let Some(dir) = reader.folder(base, project.text_at("dir").unwrap_or(".")) else {
        return;
    };

    let distribution = project.text_at("terraform_distribution");
    let tool = distribution.unwrap_or("terraform");
    let location = line_of(path, version.line);
    reader.add(tool, text, location, StatementKind::Atlantis, &dir);
}
