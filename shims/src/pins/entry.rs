//! A tool's value in `iacup.toml` or under `[defaults]`.

use crate::Result;
use crate::platform::{Arch, Platform};
use crate::text::Location;
use crate::text::toml::Node;
use crate::version::Request;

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

#[derive(Debug, Clone)]
pub struct Entry {
    /// Absent in `{ emulate = true }`, which leaves the version to another file.
    pub request: Option<Request>,
    pub build: BuildChoice,
    pub location: Location,
}

impl Entry {
    pub fn read(node: Node<'_>) -> Result<Self> {
        if !node.is_table() {
            return Ok(Self {
                request: Some(node.parsed()?),
                build: BuildChoice::default(),
                location: node.location(),
            });
        }
        node.allow_only(&["version", "emulate", "arch"])?;
        let build =
            BuildChoice { emulate: node.optional_flag("emulate")?.unwrap_or(false), arch: node.optional("arch")? };
        let location = node.get("version").unwrap_or(node).location();
        Ok(Self { request: node.optional("version")?, build, location })
    }
}
