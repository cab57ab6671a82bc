//! The one resolver behind the shim, `which`, `status`, `exec` and `install`. It reads files and nothing else.
//!
//! `Demand::find` works out what a directory asks for; `Demand::choose` says what that comes to on this machine.

mod choice;
mod demand;
mod on_path;
pub mod steering;
pub mod under_terragrunt;

pub use choice::Choice;
pub use demand::{Demand, Purpose, Query};
pub use on_path::{is_shim, programs_on_path};
