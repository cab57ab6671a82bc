//! Reading an option's value into one of iacup's own types.

use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PathBufValueParser, TypedValueParser};
use iacup_shims::base::Error;

/// Parses a value for clap. The error has no `error:` label, since clap prints its own.
pub fn parse_value<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    T::from_str(text).map_err(|error| error.render("", "help:").trim_start().to_owned())
}

/// The parser of a path that iacup writes to. It refuses an address, for which iacup would make a
/// local folder such as `s3:` and report success.
pub fn local_path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        if is_remote_address(&path.to_string_lossy()) {
            return Err("iacup writes only to this machine's files\n\
                        help: give a local path, and upload from there; \
                        if this is one, begin it with ./");
        }
        Ok(path)
    })
}

/// Whether `text` begins like `s3://bucket`, `host:/folder` or `user@host:folder`.
fn is_remote_address(text: &str) -> bool {
    let Some((start, rest)) = text.split_once(':') else {
        return false;
    };
    // One letter is a drive of Windows.
    if start.len() < 2 || start.contains(['/', '\\']) {
        return false;
    }
    rest.starts_with(['/', '\\']) || start.contains('@')
}
