//! The error for a module that iacup cannot lock, and that the tool must fetch for itself.

use std::fmt::Display;

use iacup_shims::base::{Error, ErrorKind};

pub fn left_to_the_tool(what: impl Display) -> Error {
    let help = "the tool fetches it unchecked; use a registry, Git or an archive, \
                or list the root in `allow_gaps`";
    Error::of_kind(ErrorKind::Unsupported, format!("iacup cannot lock {what}")).help(help)
}
