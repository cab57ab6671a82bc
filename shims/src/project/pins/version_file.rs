//! Files that hold one value, such as `.terraform-version`.

use crate::base::{Error, Result, TextFile};
use crate::model::{Origin, Pin};

/// Returns `line` without its comment and padding.
pub fn content(line: &str) -> &str {
    let before_comment = line.split('#').next().unwrap_or(line);
    before_comment.trim_matches(is_padding)
}

fn is_padding(character: char) -> bool {
    // DOS tools end a file with Ctrl-Z, and pasting from a web page brings zero-width spaces.
    character.is_whitespace() || matches!(character, '\u{1a}' | '\u{200b}' | '\u{feff}')
}

/// Returns `value` without its quotes, which `echo "1.5.7" > file` keeps in cmd.exe.
fn unquoted(value: &str) -> &str {
    ['"', '\'']
        .iter()
        .find_map(|&quote| value.strip_prefix(quote)?.strip_suffix(quote))
        .unwrap_or(value)
}

/// Whether a file that holds `value` reads back as `value`. There is no way to escape a `#`.
pub fn can_hold(value: &str) -> bool {
    content(value) == value
}

pub fn read(file: &TextFile) -> Result<Pin> {
    let mut values = (1..)
        .zip(file.text.lines().map(content))
        .filter(|(_, value)| !value.is_empty());
    let Some((line, value)) = values.next() else {
        let error = Error::new("the file holds no version").at(file.line(1));
        return Err(error.help("write one in it, or remove it"));
    };

    let on_line = |error: Error| error.at(file.line(line));
    file.check_value(value).map_err(on_line)?;
    let request = unquoted(value).parse().map_err(on_line)?;

    for (later_line, later_value) in values {
        if later_value != value {
            let error = Error::new(format!(
                "a second value, `{later_value}`, follows `{value}`"
            ));
            return Err(error.at(file.line(later_line)).help("keep one of them"));
        }
    }
    Ok(Pin {
        request,
        origin: Origin::File(file.line(line)),
    })
}
