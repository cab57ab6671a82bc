//! Gives each tool the remote modules of a full lock, so that it fetches none itself.

pub mod admit;
pub mod engine;
mod folders;
pub mod kustomize;
mod notices;
mod stand_in_git;
pub mod terragrunt;
mod unlocked;

use folders::cleaned;
pub use stand_in_git::{is_called_as_git, run_as_git};
