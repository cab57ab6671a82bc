//! Reading the files that people write, and quoting them back safely.

mod display;
mod file;
mod suggest;
pub mod toml;

pub use display::{Location, joined, printable, shown};
pub use file::{Limit, Style, TextFile};
pub use suggest::{closest, unknown};
