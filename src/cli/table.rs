//! Aligned columns.

use console::measure_text_width;
use iacup_shims::base::printable;

const SPACES_BETWEEN_COLUMNS: usize = 2;

/// A table for stdout. Its cells may quote a repository or a server, so control characters in them
/// are escaped.
pub struct Table {
    /// The row of headings, and then every line that was added.
    lines: Vec<Line>,
}

enum Line {
    Row(Vec<String>),
    /// A line of text spans the columns, and has no say in their widths.
    Text(String),
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        let headings = headings.iter().map(ToString::to_string).collect();
        Self {
            lines: vec![Line::Row(headings)],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let cells = cells.into_iter().map(|cell| printable(&cell).into_owned());
        self.lines.push(Line::Row(cells.collect()));
    }

    /// Adds a line that spans the columns.
    pub fn text(&mut self, text: &str) {
        self.lines.push(Line::Text(printable(text).into_owned()));
    }

    /// Whether there is no row below the headings. Lines of text do not count.
    pub fn is_empty(&self) -> bool {
        let mut below_headings = self.lines.iter().skip(1);
        below_headings.all(|line| matches!(line, Line::Text(_)))
    }

    pub fn render(&self) -> String {
        let widths = self.column_widths();
        let mut rendered = String::new();
        for line in &self.lines {
            match line {
                Line::Row(cells) => rendered += pad_cells(cells, &widths).trim_end(),
                Line::Text(text) => rendered += text,
            }
            rendered.push('\n');
        }
        rendered
    }

    fn column_widths(&self) -> Vec<usize> {
        let mut widths = Vec::new();
        for line in &self.lines {
            let Line::Row(cells) = line else {
                continue;
            };
            if widths.len() < cells.len() {
                widths.resize(cells.len(), 0);
            }
            for (column, cell) in cells.iter().enumerate() {
                widths[column] = widths[column].max(measure_text_width(cell));
            }
        }
        widths
    }
}

fn pad_cells(cells: &[String], widths: &[usize]) -> String {
    let mut row = String::new();
    for (cell, width) in cells.iter().zip(widths) {
        let spaces = width - measure_text_width(cell) + SPACES_BETWEEN_COLUMNS;
        row += cell;
        row += &" ".repeat(spaces);
    }
    row
}
