//! A terragrunt unit: its configuration through its includes, and the module assembled from it.
//!
//! To read another setting, add its path to `config_file::PATHS` and a method to `Unit`. To
//! evaluate another function, add it to `functions.rs`.

mod assembly;
mod config_file;
mod constants;
mod download;
mod evaluate;
mod functions;
mod generate;
mod stack_file;
mod unit;
mod working_dir;

pub use config_file::UNIT_FILES;
pub(super) use constants::Constants;
pub use evaluate::VariablesRead;
pub use stack_file::{PartSource, STACK_FILE, StackPart, stack_parts};
pub use unit::{Unit, is_unit};
pub use working_dir::{terragrunt_hash, unit_hash_in};
