//! asdf's `.tool-versions`.

use super::mise;
use super::version_file::content;
use crate::base::{Error, Result, TextFile};
use crate::model::{Origin, Pin, Tool};

pub const FILE_NAME: &str = ".tool-versions";

/// The text after the tool's name, if `line` is about `tool`.
pub fn versions_on<'a>(line: &'a str, tool: &Tool) -> Option<&'a str> {
    let line = content(line);
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    mise::names_tool(name.trim_end_matches(':'), tool).then_some(rest.trim_start())
}

/// The version in use. Those after it on the line are asdf's fallbacks; a constraint takes the whole line.
pub fn first_version(versions: &str) -> &str {
    if versions.starts_with(['<', '>', '=', '~', '!', '{']) {
        return versions;
    }
    versions.split_whitespace().next().unwrap_or_default()
}

pub fn read(file: &TextFile, tool: &Tool) -> Result<Option<Pin>> {
    let mut found: Option<Pin> = None;
    for (number, line) in (1..).zip(file.text.lines()) {
        let Some(versions) = versions_on(line, tool) else {
            continue;
        };
        let here = |error: Error| error.at(file.line(number));
        if versions.is_empty() {
            return Err(here(
                Error::new(format!("{tool} has no version")).help("write one after the name"),
            ));
        }
        let request = mise::request(first_version(versions)).map_err(here)?;
        match &found {
            None => {
                found = Some(Pin {
                    request,
                    origin: Origin::File(file.line(number)),
                })
            }
            Some(first) if first.request == request => {}
            Some(first) => {
                return Err(
                    here(Error::new(format!("{tool} is listed again, as {request}")))
                        .note(format!("{} is {}", first.request, first.origin))
                        .help("keep one line: asdf would take the first, and mise the last"),
                );
            }
        }
    }
    Ok(found)
}
