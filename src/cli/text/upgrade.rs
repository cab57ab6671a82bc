//! The summary of `iacup upgrade`. It is Markdown, for the body of a pull request, and reads as a table on a terminal.

use iacup_shims::base::{Result, counted, printable};

use super::{Text, diffs, first_few, version_or_dash};
use crate::cli::stdout::print;
use crate::cli::table::Table;
use crate::ops::upgrade::{BlockingLine, HeldBackRow, Report, Row};
use crate::sys::Terminal;

/// A tag or a path comes from a stranger, and must not become a link or a mention in a pull request.
fn code(text: &str) -> String {
    format!(
        "`{}`",
        printable(text).replace('`', "'").replace('|', "\\|")
    )
}

impl Text for Report {
    fn print(&self, _: &Terminal) -> Result<()> {
        let mut table = Table::new(&["| Name", "| From", "| To", "| Roots", "| Release"]);
        table.row(["| ---"; 5].map(String::from));
        for Row {
            name,
            from,
            to,
            directories,
            url,
            ..
        } in &self.upgrades
        {
            let link = url.as_ref().map_or("-".to_owned(), |url| {
                format!("<{}>", url.replace(['<', '>', '|'], ""))
            });
            let cells = [
                code(name),
                code(&version_or_dash(from)),
                code(to),
                directories.len().to_string(),
                link,
            ];
            table.row(cells.map(|cell| format!("| {cell}")));
        }
        let mut parts = vec![diffs(&self.files)];
        parts.extend((!self.upgrades.is_empty()).then(|| table.render()));
        parts.push(
            self.warnings
                .iter()
                .map(|warning| format!("- {}\n", printable(warning)))
                .collect(),
        );
        parts.extend((!self.held_back.is_empty()).then(|| "Held back:\n".to_owned()));
        parts.push(self.held_back.iter().map(held_back).collect());
        parts.retain(|part| !part.is_empty());
        print(parts.join("\n"))
    }
}

fn held_back(
    HeldBackRow {
        name,
        newest,
        directories,
        lines,
        ..
    }: &HeldBackRow,
) -> String {
    let describe = |BlockingLine {
                        place,
                        allows,
                        reason,
                        ..
                    }: &BlockingLine| {
        let reason = reason
            .as_ref()
            .map_or(String::new(), |reason| format!(" ({})", printable(reason)));
        format!(
            "{} allows {}{reason}",
            code(&place.to_string()),
            code(allows)
        )
    };
    let hint = if lines.iter().all(|line| line.reason.is_none()) {
        "; `--constraints` would move it"
    } else {
        ""
    };
    let (roots, lines) = (
        counted(directories.len(), "root"),
        first_few(lines.iter().map(describe)),
    );
    format!(
        "- {} {} in {roots}: {lines}{hint}\n",
        code(name),
        code(newest)
    )
}
