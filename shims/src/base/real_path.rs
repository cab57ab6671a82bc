//! Paths that compare with the working directory's.

use std::path::{Path, PathBuf};

/// The path without links or `..`, if it exists, and without the `\\?\` that Windows puts before such a path.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok()?;
    Some(
        match path.to_str().and_then(|text| text.strip_prefix(r"\\?\")) {
            Some(rest) if cfg!(windows) => rest
                .strip_prefix(r"UNC\")
                .map_or(rest.into(), |share| format!(r"\\{share}").into()),
            _ => path,
        },
    )
}
