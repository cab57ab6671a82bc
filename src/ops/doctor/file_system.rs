//! Problems with a home on Unix: a `noexec` mount, and another owner.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use iacup_shims::model::Platform;
use iacup_shims::settings::Home;

use super::finding::{Check, Finding};
use crate::store::Records;

/// How far below the home owners are checked. This reaches a provider's versions, which is as deep
/// as an install adds to existing folders.
const DEPTH: usize = 5;

const ROOT_USER: u32 = 0;

/// A folder that another user owns, and that this user may not write to.
struct ForeignFolder {
    path: PathBuf,
    owner: u32,
}

/// Examines the mounts of the home's layers, and the owners of `writable`. That is the home's
/// writable layer, or the nearest folder above it that exists.
pub fn examine(home: &Home, writable: &Path) -> Vec<Finding> {
    let mut findings = Vec::new();
    let read_only_layers = home.layers().skip(1);
    for folder in std::iter::once(writable).chain(read_only_layers) {
        if is_noexec(folder) {
            let message = format!(
                "{} is on a file system that is mounted noexec, so no tool in it can run",
                folder.display()
            );
            let fix = "mount it with `exec`, or set IACUP_HOME to a folder on another file system";
            findings.push(Check::HomeNoexec.problem(message, fix));
        }
    }

    if let Some(finding) = wrong_owner(home, writable) {
        findings.push(finding);
    }
    findings
}

/// Finds a folder that keeps this user from installing, or that root is using another user's home.
fn wrong_owner(home: &Home, writable: &Path) -> Option<Finding> {
    let user = rustix::process::geteuid().as_raw();
    let root = home.root().display();

    let depth = if writable == home.root() { DEPTH } else { 0 };
    if let Some(ForeignFolder { path, owner }) = first_foreign_folder(writable, user, depth) {
        let message = format!(
            "{} belongs to user {owner}, and you (user {user}) cannot install into it",
            path.display()
        );
        let fix = format!(
            "take it back with `sudo chown -R {user} '{root}'`, \
             or set IACUP_WRITABLE_HOME to your own folder"
        );
        return Some(Check::HomeOwner.problem(message, fix));
    }

    let owner = fs::metadata(home.root()).ok()?.uid();
    if user == ROOT_USER && owner != ROOT_USER {
        return Some(Check::HomeOwner.problem(
            format!("{root} belongs to user {owner}, who cannot replace what root installs there"),
            "run iacup as that user, or set IACUP_WRITABLE_HOME to a folder of root's own",
        ));
    }
    None
}

/// Searches `folder`, and `depth` levels below it.
fn first_foreign_folder(folder: &Path, user: u32, depth: usize) -> Option<ForeignFolder> {
    let metadata = fs::metadata(folder).ok()?;
    if !metadata.is_dir() {
        return None;
    }
    if metadata.uid() != user && !is_writable(folder) {
        return Some(ForeignFolder {
            path: folder.to_owned(),
            owner: metadata.uid(),
        });
    }

    // Each folder that is being staged is its owner's own.
    if depth == 0 || folder.ends_with(Records::Staging.folder()) {
        return None;
    }
    let entries = fs::read_dir(folder).ok()?.flatten();
    // A package is replaced whole, and never written to.
    entries
        .map(|entry| entry.path())
        .filter(|path| !is_package(path))
        .find_map(|path| first_foreign_folder(&path, user, depth - 1))
}

/// A package's folder is named after its platform.
fn is_package(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.parse::<Platform>().is_ok()
}

pub fn is_writable(folder: &Path) -> bool {
    rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok()
}

fn is_noexec(folder: &Path) -> bool {
    #[cfg(target_os = "macos")]
    return rustix::fs::statfs(folder)
        .is_ok_and(|mount| mount.f_flags & libc::MNT_NOEXEC as u32 != 0);
    #[cfg(not(target_os = "macos"))]
    rustix::fs::statvfs(folder)
        .is_ok_and(|mount| mount.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC))
}
