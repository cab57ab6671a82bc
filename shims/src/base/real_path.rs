//! Paths that compare with the working directory's.

use std::path::{Path, PathBuf};

/// Returns the path without links or `..`, if it exists, and without the `\\?\` that Windows puts
/// before such a path.
///
/// The `dunce` crate keeps that prefix on a network share and on a long path. Those would then not
/// compare with the working directory, which has none.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    if cfg!(windows)
        && let Some(text) = path.to_str()
    {
        if let Some(share) = text.strip_prefix(r"\\?\UNC\") {
            return Some(format!(r"\\{share}").into());
        }
        if let Some(on_drive) = text.strip_prefix(r"\\?\") {
            return Some(on_drive.into());
        }
    }
    Some(path)
}
