//! Where a Git checkout keeps its own data, which tells a submodule from a linked worktree.

use std::path::{Path, PathBuf};

use crate::base::{Error, Limit, Result, TextFile, shown};

/// The folder with the index of the checkout at `top`. In a linked worktree or a submodule, `.git`
/// is a file that names that folder.
pub fn git_dir_of(top: &Path) -> Result<PathBuf> {
    let dot_git = top.join(".git");
    if dot_git.is_dir() {
        return Ok(dot_git);
    }

    let file = TextFile::read(&dot_git, Limit::PIN)?;
    let Some(git_dir) = file.text.strip_prefix("gitdir:") else {
        let message = format!("{} does not name a Git repository", shown(&dot_git));
        return Err(Error::new(message).help("restore its `gitdir:` line, or remove it"));
    };
    Ok(top.join(git_dir.trim()))
}

/// Whether the checkout at `top` is laid out as a submodule. Only the index of the checkout above
/// it could say for certain, and the shim reads none.
pub(super) fn looks_like_submodule(top: &Path) -> bool {
    let Ok(git_dir) = git_dir_of(top) else {
        return false;
    };
    // Git keeps a submodule's data below `modules`. So it does for a linked worktree of a
    // submodule, but only a worktree has a `commondir`.
    git_dir != top.join(".git")
        && git_dir.iter().any(|name| name == "modules")
        && !git_dir.join("commondir").exists()
}
