//! A request for a version, where it was made, and which builds it accepts.

use std::fmt;

use super::{Arch, Platform, Request};
use crate::base::toml::Node;
use crate::base::{Location, Result};

/// A request, and where it was made.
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

/// Which builds are acceptable. By default, only the native one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct BuildChoice {
    /// Allows a foreign build where the release has no native one.
    pub emulate: bool,
    /// Insists on one CPU's build.
    pub arch: Option<Arch>,
}

impl BuildChoice {
    /// The builds to try on `machine`, best first. There is always at least one.
    pub fn candidates(self, machine: Platform) -> Vec<Platform> {
        match self.arch {
            Some(arch) => vec![Platform::new(machine.os, arch)],
            None if self.emulate => std::iter::once(machine).chain(machine.emulated()).collect(),
            None => vec![machine],
        }
    }
}

/// A tool's value in `iacup.toml` or under `[defaults]`.
#[derive(Debug, Clone)]
pub struct PinEntry {
    /// Absent in `{ emulate = true }`, which leaves the version to another file.
    pub request: Option<Request>,
    pub build: BuildChoice,
    pub location: Location,
}

impl PinEntry {
    pub fn read(node: Node<'_>) -> Result<Self> {
        if !node.is_table() {
            return Ok(Self {
                request: Some(node.parsed()?),
                build: BuildChoice::default(),
                location: node.location(),
            });
        }
        node.allow_only(&["version", "emulate", "arch"])?;
        let build = BuildChoice {
            emulate: node.optional_flag("emulate")?.unwrap_or(false),
            arch: node.optional("arch")?,
        };
        let location = node.get("version").unwrap_or(node).location();
        Ok(Self {
            request: node.optional("version")?,
            build,
            location,
        })
    }
}
