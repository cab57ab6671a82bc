//! Whether Terraform or OpenTofu runs a directory. Both are called the engine.

use std::cmp::Ordering;
use std::fs;
use std::path::Path;

use crate::model::{Platform, ProviderAddress, Tool, Version};
use crate::project::{ProjectReader, TERRAFORM_LOCK};

/// The Terraform or OpenTofu that will run a root's providers.
#[derive(Debug, Clone)]
pub struct Engine {
    pub tool: Tool,
    /// `None` for a program on PATH, or while the version is not known.
    pub version: Option<Version>,
    /// Its build, which its providers must match.
    pub platform: Platform,
}

impl Engine {
    /// Whether it is a Terraform older than 0.`minor`.
    pub fn is_before(&self, minor: u64) -> bool {
        self.tool == Tool::TERRAFORM && self.version.as_ref().is_some_and(|version| version.numbers() < [0, minor, 0])
    }

    /// Before 0.13 a provider has only a name, and no namespace.
    pub fn is_same_provider(&self, left: &ProviderAddress, right: &ProviderAddress) -> bool {
        left == right || (self.is_before(13) && left.name() == right.name())
    }

    /// Terraform before 0.14 has no lock file.
    pub fn is_legacy(&self) -> bool {
        self.is_before(14)
    }
}

/// The engine whose pin is nearer to `dir`. `None` if neither is pinned, or both are in one directory.
pub fn pinned_engine(reader: &ProjectReader<'_>, dir: &Path) -> Option<Tool> {
    let depth = |tool: &Tool| match reader.nearest_pin(dir, tool) {
        Ok(found) => found.map(|(_, dir)| dir.components().count()),
        // A pin that cannot be read is still a pin, and the error is reported when that tool is resolved.
        Err(_) => Some(usize::MAX),
    };
    match depth(&Tool::TERRAFORM).cmp(&depth(&Tool::TOFU)) {
        Ordering::Greater => Some(Tool::TERRAFORM),
        Ordering::Less => Some(Tool::TOFU),
        Ordering::Equal => None,
    }
}

/// The nearer pin decides. Then come the directory's files, `iacup.lock`, the user's variables and their defaults.
pub fn choose_engine(reader: &ProjectReader<'_>, dir: &Path, has_tofu_files: bool) -> Tool {
    pinned_engine(reader, dir).unwrap_or_else(|| {
        let (settings, lock) = (reader.settings, reader.lock(dir).ok().flatten());
        let evidence = |tool: &Tool| {
            let mut locked = lock.iter().flat_map(|lock| lock.entries.keys());
            let has_variable = settings.env.get(&tool.version_variable()).is_some();
            (
                locked.any(|key| key.name.as_tool() == Some(tool)),
                has_variable,
                settings.config.defaults.contains_key(tool),
            )
        };
        let providers = || fs::read_to_string(dir.join(TERRAFORM_LOCK)).unwrap_or_default();
        let by_files = has_tofu_files || providers().contains("\"registry.opentofu.org/");
        if by_files || evidence(&Tool::TOFU) > evidence(&Tool::TERRAFORM) { Tool::TOFU } else { Tool::TERRAFORM }
    })
}
