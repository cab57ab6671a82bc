//! The kinds of package, and where each is kept in the home. Only this file and `sources` match on
//! every kind.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Os, Platform, ProviderAddress, Receipt, RulesetAddress, Tool, Version};
use crate::base::Result;

pub const TOOLS: &str = "tools";
pub const PROVIDERS: &str = "providers";
pub const RULESETS: &str = "rulesets";
pub const RECEIPTS: &str = "receipts";

/// The name of anything that is released in versions, with a build for each platform.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PackageName {
    Tool(Tool),
    Provider(ProviderAddress),
    /// A plugin of tflint's. Only a full lock has these.
    Ruleset(RulesetAddress),
    /// iacup's own release. It is published to the home's `bin/`, and is never locked.
    Iacup,
}

impl PackageName {
    /// Each kind's section, and how many folders deep its names are. A section is both a folder in
    /// the home and a table in `iacup.lock`.
    pub const SECTIONS: [(&str, usize); 3] = [(TOOLS, 1), (PROVIDERS, 3), (RULESETS, 4)];

    /// Reads a name that stands in one of `SECTIONS`.
    pub fn parse_in(section: &str, name: &str) -> Result<Self> {
        match section {
            PROVIDERS => name.parse().map(Self::Provider),
            RULESETS => name.parse().map(Self::Ruleset),
            _ => name.parse().map(Self::Tool),
        }
    }

    /// The package's `kind` in JSON reports.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Tool(_) => "tool",
            Self::Provider(_) => "provider",
            Self::Ruleset(_) => "ruleset",
            Self::Iacup => "iacup",
        }
    }

    pub fn section(&self) -> &'static str {
        match self {
            Self::Tool(_) => TOOLS,
            Self::Provider(_) => PROVIDERS,
            Self::Ruleset(_) => RULESETS,
            Self::Iacup => "iacup",
        }
    }

    /// Whether `iacup.lock` has a table for this kind of package.
    pub fn is_lockable(&self) -> bool {
        Self::SECTIONS
            .iter()
            .any(|(section, _depth)| *section == self.section())
    }

    /// The folder that holds every version of the package, relative to the home.
    pub fn folder(&self) -> PathBuf {
        let section = Path::new(self.section());
        match self {
            Self::Provider(address) => section.join(address.folder()),
            Self::Ruleset(address) => section.join(address.folder()),
            Self::Tool(_) | Self::Iacup => section.join(self.to_string()),
        }
    }

    /// The name of the package's executable, for the kinds where every release has the same one.
    pub fn executable_name(&self, os: Os) -> Option<String> {
        match self {
            Self::Tool(tool) => Some(tool.executable_name(os)),
            Self::Ruleset(address) => Some(address.executable_name(os)),
            Self::Provider(_) | Self::Iacup => None,
        }
    }

    /// The command that records the package's hashes.
    pub fn lock_command(&self) -> &'static str {
        match self {
            Self::Ruleset(_) => "iacup lock --full",
            _ => "iacup lock",
        }
    }

    pub fn as_ruleset(&self) -> Option<&RulesetAddress> {
        match self {
            Self::Ruleset(address) => Some(address),
            _ => None,
        }
    }

    pub fn as_tool(&self) -> Option<&Tool> {
        match self {
            Self::Tool(tool) => Some(tool),
            _ => None,
        }
    }

    pub fn as_provider(&self) -> Option<&ProviderAddress> {
        match self {
            Self::Provider(address) => Some(address),
            _ => None,
        }
    }

    pub fn package(&self, version: &Version, platform: Platform) -> Package {
        Package {
            name: self.clone(),
            version: version.clone(),
            platform,
        }
    }
}

impl fmt::Display for PackageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(tool) => tool.fmt(f),
            Self::Provider(address) => address.fmt(f),
            Self::Ruleset(address) => address.fmt(f),
            Self::Iacup => f.write_str("iacup"),
        }
    }
}

/// One build of one release.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Package {
    pub name: PackageName,
    pub version: Version,
    pub platform: Platform,
}

impl Package {
    /// The folder that holds this build's files, relative to the home.
    pub fn folder(&self) -> PathBuf {
        self.name
            .folder()
            .join(self.version.to_string())
            .join(self.platform.to_string())
    }

    /// The path of this build's receipt, relative to the home. Terraform hashes a provider's whole
    /// folder, so the receipt cannot be inside it.
    pub fn receipt_file(&self) -> PathBuf {
        let mut file = Path::new(RECEIPTS).join(self.folder());
        file.as_mut_os_string().push(".toml");
        file
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.name, self.version, self.platform)
    }
}

/// A package in the store, and the layer of the home that holds it.
#[derive(Debug, Clone)]
pub struct Installed {
    pub package: Package,
    pub layer: PathBuf,
}

impl Installed {
    pub fn folder(&self) -> PathBuf {
        self.layer.join(self.package.folder())
    }

    /// The path of a tool's or a ruleset's executable, or of any other package's folder.
    pub fn path(&self) -> PathBuf {
        let mut path = self.folder();
        let os = self.package.platform.os;
        if let Some(executable) = self.package.name.executable_name(os) {
            path.push(executable);
        }
        path
    }

    pub fn receipt_file(&self) -> PathBuf {
        self.layer.join(self.package.receipt_file())
    }

    pub fn receipt(&self) -> Result<Receipt> {
        Receipt::read(&self.receipt_file())
    }
}
