//! The summary of `iacup upgrade`. It is Markdown, for the body of a pull request, and reads as a
//! table on a terminal.

use iacup_shims::base::{Result, counted, printable};

use super::Text;
use super::pieces::{diffs, first_few, print_paragraphs, version_or_dash};
use crate::cli::table::Table;
use crate::ops::upgrade::{BlockingLine, HeldBackRow, Report, Row, Warning};
use crate::sys::Terminal;

impl Text for Report {
    fn print(&self, _: &Terminal) -> Result<()> {
        let mut paragraphs = vec![diffs(&self.files)];
        if !self.upgrades.is_empty() {
            paragraphs.push(table_of_upgrades(&self.upgrades).render());
        }
        paragraphs.push(list_warnings(&self.warnings));
        if !self.held_back.is_empty() {
            paragraphs.push("Held back:\n".to_owned());
            paragraphs.push(self.held_back.iter().map(describe_held_back).collect());
        }
        print_paragraphs(paragraphs)
    }
}

fn table_of_upgrades(upgrades: &[Row]) -> Table {
    let mut table = Table::new(&["| Name", "| From", "| To", "| Roots", "| Release"]);
    table.row(["| ---"; 5].map(String::from));
    for upgrade in upgrades {
        let release = match &upgrade.url {
            Some(url) => link(url),
            None => "-".to_owned(),
        };
        let cells = [
            code(&upgrade.name),
            code(&version_or_dash(&upgrade.from)),
            code(&upgrade.to),
            upgrade.directories.len().to_string(),
            release,
        ];
        table.row(cells.map(|cell| format!("| {cell}")));
    }
    table
}

fn list_warnings(warnings: &[Warning]) -> String {
    warnings
        .iter()
        .map(|warning| format!("- {}\n", warning.sentence(code)))
        .collect()
}

/// Gives the list item for a release that was not taken, with the lines that block it.
fn describe_held_back(held_back: &HeldBackRow) -> String {
    let name = code(&held_back.name);
    let newest = code(&held_back.newest);
    let roots = counted(held_back.directories.len(), "root");
    let lines = first_few(held_back.lines.iter().map(describe_blocking_line));

    // A line has a reason if `--constraints` would not move it either.
    let hint = if held_back.lines.iter().all(|line| line.reason.is_none()) {
        "; `--constraints` would move it"
    } else {
        ""
    };
    format!("- {name} {newest} in {roots}: {lines}{hint}\n")
}

fn describe_blocking_line(line: &BlockingLine) -> String {
    let place = code(&line.place.to_string());
    let allows = code(&line.allows);
    match &line.reason {
        Some(reason) => format!("{place} allows {allows} ({})", code(reason)),
        None => format!("{place} allows {allows}"),
    }
}

/// Writes `text` as a span of code. A tag or a path comes from a stranger, and must not become a
/// link or a mention in a pull request.
fn code(text: &str) -> String {
    let escaped = printable(text).replace('`', "'").replace('|', "\\|");
    format!("`{escaped}`")
}

/// Writes `url` as a link, without the characters that would end the link or the table's cell.
fn link(url: &str) -> String {
    format!("<{}>", url.replace(['<', '>', '|', ' '], ""))
}
