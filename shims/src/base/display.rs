//! How paths, places and foreign text appear in messages.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

/// The number of bytes after which `printable` cuts a text short.
const LONGEST_PRINTABLE: usize = 4000;

/// A line of a file.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location {
    pub path: PathBuf,
    pub line: usize,
}

impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", shown(&self.path), self.line)
    }
}

/// Writes a path for people: relative where it lies below the working directory.
pub fn shown(path: &Path) -> String {
    match below_working_directory(path) {
        Some(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
        Some(relative) => relative.display().to_string(),
        None => path.display().to_string(),
    }
}

fn below_working_directory(path: &Path) -> Option<&Path> {
    let cwd = std::env::current_dir().ok()?;
    // Every path lies below the root of the file system, and is clearer when it is written in full.
    let is_root = cwd.parent().is_none();
    if is_root {
        return None;
    }
    path.strip_prefix(cwd).ok()
}

/// Escapes what a terminal would act on or hide, and cuts very long text short.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.len() <= LONGEST_PRINTABLE && !text.contains(needs_escape) {
        return Cow::Borrowed(text);
    }

    let mut safe = String::new();
    for character in text.chars() {
        if safe.len() > LONGEST_PRINTABLE {
            safe.push_str("...");
            break;
        }
        if needs_escape(character) {
            safe.extend(character.escape_default());
        } else {
            safe.push(character);
        }
    }
    Cow::Owned(safe)
}

fn needs_escape(character: char) -> bool {
    // These have no width, separate lines, or change the direction of the text.
    let is_invisible = matches!(
        character,
        '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}'
    );
    character.is_control() || is_invisible
}

/// Writes items with commas between them.
pub fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let texts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(", ")
}

/// Writes a number and its noun, as in `1 package` or `2 packages`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
