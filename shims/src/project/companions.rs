//! Which companion tools a repository leaves to iacup.
//!
//! A repository may have pinned helm for asdf long before iacup knew of helm. Such a pin counts
//! only under `manage`. An `iacup.toml` that cannot be read manages nothing here, and is reported
//! with the other tools' pins.

use std::path::{Path, PathBuf};

use super::{PinFormat, ProjectFile, ProjectReader};
use crate::model::Tool;

/// Whether `holds` is true of an `iacup.toml` in `dir` or above it.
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

/// Returns the file with the pin that applies in `dir`, whether or not that pin can be read.
fn deciding_file(
    reader: &ProjectReader<'_>,
    dir: &Path,
    tool: &Tool,
) -> Option<(PinFormat, PathBuf)> {
    for dir in dir.ancestors() {
        for (format, path) in reader.files_in(dir, tool) {
            match reader.read_pin(format, &path, tool) {
                Ok(None) => {}
                Ok(Some(_)) | Err(_) => return Some((format, path)),
            }
        }
    }
    None
}

/// Whether `manage` lists the companion `tool`, or the pin that applies in `dir` is in an
/// `iacup.toml`.
pub fn is_managed(reader: &ProjectReader<'_>, dir: &Path, tool: &Tool) -> bool {
    if is_in_manage(reader, dir, tool) {
        return true;
    }
    // This spares reading every other manager's file for each companion in each root.
    if !any_project_file(reader, dir, |file| file.tools.contains_key(tool)) {
        return false;
    }
    deciding_file(reader, dir, tool).is_some_and(|(format, _)| format == PinFormat::ProjectFile)
}

/// Returns the other manager's file whose pin of `tool` applies in `dir`, if only the shim obeys
/// that pin.
pub fn unmanaged_pin(reader: &ProjectReader<'_>, dir: &Path, tool: &Tool) -> Option<PathBuf> {
    if !reader.settings.config.is_companion(tool) || is_in_manage(reader, dir, tool) {
        return None;
    }
    match deciding_file(reader, dir, tool)? {
        (PinFormat::ProjectFile, _) => None,
        (_, path) => Some(path),
    }
}

/// Whether iacup provides tflint's rulesets in `dir`. For a tflint that the user has defined, only
/// `manage` asks for that.
pub fn manages_rulesets(reader: &ProjectReader<'_>, dir: &Path) -> bool {
    if reader.settings.config.defines(&Tool::TFLINT) {
        is_in_manage(reader, dir, &Tool::TFLINT)
    } else {
        is_managed(reader, dir, &Tool::TFLINT)
    }
}
