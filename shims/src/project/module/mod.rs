//! What a directory of Terraform code says about versions.

pub(super) mod files;
mod reader;
pub(super) mod requirements;

pub use files::{ModuleFile, ModuleFiles, is_local_source, is_module_file};
pub use requirements::{Requirement, Requirements};
