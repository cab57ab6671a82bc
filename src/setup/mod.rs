//! iacup's own life on a machine: the one-time bootstrap, updates and removal.

mod carried;
mod import;
mod origin;
pub mod path;
mod programs;
mod release;
mod removal;

pub use carried::{carried_shim, framed_shim};
pub use import::import_defaults;
pub use origin::Origin;
pub use programs::{place_programs, replace_programs, running_program, shimmed_tools};
pub use release::{SignedRelease, fetch_own_release};
pub use removal::empty_home;
