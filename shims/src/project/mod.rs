//! What a repository's files say: pins, locks, modules and terragrunt units.

mod folders;
mod iacup_lock;
mod module;
mod pins;
mod project_file;
mod providers;
mod reader;
mod stack;
mod terraform_lock;
mod terragrunt;

pub use folders::{
    GENERATED_FOLDERS, TERRAGRUNT_CACHE, dangling_provider_links, data_dir, folders_below, repository_top, units_below,
    units_in_small_tree,
};
pub use iacup_lock::{IACUP_LOCK, IacupLock, LOCK_FORMAT, LockEntry, LockKey};
pub use module::{ModuleFiles, Requirements, is_module_file};
pub use pins::{PinFormat, mise, tool_versions, version_file};
pub use project_file::{PROJECT_FILE, ProjectFile, ProviderPin};
pub use providers::{ModuleGap, RequiredProvider, RequiredProviders};
pub use reader::ProjectReader;
pub use stack::{is_stack_file, stack_modules};
pub use terraform_lock::{TERRAFORM_LOCK, TerraformLock, TerraformLockEntry};
pub use terragrunt::{UNIT_FILES, Unit, is_unit, unit_hash_in};
