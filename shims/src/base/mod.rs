//! Errors, environment variables, and reading the text, TOML and HCL files that people write.

mod display;
mod environment;
mod error;
pub mod hcl;
mod real_path;
mod suggest;
mod text_file;
pub mod toml;

pub use display::{Location, counted, joined, printable, shown};
pub use environment::Environment;
pub use error::{Error, ErrorKind, IoContext, Result, is_absent};
pub use real_path::real_path;
pub use suggest::{closest, unknown};
pub use text_file::{Limit, SaveFormat, TextFile};
