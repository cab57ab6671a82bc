//! The identity of what the store holds.

use std::fmt;
use std::path::{Path, PathBuf};

use super::{PROVIDERS, RECEIPTS, TOOLS};
use crate::platform::Platform;
use crate::provider::Address;
use crate::tool::Tool;
use crate::version::Version;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Product {
    Tool(Tool),
    Provider(Address),
}

/// One build of one release.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Package {
    pub product: Product,
    pub version: Version,
    pub platform: Platform,
}

impl Product {
    /// As reports name it.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Tool(_) => "tool",
            Self::Provider(_) => "provider",
        }
    }

    /// Relative to the home.
    pub fn folder(&self) -> PathBuf {
        match self {
            Self::Tool(tool) => Path::new(TOOLS).join(tool.name()),
            Self::Provider(address) => Path::new(PROVIDERS).join(address.folder()),
        }
    }

    pub fn package(&self, version: &Version, platform: Platform) -> Package {
        Package { product: self.clone(), version: version.clone(), platform }
    }
}

impl Package {
    /// Relative to the home.
    pub fn folder(&self) -> PathBuf {
        self.product.folder().join(self.version.to_string()).join(self.platform.to_string())
    }

    /// Relative to the home. Terraform hashes a provider's whole folder, so nothing of ours may be inside it.
    pub fn receipt_file(&self) -> PathBuf {
        Path::new(RECEIPTS).join(self.folder()).with_extension("toml")
    }
}

impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool(tool) => tool.fmt(f),
            Self::Provider(address) => address.fmt(f),
        }
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ({})", self.product, self.version, self.platform)
    }
}
