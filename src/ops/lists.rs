//! Adding to the lists at the top of `iacup.toml`: `platforms`, `exclude`, `allow_gaps` and `manage`.

use std::fmt::Display;

use iacup_shims::base::toml::Document;
use iacup_shims::base::{Error, Result, joined, shown};
use toml_edit::{DocumentMut, Item, Value};

use super::Draft;

/// Adds those of `items` that the list lacks, and leaves the rest of the file as it was.
pub fn add_to_list(
    draft: &mut Draft,
    key: &str,
    items: impl IntoIterator<Item = impl Display>,
) -> Result<()> {
    const MOST_ON_ONE_LINE: usize = 100;
    let items = Vec::from_iter(items.into_iter().map(|item| item.to_string()));
    if items.is_empty() {
        return Ok(());
    }
    // This parser gives the better message for a syntax error.
    Document::parse(&draft.file)?;
    let invalid = |cause: &str| {
        Error::new(format!("cannot edit {}: {cause}", shown(draft.path())))
            .help("correct it by hand")
    };
    let mut document: DocumentMut = draft
        .file
        .text
        .parse()
        .map_err(|error: toml_edit::TomlError| invalid(error.message()))?;
    let Some(list) = document.get_mut(key).map(Item::as_array_mut) else {
        let quoted = Vec::from_iter(items.iter().map(|item| Value::from(item).to_string()));
        let list = match joined(&quoted) {
            line if line.len() <= MOST_ON_ONE_LINE => line,
            _ => quoted.iter().fold("\n".to_owned(), |lines, item| {
                lines + &format!("  {item},\n")
            }),
        };
        // A key of the whole file goes above the first table, and below the comments that the file begins with.
        let lines = draft.file.text.split_inclusive('\n');
        let start: usize = lines
            .take_while(|line| line.starts_with('#') && line.ends_with('\n'))
            .map(str::len)
            .sum();
        let gap = if draft.file.text[start..].starts_with('[') {
            "\n"
        } else {
            ""
        };
        draft
            .file
            .text
            .insert_str(start, &format!("{key} = [{list}]\n{gap}"));
        return Ok(());
    };
    let list = list.ok_or_else(|| invalid(&format!("`{key}` is not a list")))?;
    let indent = list
        .iter()
        .last()
        .and_then(|last| last.decor().prefix()?.as_str()?.rsplit_once('\n'));
    let indent = indent.map(|(_, indent)| format!("\n{indent}"));
    for item in items {
        match &indent {
            _ if list.iter().any(|other| other.as_str() == Some(&item)) => {}
            Some(indent) => list.push_formatted(Value::from(item).decorated(indent.as_str(), "")),
            None => list.push(item),
        }
    }
    draft.file.text = document.to_string();
    Ok(())
}
