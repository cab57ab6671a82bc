//! Reading the kinds of value that a tool's definition holds.

use iacup_shims::base::toml::Node;
use iacup_shims::base::{Error, Result, unknown};
use url::Url;

pub fn required<'a>(table: Node<'a>, key: &str) -> Result<Node<'a>> {
    let missing = || Error::new(format!("`{key}` is missing")).help("add it");
    table.get(key).ok_or_else(|| table.locate(missing()))
}

/// Reads the value of a key that may be absent.
pub fn read_optional<T>(
    table: Node<'_>,
    key: &str,
    read: impl Fn(Node<'_>) -> Result<T>,
) -> Result<Option<T>> {
    table.get(key).map(read).transpose()
}

/// The values of a key that holds one value or a list of them. An absent key has none.
pub fn one_or_many<'a>(table: Node<'a>, key: &str) -> Result<Vec<Node<'a>>> {
    match table.get(key) {
        Some(node) => node.one_or_many(),
        None => Ok(Vec::new()),
    }
}

/// Reads each value of a key that holds one value or a list of them.
pub fn read_each<T>(
    table: Node<'_>,
    key: &str,
    read: impl Fn(Node<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    one_or_many(table, key)?.into_iter().map(read).collect()
}

/// Reads a text that may have the given placeholders in it, and no others.
pub fn text_with_placeholders(node: Node<'_>, placeholders: &[&str]) -> Result<String> {
    let text = node.text()?;
    let mut rest = text.to_owned();
    for placeholder in placeholders {
        rest = rest.replace(placeholder, "");
    }

    let Some(start) = rest.find('{') else {
        return Ok(text.to_owned());
    };
    let stray = rest[start..].split_inclusive('}').next();
    let error = unknown("placeholder", stray.unwrap_or_default(), placeholders);
    Err(node.locate(error))
}

pub fn web_url(text: &str) -> Result<Url> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "https" | "http") => Ok(url),
        _ => {
            let error = Error::new("this is not a web address");
            Err(error.help("write one that begins with https://"))
        }
    }
}
