//! Taking one pin out of a file's text.

use std::ops::Range;

use iacup_shims::base::toml::Document;
use iacup_shims::base::{Result, TextFile};
use iacup_shims::model::Tool;
use iacup_shims::project::tool_versions;

use crate::ops::Draft;

/// How to take an entry out of a TOML table.
enum Removal {
    /// The entry has these lines to itself. Cutting them from the text keeps the comments above it.
    Lines(Range<usize>),
    /// The entry shares a line or has a heading of its own, so the TOML editor removes this key.
    Key(String),
}

pub fn remove_from_tool_versions(file: &mut TextFile, tool: &Tool) {
    file.text = file
        .text
        .split_inclusive('\n')
        .filter(|line| tool_versions::versions_on(line, tool).is_none())
        .collect();
}

/// Removes each entry of `section` for whose key `is_meant` holds. The comments above it stay.
pub fn remove_from_table(
    draft: &mut Draft,
    section: &str,
    is_meant: impl Fn(&str) -> bool,
) -> Result<()> {
    while let Some(removal) = next_removal(&draft.file, section, &is_meant)? {
        match removal {
            Removal::Lines(lines) => draft.file.text.replace_range(lines, ""),
            Removal::Key(key) => draft.remove_key(section, &key)?,
        }
    }
    Ok(())
}

fn next_removal(
    file: &TextFile,
    section: &str,
    is_meant: impl Fn(&str) -> bool,
) -> Result<Option<Removal>> {
    let document = Document::parse(file)?;
    let entries = document.root().section(section)?;
    let Some(entry) = entries.into_iter().find(|entry| is_meant(entry.key)) else {
        return Ok(None);
    };

    let removal = match own_lines(&file.text, entry.start(), entry.span()) {
        Some(lines) => Removal::Lines(lines),
        None => Removal::Key(entry.key.to_owned()),
    };
    Ok(Some(removal))
}

/// The whole lines of a `key = value`, if nothing else is on them but a comment at the end.
fn own_lines(text: &str, key_start: usize, value: Range<usize>) -> Option<Range<usize>> {
    let start = match text[..key_start].rfind('\n') {
        Some(line_break) => line_break + 1,
        None => 0,
    };
    let end = match text[value.end..].find('\n') {
        Some(line_break) => value.end + line_break + 1,
        None => text.len(),
    };

    let begins_line = text[start..key_start].trim().is_empty();
    let is_assignment = text.get(key_start..value.start)?.trim_end().ends_with('=');
    let rest_of_line = text[value.end..end].trim();
    let ends_line = rest_of_line.is_empty() || rest_of_line.starts_with('#');
    if begins_line && is_assignment && ends_line {
        Some(start..end)
    } else {
        None
    }
}

/// Whether no more is left of `file` than the headings of empty tables.
pub fn is_empty(file: &TextFile) -> bool {
    file.text
        .lines()
        .all(|line| matches!(line.trim(), "" | "[tools]" | "[providers]"))
}
