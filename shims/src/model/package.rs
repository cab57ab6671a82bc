//! The kinds of package, and where each is kept in the home. Only this file and `sources` match on every kind.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::{Os, Platform, ProviderAddress, Receipt, RulesetAddress, Tool, Version};
use crate::base::Result;

pub const TOOLS: &str = "tools";
pub const PROVIDERS: &str = "providers";
pub const RULESETS: &str = "rulesets";
pub const RECEIPTS: &str = "receipts";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PackageName {
    Tool(Tool),
    Provider(ProviderAddress),
    /// A plugin of tflint's. Only a full lock has these.
    Ruleset(RulesetAddress),
    /// iacup's own release. It is published to the home's `bin/`, and is never locked.
    Iacup,
}

/// One build of one release.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Package {
    pub name: PackageName,
    pub version: Version,
    pub platform: Platform,
}

/// A package in the store, and the layer of the home that holds it.
#[derive(Debug, Clone)]
pub struct Installed {
    pub package: Package,
    pub layer: PathBuf,
}

impl PackageName {
    /// Each kind's folder in the home, which is also its table in `iacup.lock`, and how many folders deep its names are.
    pub const SECTIONS: [(&str, usize); 3] = [(TOOLS, 1), (PROVIDERS, 3), (RULESETS, 4)];

    /// Reads a name that stands in one of `SECTIONS`.
    pub fn parse_in(section: &str, name: &str) -> Result<Self> {
        match section {
            PROVIDERS => name.parse().map(Self::Provider),
            RULESETS => name.parse().map(Self::Ruleset),
            _ => name.parse().map(Self::Tool),
        }
    }

    /// The `kind` of JSON reports.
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

    pub fn is_lockable(&self) -> bool {
        Self::SECTIONS
            .iter()
            .any(|(section, _)| *section == self.section())
    }

    /// Relative to the home.
    pub fn folder(&self) -> PathBuf {
        let section = Path::new(self.section());
        match self {
            Self::Provider(address) => section.join(address.folder()),
            Self::Ruleset(address) => section.join(address.folder()),
            Self::Tool(_) | Self::Iacup => section.join(self.to_string()),
        }
    }

    /// For the kinds whose executable has one name in every release.
    pub fn executable_name(&self, os: Os) -> Option<String> {
        match self {
            Self::Tool(tool) => Some(tool.executable_name(os)),
            Self::Ruleset(address) => Some(address.executable_name(os)),
            Self::Provider(_) | Self::Iacup => None,
        }
    }

    /// The command that records its hashes.
    pub fn lock_command(&self) -> &'static str {
        if self.as_ruleset().is_some() {
            "iacup lock --full"
        } else {
            "iacup lock"
        }
    }

    pub fn as_ruleset(&self) -> Option<&RulesetAddress> {
        if let Self::Ruleset(address) = self {
            Some(address)
        } else {
            None
        }
    }

    pub fn as_tool(&self) -> Option<&Tool> {
        if let Self::Tool(tool) = self {
            Some(tool)
        } else {
            None
        }
    }

    pub fn as_provider(&self) -> Option<&ProviderAddress> {
        if let Self::Provider(address) = self {
            Some(address)
        } else {
            None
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

impl Package {
    /// Relative to the home.
    pub fn folder(&self) -> PathBuf {
        self.name
            .folder()
            .join(self.version.to_string())
            .join(self.platform.to_string())
    }

    /// Relative to the home. Terraform hashes a provider's whole folder, so the receipt cannot be inside it.
    pub fn receipt_file(&self) -> PathBuf {
        let mut file = Path::new(RECEIPTS).join(self.folder());
        file.as_mut_os_string().push(".toml");
        file
    }
}

impl Installed {
    pub fn folder(&self) -> PathBuf {
        self.layer.join(self.package.folder())
    }

    /// A tool's or a ruleset's executable, or any other package's folder.
    pub fn path(&self) -> PathBuf {
        let mut path = self.folder();
        path.extend(self.package.name.executable_name(self.package.platform.os));
        path
    }

    pub fn receipt_file(&self) -> PathBuf {
        self.layer.join(self.package.receipt_file())
    }

    pub fn receipt(&self) -> Result<Receipt> {
        Receipt::read(&self.receipt_file())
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

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.name, self.version, self.platform)
    }
}
