//! Taking one pin out of a file's text.

use iacup_shims::base::toml::Document;
use iacup_shims::base::{Result, TextFile};
use iacup_shims::model::Tool;
use iacup_shims::project::tool_versions;

use crate::ops::Draft;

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
    loop {
        let (document, text) = (Document::parse(&draft.file)?, &draft.file.text);
        let Some(entry) = document
            .root()
            .section(section)?
            .into_iter()
            .find(|entry| is_meant(entry.key))
        else {
            return Ok(());
        };
        let (key, start, value) = (entry.key.to_owned(), entry.start(), entry.span());
        let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
        let line_end = text[value.end..]
            .find('\n')
            .map_or(text.len(), |at| value.end + at + 1);
        let has_own_lines = text[line_start..start].trim().is_empty()
            && text
                .get(start..value.start)
                .is_some_and(|before| before.trim_end().ends_with('='))
            && text[value.end..line_end]
                .split('#')
                .next()
                .is_some_and(|after| after.trim().is_empty());
        drop(document);
        match has_own_lines {
            true => draft.file.text.replace_range(line_start..line_end, ""),
            false => draft.remove_key(section, &key)?,
        }
    }
}

/// Whether no more is left than the headings of empty tables.
pub fn is_empty(file: &TextFile) -> bool {
    file.text
        .lines()
        .all(|line| matches!(line.trim(), "" | "[tools]" | "[providers]"))
}
