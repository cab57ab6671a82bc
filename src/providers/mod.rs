//! Providers: what a module needs, where they come from, and how Terraform gets them from the store.

mod cli_config;
mod configuration;
pub mod constraint;
pub mod init;
mod install;
pub mod lock_file;
mod network_mirror;
pub mod registry;
mod want;

pub use cli_config::CliConfig;
pub use configuration::{Configuration, Required};
pub use want::{Cover, Engine, Want};
