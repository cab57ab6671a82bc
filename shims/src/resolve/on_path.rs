//! Programs on PATH that iacup did not install.

use std::fs;
use std::path::{Path, PathBuf};

use crate::base::{Environment, Error, IoContext, Result};
use crate::model::{BuildChoice, Header, Platform};
use crate::settings::{MARKER, Settings};

/// Every executable called `name` on PATH, in order. Relative entries are left out, or a repository could supply one.
pub fn programs_on_path(env: &Environment, name: &str) -> Vec<PathBuf> {
    let file_name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let folders = std::env::split_paths(env.get("PATH").unwrap_or_default())
        .filter(|folder| folder.is_absolute());
    folders
        .map(|folder| folder.join(&file_name))
        .filter(|path| fs::metadata(path).is_ok_and(is_executable))
        .collect()
}

fn is_executable(metadata: fs::Metadata) -> bool {
    #[cfg(unix)]
    return metadata.is_file() && std::os::unix::fs::MetadataExt::mode(&metadata) & 0o111 != 0;
    #[cfg(not(unix))]
    metadata.is_file()
}

/// Whether `path` leads to this program, or to a shim of any iacup home.
pub fn is_shim(path: &Path, running: Option<&Path>) -> bool {
    let Ok(real) = path.canonicalize() else {
        return false;
    };
    real.parent()
        .and_then(Path::parent)
        .is_some_and(|home| home.join(MARKER).exists())
        || real
            .file_stem()
            .is_some_and(|name| name == "iacup" || name == "iacup-shim")
        || running.is_some_and(|running| is_same_file(running, &real))
}

fn is_same_file(left: &Path, right: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path: &Path| {
        use std::os::unix::fs::MetadataExt;
        fs::metadata(path)
            .ok()
            .map(|metadata| (metadata.dev(), metadata.ino()))
    };
    #[cfg(not(unix))]
    let identity = |path: &Path| path.canonicalize().ok();
    identity(left).is_some_and(|left| Some(left) == identity(right))
}

/// The first `tool` on PATH that is not a shim. One built for a CPU that was not asked for is an error.
pub fn next_program(
    settings: &Settings,
    tool: &str,
    build: BuildChoice,
    target: Platform,
) -> Result<Option<PathBuf>> {
    let mut programs = programs_on_path(&settings.env, tool).into_iter();
    let Some(path) = programs.find(|path| !is_shim(path, settings.executable.as_deref())) else {
        return Ok(None);
    };
    let header = Header::read(&path).cannot("read", &path)?;
    if build
        .candidates(target)
        .into_iter()
        .all(|platform| header.is_foreign_to(platform))
    {
        return Err(Error::new(format!(
            "{} is {header}, and this machine is {}",
            path.display(),
            target
        )));
    }
    Ok(Some(path))
}
