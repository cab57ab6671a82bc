//! `.netrc`, as curl reads it.

use std::str::Chars;

#[derive(Default)]
struct Entry {
    /// The host, which is empty for the `default` entry.
    host: String,
    login: String,
    password: String,
}

/// Returns each `machine`'s host, login and password, in the file's order.
///
/// The `default` entry is left out, since a repository can name any host as a registry.
pub fn machines(text: &str) -> Vec<[String; 3]> {
    entries(text)
        .into_iter()
        .filter(|entry| !entry.host.is_empty())
        .map(|entry| [entry.host, entry.login, entry.password])
        .collect()
}

fn entries(text: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut words = words(text).into_iter();
    while let Some(keyword) = words.next() {
        match keyword.as_str() {
            "machine" => entries.push(Entry {
                host: words.next().unwrap_or_default().to_ascii_lowercase(),
                ..Entry::default()
            }),
            "default" => entries.push(Entry::default()),
            "login" => {
                if let Some(entry) = entries.last_mut() {
                    entry.login = words.next().unwrap_or_default();
                }
            }
            "password" => {
                if let Some(entry) = entries.last_mut() {
                    entry.password = words.next().unwrap_or_default();
                }
            }
            "account" => {
                // The account's name is skipped, so that it is not taken for a keyword.
                words.next();
            }
            _ => {}
        }
    }
    entries
}

/// Splits the file into words, leaving out comments and macro definitions.
fn words(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    let mut is_in_macro = false;
    for line in text.lines().map(str::trim) {
        // A macro's definition runs to the next empty line.
        if line.is_empty() {
            is_in_macro = false;
        } else if line.starts_with("macdef ") {
            is_in_macro = true;
        }
        if !is_in_macro {
            push_words(line, &mut words);
        }
    }
    words
}

fn push_words(line: &str, words: &mut Vec<String>) {
    let mut chars = line.chars();
    while let Some(first) = chars.find(|c| !c.is_whitespace()) {
        // A password may begin with the sign that otherwise begins a comment.
        let is_password = words.last().is_some_and(|word| word == "password");
        match first {
            '#' if !is_password => return,
            '"' => words.push(quoted_word(&mut chars)),
            _ => words.push(bare_word(first, &mut chars)),
        }
    }
}

/// Reads up to the closing double quote. The word may hold spaces, and a backslash escapes the
/// character after it.
fn quoted_word(chars: &mut Chars<'_>) -> String {
    let mut word = String::new();
    while let Some(c) = chars.next() {
        match c {
            '"' => break,
            '\\' => {
                if let Some(escaped) = chars.next() {
                    word.push(escaped);
                }
            }
            _ => word.push(c),
        }
    }
    word
}

fn bare_word(first: char, chars: &mut Chars<'_>) -> String {
    let mut word = String::from(first);
    word.extend(chars.take_while(|c| !c.is_whitespace()));
    word
}
