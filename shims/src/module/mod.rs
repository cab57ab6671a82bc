//! What a directory of Terraform or terragrunt code says about versions.

mod files;
mod reader;
mod requirements;
pub mod terragrunt;

pub use files::{ModuleFile, is_local_source, is_module_file, module_files};
pub use requirements::{Requirement, Requirements};
