//! What a directory of Terraform code says about versions.

mod files;
mod reader;
pub(super) mod requirements;

pub use files::{ModuleFile, is_local_source, is_module_file, module_files};
pub use requirements::Requirements;
