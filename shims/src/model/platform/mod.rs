//! Operating systems and CPUs, in the vendors' (Go's) spelling.

mod header;
mod host;

use std::fmt;
use std::str::FromStr;

pub use header::Header;
pub use host::detect_host;

use crate::base::{Error, Result, joined};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Os {
    Darwin,
    Linux,
    Windows,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Arch {
    X86,
    Amd64,
    Arm64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Platform {
    pub os: Os,
    pub arch: Arch,
}

impl Os {
    pub fn name(self) -> &'static str {
        match self {
            Self::Darwin => "darwin",
            Self::Linux => "linux",
            Self::Windows => "windows",
        }
    }

    pub fn executable_suffix(self) -> &'static str {
        if self == Self::Windows { ".exe" } else { "" }
    }
}

impl Arch {
    pub fn name(self) -> &'static str {
        match self {
            Self::X86 => "386",
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }
}

impl Platform {
    pub const ALL: [Self; 8] = [
        Self::new(Os::Darwin, Arch::Amd64),
        Self::new(Os::Darwin, Arch::Arm64),
        Self::new(Os::Linux, Arch::X86),
        Self::new(Os::Linux, Arch::Amd64),
        Self::new(Os::Linux, Arch::Arm64),
        Self::new(Os::Windows, Arch::X86),
        Self::new(Os::Windows, Arch::Amd64),
        Self::new(Os::Windows, Arch::Arm64),
    ];

    pub const fn new(os: Os, arch: Arch) -> Self {
        Self { os, arch }
    }

    /// The foreign builds that such a machine may be able to run, best first.
    pub fn emulated(self) -> impl Iterator<Item = Self> {
        let arches: &[Arch] = match (self.os, self.arch) {
            (Os::Windows, Arch::Arm64) => &[Arch::Amd64, Arch::X86],
            (_, Arch::Arm64) => &[Arch::Amd64],
            (Os::Linux | Os::Windows, Arch::Amd64) => &[Arch::X86],
            _ => &[],
        };
        arches.iter().map(move |&arch| Self::new(self.os, arch))
    }

    fn unsupported(found: &str) -> Error {
        Error::new(format!("unsupported platform {found}"))
            .note(format!("supported: {}", joined(Self::ALL)))
    }
}

impl FromStr for Arch {
    type Err = Error;

    /// Takes the spellings of `uname` as well as Go's.
    fn from_str(text: &str) -> Result<Self, Error> {
        match text.to_ascii_lowercase().as_str() {
            "amd64" | "x86_64" | "x86-64" | "x64" => Ok(Self::Amd64),
            "arm64" | "aarch64" => Ok(Self::Arm64),
            "386" | "x86" | "i386" | "i486" | "i586" | "i686" | "i786" => Ok(Self::X86),
            _ => {
                Err(Error::new(format!("unsupported CPU `{text}`")).help("use amd64, arm64 or 386"))
            }
        }
    }
}

impl FromStr for Platform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts = text.split_once('_');
        let found = Self::ALL
            .into_iter()
            .find(|platform| parts == Some((platform.os.name(), platform.arch.name())));
        found.ok_or_else(|| Self::unsupported(text).help("name one of those, as <os>_<arch>"))
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.os.name(), self.arch.name())
    }
}
