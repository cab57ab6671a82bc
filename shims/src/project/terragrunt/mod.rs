//! A terragrunt unit: its configuration through its includes, and the module assembled from it.
//!
//! To read another setting, add its path to `config_file::PATHS` and a method to `Unit`. To
//! evaluate another function, add it to `functions.rs`.

mod assembly;
mod config_file;
mod download;
mod evaluate;
mod functions;
mod generate;
mod unit;
mod working_dir;

pub use config_file::UNIT_FILES;
pub use unit::{Unit, is_unit};
pub use working_dir::{terragrunt_hash, unit_hash_in};
