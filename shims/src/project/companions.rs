//! Which companion tools a repository leaves to iacup.
//!
//! A repository may have pinned helm for asdf long before iacup knew of helm. Such a pin counts only under `manage`.
//! An `iacup.toml` that cannot be read manages nothing here, and is reported with the other tools' pins.

use std::path::{Path, PathBuf};

use super::{PinFormat, ProjectFile, ProjectReader};
use crate::model::Tool;

fn any_project_file(
    reader: &ProjectReader<'_>,
    dir: &Path,
    holds: impl Fn(&ProjectFile) -> bool,
) -> bool {
    dir.ancestors()
        .any(|dir| matches!(reader.project_file_in(dir), Ok(Some(file)) if holds(&file)))
}

/// Whether `manage` names `tool`, in `dir` or above it.
pub fn is_in_manage(reader: &ProjectReader<'_>, dir: &Path, tool: &Tool) -> bool {
    any_project_file(reader, dir, |file| file.manage.contains(tool))
}

/// The file with the pin that applies in `dir`, whether or not that pin can be read.
fn deciding_file(
    reader: &ProjectReader<'_>,
    dir: &Path,
    tool: &Tool,
) -> Option<(PinFormat, PathBuf)> {
    let mut files = dir.ancestors().flat_map(|dir| reader.files_in(dir, tool));
    files.find(|(format, path)| !matches!(reader.read_pin(*format, path, tool), Ok(None)))
}

/// Whether `manage` lists the companion `tool`, or the pin that applies in `dir` is in an `iacup.toml`.
pub fn is_managed(reader: &ProjectReader<'_>, dir: &Path, tool: &Tool) -> bool {
    // This spares reading every other manager's file for each companion in each root.
    let is_named = || any_project_file(reader, dir, |file| file.tools.contains_key(tool));
    is_in_manage(reader, dir, tool)
        || (is_named()
            && matches!(
                deciding_file(reader, dir, tool),
                Some((PinFormat::ProjectFile, _))
            ))
}

/// The other manager's file whose pin of `tool` applies in `dir`, if only the shim obeys it.
pub fn unmanaged_pin(reader: &ProjectReader<'_>, dir: &Path, tool: &Tool) -> Option<PathBuf> {
    if !reader.settings.config.is_companion(tool) || is_in_manage(reader, dir, tool) {
        return None;
    }
    deciding_file(reader, dir, tool)
        .filter(|(format, _)| *format != PinFormat::ProjectFile)
        .map(|(_, path)| path)
}

/// Whether iacup provides tflint's rulesets in `dir`. For a tflint that the user has defined, only `manage` asks for it.
pub fn manages_rulesets(reader: &ProjectReader<'_>, dir: &Path) -> bool {
    match reader.settings.config.defines(&Tool::TFLINT) {
        true => is_in_manage(reader, dir, &Tool::TFLINT),
        false => is_managed(reader, dir, &Tool::TFLINT),
    }
}
