//! The projects of `atlantis.yaml`.

use std::path::Path;

use iacup_shims::base::Result;

use super::{StatementKind, Statements, at, has_stem, is_yaml, read_yaml};

pub fn is_configuration(path: &Path) -> bool {
    is_yaml(path) && has_stem(path, &["atlantis"])
}

pub fn read(found: &mut Statements<'_>, path: &Path) -> Result<()> {
    for project in read_yaml(path)?
        .iter()
        .flat_map(|document| document.items_at("projects"))
    {
        let dir = found.folder(
            path.parent().unwrap_or(found.top),
            project.text_at("dir").unwrap_or("."),
        );
        let Some((dir, version)) = dir.zip(project.get("terraform_version")) else {
            continue;
        };
        let (tool, text) = (
            project
                .text_at("terraform_distribution")
                .unwrap_or("terraform"),
            version.text(),
        );
        text.into_iter().for_each(|text| {
            found.add(
                tool,
                text,
                at(path, version.line),
                StatementKind::Atlantis,
                &dir,
            )
        });
    }
    Ok(())
}
