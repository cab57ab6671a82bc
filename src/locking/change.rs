//! A lock file that should be different.

use std::path::PathBuf;

pub struct Change {
    pub path: PathBuf,
    pub contents: Vec<u8>,
    /// What differs, a line each.
    pub details: Vec<String>,
}
