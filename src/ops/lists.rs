//! Adding to the lists at the top of `iacup.toml`: `platforms`, `exclude`, `allow_gaps` and
//! `manage`.

use std::fmt::Display;

use iacup_shims::base::toml::Document;
use iacup_shims::base::{Error, Result, joined, shown};
use toml_edit::{Array, DocumentMut, Value};

use super::Draft;

/// A new list whose items take more than this has a line for each.
const LONGEST_ON_ONE_LINE: usize = 100;

/// Adds those of `items` that the list `key` lacks, and leaves the rest of the file as it was.
pub fn add_to_list(
    draft: &mut Draft,
    key: &str,
    items: impl IntoIterator<Item = impl Display>,
) -> Result<()> {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        return Ok(());
    }

    // This parser gives the better message for a syntax error.
    Document::parse(&draft.file)?;
    let parsed = draft.file.text.parse::<DocumentMut>();
    let mut document = parsed.map_err(|error| cannot_edit(draft, error.message()))?;

    let Some(value) = document.get_mut(key) else {
        insert_list(&mut draft.file.text, key, &items);
        return Ok(());
    };
    let Some(list) = value.as_array_mut() else {
        return Err(cannot_edit(draft, &format!("`{key}` is not a list")));
    };
    append_missing(list, items);
    draft.file.text = document.to_string();
    Ok(())
}

fn cannot_edit(draft: &Draft, cause: &str) -> Error {
    let message = format!("cannot edit {}: {cause}", shown(draft.path()));
    Error::new(message).help("correct it by hand")
}

/// Writes a new list into `text`. A key of the whole file must be above the first table, and it
/// goes below the comments that the file begins with.
fn insert_list(text: &mut String, key: &str, items: &[String]) {
    let after_comments: usize = text
        .split_inclusive('\n')
        .take_while(|line| line.starts_with('#') && line.ends_with('\n'))
        .map(str::len)
        .sum();

    let mut entry = format!("{key} = {}\n", render_list(items));
    if text[after_comments..].starts_with('[') {
        entry.push('\n');
    }
    text.insert_str(after_comments, &entry);
}

fn render_list(items: &[String]) -> String {
    let quoted: Vec<Value> = items.iter().map(Value::from).collect();
    let one_line = joined(&quoted);
    if one_line.len() <= LONGEST_ON_ONE_LINE {
        return format!("[{one_line}]");
    }

    let mut lines = String::new();
    for item in &quoted {
        lines.push_str(&format!("  {item},\n"));
    }
    format!("[\n{lines}]")
}

/// Appends the items that `list` lacks, each on a line of its own if the list's last item is.
fn append_missing(list: &mut Array, items: Vec<String>) {
    let line_start = line_start_of_last(list);
    for item in items {
        if list.iter().any(|listed| listed.as_str() == Some(&item)) {
            continue;
        }
        match &line_start {
            Some(prefix) => list.push_formatted(Value::from(item).decorated(prefix.as_str(), "")),
            None => list.push(item),
        }
    }
}

/// The line break and the indent before the last item of `list`, if that item begins a line.
fn line_start_of_last(list: &Array) -> Option<String> {
    let prefix = list.iter().last()?.decor().prefix()?.as_str()?;
    let line_break = prefix.rfind('\n')?;
    Some(prefix[line_break..].to_owned())
}
