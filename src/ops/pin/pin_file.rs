//! Choosing the file that takes a tool's pin, and writing the pin in that file's format.

use std::path::{Path, PathBuf};

use iacup_shims::base::Result;
use iacup_shims::model::{Request, Tool};
use iacup_shims::project::{PROJECT_FILE, PinFormat, ProjectReader, is_in_manage, version_file};

use crate::ops::lists::add_to_list;
use crate::ops::{BuildEdit, Drafts};

struct PinFile {
    format: PinFormat,
    path: PathBuf,
}

/// Pins `tool` in the working directory, and returns the file that has the pin.
pub fn draft_pin(
    reader: &ProjectReader<'_>,
    drafts: &mut Drafts,
    tool: &Tool,
    request: &Request,
    build: BuildEdit,
) -> Result<PathBuf> {
    let dir = &reader.settings.cwd;
    let file = match existing_file(reader, dir, tool) {
        Some(file) if can_hold(file.format, request) => file,
        _ => PinFile {
            format: PinFormat::ProjectFile,
            path: dir.join(PROJECT_FILE),
        },
    };

    let draft = drafts.open(&file.path, dir)?;
    let request = request.to_string();
    match file.format {
        PinFormat::ProjectFile => draft.set_entry("tools", tool, Some(&request), build)?,
        PinFormat::VersionFile => draft.set_only_value(&request),
        PinFormat::ToolVersions => draft.set_in_tool_versions(tool, &request),
        PinFormat::Mise => draft.set_in_mise(tool, &request)?,
    }

    if file.format != PinFormat::ProjectFile {
        supplement_in_project_file(reader, drafts, tool, build)?;
    }
    Ok(file.path)
}

/// The file in `dir` that pins `tool`, or else a shared one that pins other tools, so that
/// teammates on another manager see the change.
fn existing_file(reader: &ProjectReader<'_>, dir: &Path, tool: &Tool) -> Option<PinFile> {
    let mut first_shared = None;
    for (format, path) in reader.files_in(dir, tool) {
        let has_no_pin = matches!(reader.read_pin(format, &path, tool), Ok(None));
        if !has_no_pin {
            return Some(PinFile { format, path });
        }
        let is_shared = !path.to_string_lossy().ends_with(".local.toml");
        if is_shared && first_shared.is_none() {
            first_shared = Some(PinFile { format, path });
        }
    }
    first_shared
}

/// asdf and mise could not read a constraint, or a keyword of tfenv's.
fn can_hold(format: PinFormat, request: &Request) -> bool {
    match format {
        PinFormat::ProjectFile => true,
        PinFormat::VersionFile => version_file::can_hold(&request.to_string()),
        PinFormat::Mise | PinFormat::ToolVersions => matches!(
            request,
            Request::Exact(_) | Request::Prefix(_) | Request::Latest | Request::System
        ),
    }
}

/// Writes to `iacup.toml` what another manager's file cannot say about its pin.
fn supplement_in_project_file(
    reader: &ProjectReader<'_>,
    drafts: &mut Drafts,
    tool: &Tool,
    build: BuildEdit,
) -> Result<()> {
    let dir = &reader.settings.cwd;
    let project_file = dir.join(PROJECT_FILE);

    // A companion's pin in another manager's file counts only if `manage` lists the tool.
    if reader.settings.config.is_companion(tool) && !is_in_manage(reader, dir, tool) {
        add_to_list(drafts.open(&project_file, dir)?, "manage", [tool])?;
    }

    // No `iacup.toml` is made only to clear options.
    let edits_options = match build {
        BuildEdit::Keep => false,
        BuildEdit::Set(_) => build.writes_options() || project_file.exists(),
    };
    if edits_options {
        let draft = drafts.open(&project_file, dir)?;
        draft.set_entry("tools", tool, None, build)?;
    }
    Ok(())
}
