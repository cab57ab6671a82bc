//! The pieces of text that several reports share.

use std::fmt::Display;

use iacup_shims::base::{Result, joined, printable};

use crate::cli::stdout::print;
use crate::cli::table::Table;
use crate::ops::EditedFile;
use crate::sys::Terminal;

/// The cell of a table that stands where there is no version.
pub const NO_VERSION: &str = "-";

pub fn version_or_dash(version: &Option<impl ToString>) -> String {
    match version {
        Some(version) => version.to_string(),
        None => NO_VERSION.to_owned(),
    }
}

/// Names the first items and counts the rest, as in `a, b, c and 5 more`.
pub fn first_few(items: impl ExactSizeIterator<Item = impl Display>) -> String {
    const MOST_NAMED: usize = 3;

    let count = items.len();
    let named = joined(items.take(MOST_NAMED));
    if count <= MOST_NAMED {
        return named;
    }
    format!("{named} and {} more", count - MOST_NAMED)
}

/// The diffs of a dry run, with every control character escaped but tabs.
pub fn diffs(files: &[EditedFile]) -> String {
    let mut text = String::new();
    for file in files {
        let Some(diff) = &file.diff else {
            continue;
        };
        for line in diff.lines() {
            let between_tabs: Vec<_> = line.split('\t').map(printable).collect();
            text += &between_tabs.join("\t");
            text.push('\n');
        }
    }
    text
}

/// Prints the paragraphs that are not empty, with a blank line between them. Each must end with its
/// own newline.
pub fn print_paragraphs(mut paragraphs: Vec<String>) -> Result<()> {
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    print(paragraphs.join("\n"))
}

/// Prints `table`, or says `if_empty` on stderr if it has no rows.
pub fn print_table(table: &Table, terminal: &Terminal, if_empty: &str) -> Result<()> {
    if table.is_empty() {
        terminal.step(if_empty);
        return Ok(());
    }
    print(table.render())
}
