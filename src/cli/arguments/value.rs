//! Reading an option's value into one of iacup's own types.

use std::str::FromStr;

use iacup_shims::base::Error;

/// Parses a value for clap. The error has no `error:` label, since clap prints its own.
pub fn parse_value<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    T::from_str(text).map_err(|error| error.render("", "help:").trim_start().to_owned())
}
