//! asdf's `.tool-versions`.

use std::char::REPLACEMENT_CHARACTER;

use super::mise;
use super::version_file::content;
use crate::base::{Error, Result, TextFile};
use crate::model::{Origin, Pin, Request, Tool};

pub const FILE_NAME: &str = ".tool-versions";

/// Returns the text after the tool's name, if `line` is about `tool`.
pub fn versions_on<'a>(line: &'a str, tool: &Tool) -> Option<&'a str> {
    let line = content(line);
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    if !mise::names_tool(name.trim_end_matches(':'), tool) {
        return None;
    }
    Some(rest.trim_start())
}

/// Returns the version in use. Those after it on the line are asdf's fallbacks, but a constraint
/// takes the whole line.
pub fn first_version(versions: &str) -> &str {
    if versions.starts_with(['<', '>', '=', '~', '!', '{']) {
        return versions;
    }
    versions.split_whitespace().next().unwrap_or_default()
}

pub fn read(file: &TextFile, tool: &Tool) -> Result<Option<Pin>> {
    let mut pin: Option<Pin> = None;
    for (number, line) in (1..).zip(file.text.lines()) {
        let on_line = |error: Error| error.at(file.line(number));
        let Some(request) = request_on(file, line, tool).map_err(on_line)? else {
            continue;
        };

        let Some(first) = &pin else {
            let origin = Origin::File(file.line(number));
            pin = Some(Pin { request, origin });
            continue;
        };
        if first.request != request {
            let error = Error::new(format!("{tool} is listed again, as {request}"))
                .note(format!("{} is {}", first.request, first.origin))
                .help("keep one line: asdf would take the first, and mise the last");
            return Err(on_line(error));
        }
    }
    Ok(pin)
}

/// Reads what one `line` of `file` asks for, if it is about `tool`.
fn request_on(file: &TextFile, line: &str, tool: &Tool) -> Result<Option<Request>> {
    let Some(versions) = versions_on(line, tool) else {
        // A stray byte beside the name, such as Latin-1's no-break space, must not hide the pin.
        if file.has_stray_bytes()
            && versions_on(&line.replace(REPLACEMENT_CHARACTER, " "), tool).is_some()
        {
            file.check_value(content(line))?;
        }
        return Ok(None);
    };
    if versions.is_empty() {
        let error = Error::new(format!("{tool} has no version"));
        return Err(error.help("write one after the name"));
    }

    let version = first_version(versions);
    file.check_value(version)?;
    Ok(Some(mise::request(version)?))
}
