//! The files in which projects pin versions.

mod entry;
mod listing;
mod manifest;
pub mod mise;
mod search;
pub mod tool_versions;
pub mod version_file;

use std::fmt;

pub use entry::{BuildChoice, Entry};
pub use manifest::{FILE_NAME as MANIFEST, Manifest, ProviderPin};
pub use search::{PinFormat, Search};

use crate::text::Location;
use crate::version::Request;

/// A request, and who made it.
#[derive(Debug, Clone, PartialEq)]
pub struct Pin {
    pub request: Request,
    pub origin: Origin,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    /// `+VERSION`, or a SPEC.
    CommandLine,
    Variable(String),
    File(Location),
    /// The module's own constraints, of which this is the first.
    Module(Location),
    Default(Location),
    /// Nothing chooses, and `fmt` takes what is installed.
    NewestInstalled,
    /// Nothing chooses, so the program on PATH runs.
    Path,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CommandLine => f.write_str("given on the command line"),
            Self::Variable(name) => write!(f, "set by {name}"),
            Self::File(location) => write!(f, "pinned by {location}"),
            Self::Module(location) => write!(f, "required by {location}"),
            Self::Default(location) => write!(f, "the default in {location}"),
            Self::NewestInstalled => f.write_str("the newest installed"),
            Self::Path => f.write_str("not pinned"),
        }
    }
}
