//! The engine, which is the word here for either Terraform or OpenTofu.

use crate::model::{Platform, Tool, Version};

/// The Terraform or OpenTofu that will run a root's providers.
#[derive(Debug, Clone)]
pub struct Engine {
    pub tool: Tool,
    /// The engine's version. It is `None` for a program on PATH, and while it is not known.
    pub version: Option<Version>,
    /// The engine's build, which its providers must match.
    pub platform: Platform,
}
