//! Files that hold one value, such as `.terraform-version`.

use crate::base::{Error, Result, TextFile};
use crate::model::{Origin, Pin};

/// A line without its comment and padding.
pub fn content(line: &str) -> &str {
    // DOS tools end a file with Ctrl-Z, and pasting from a web page brings zero-width spaces.
    let padding = |c: char| c.is_whitespace() || matches!(c, '\u{1a}' | '\u{200b}' | '\u{feff}');
    line.split('#').next().unwrap_or(line).trim_matches(padding)
}

/// `echo "1.5.7" > file` in cmd.exe keeps the quotes.
fn unquoted(value: &str) -> &str {
    ['"', '\'']
        .iter()
        .find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(value)
}

pub fn read(file: &TextFile) -> Result<Pin> {
    let mut values = (1..)
        .zip(file.text.lines().map(content))
        .filter(|(_, value)| !value.is_empty());
    let Some((line, value)) = values.next() else {
        return Err(Error::new("the file holds no version")
            .at(file.line(1))
            .help("write one in it, or remove it"));
    };
    let request = unquoted(value)
        .parse()
        .map_err(|error: Error| error.at(file.line(line)))?;
    if let Some((later, other)) = values.find(|(_, other)| *other != value) {
        let error = Error::new(format!("a second value, `{other}`, follows `{value}`"));
        return Err(error.at(file.line(later)).help("keep one of them"));
    }
    Ok(Pin {
        request,
        origin: Origin::File(file.line(line)),
    })
}
