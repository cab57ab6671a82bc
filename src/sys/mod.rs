//! The operating system: crash-safe files, threads, PATH, running processes, and stderr.

pub mod concurrent;
pub mod files;
pub mod running;
pub mod search_path;
mod terminal;

pub use concurrent::Once;
pub use terminal::{Terminal, Verbosity};
