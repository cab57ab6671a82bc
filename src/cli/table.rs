//! Aligned columns.

use console::measure_text_width;
use iacup_shims::base::printable;

enum Line {
    Row(Vec<String>),
    /// Spans the columns, and has no say in their widths.
    Text(String),
}

pub struct Table(Vec<Line>);

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self(vec![Line::Row(
            headings.iter().map(|heading| heading.to_string()).collect(),
        )])
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.0.push(Line::Row(
            cells
                .into_iter()
                .map(|cell| printable(&cell).into_owned())
                .collect(),
        ));
    }

    pub fn text(&mut self, text: &str) {
        self.0.push(Line::Text(printable(text).into_owned()));
    }

    pub fn is_empty(&self) -> bool {
        self.0
            .iter()
            .filter(|line| matches!(line, Line::Row(_)))
            .count()
            == 1
    }

    pub fn render(&self) -> String {
        let mut widths = Vec::new();
        for line in &self.0 {
            let Line::Row(cells) = line else { continue };
            widths.resize(widths.len().max(cells.len()), 0);
            for (width, cell) in widths.iter_mut().zip(cells) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        let pad = |(cell, width): (&String, &usize)| {
            format!("{cell}{}", " ".repeat(width + 2 - measure_text_width(cell)))
        };
        let render = |line: &Line| match line {
            Line::Row(cells) => format!(
                "{}\n",
                cells
                    .iter()
                    .zip(&widths)
                    .map(pad)
                    .collect::<String>()
                    .trim_end()
            ),
            Line::Text(text) => format!("{text}\n"),
        };
        self.0.iter().map(render).collect()
    }
}
