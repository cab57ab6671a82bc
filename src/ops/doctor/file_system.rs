//! Problems with a home on Unix: a `noexec` mount, and another owner.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use iacup_shims::model::Platform;
use iacup_shims::settings::Home;

use super::{Check, Finding};
use crate::store::Records;

/// Down to a provider's versions, which is as deep as an install adds to existing folders.
const DEPTH: usize = 5;

/// `writable` is the home's writable layer, or the nearest folder above it that exists.
pub fn examine(home: &Home, writable: &Path) -> Vec<Finding> {
    let mut findings = Vec::new();
    for folder in std::iter::once(writable)
        .chain(home.layers().skip(1))
        .filter(|folder| is_noexec(folder))
    {
        findings.push(Check::HomeNoexec.found(
            format!(
                "{} is on a file system that is mounted noexec, so no tool in it can run",
                folder.display()
            ),
            "mount it with `exec`, or set IACUP_HOME to a folder on another file system",
        ));
    }
    let user = rustix::process::geteuid().as_raw();
    let root = home.root().display();
    match someone_elses(writable, user, if writable == home.root() { DEPTH } else { 0 }) {
        Some((folder, owner)) => findings.push(Check::HomeOwner.found(
            format!("{} belongs to user {owner}, and you (user {user}) cannot install into it", folder.display()),
            format!("take it back with `sudo chown -R {user} '{root}'`, or set IACUP_WRITABLE_HOME to your own folder"),
        )),
        None => {
            let owner = fs::metadata(home.root()).map(|metadata| metadata.uid());
            findings.extend(owner.ok().filter(|owner| user == 0 && *owner != 0).map(|owner| {
                Check::HomeOwner.found(
                    format!("{root} belongs to user {owner}, who cannot replace what root installs there"),
                    "run iacup as that user, or set IACUP_WRITABLE_HOME to a folder of root's own",
                )
            }));
        }
    }
    findings
}

/// The first folder that another user owns and this one may not write to, with that owner.
fn someone_elses(folder: &Path, user: u32, depth: usize) -> Option<(PathBuf, u32)> {
    let metadata = fs::metadata(folder).ok().filter(fs::Metadata::is_dir)?;
    if metadata.uid() != user && !is_writable(folder) {
        return Some((folder.to_owned(), metadata.uid()));
    }
    // A package is replaced whole and never written to, and staging folders are their owners' own.
    let is_shared = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.parse::<Platform>().is_err() && !folder.ends_with(Records::Staging.folder())
    };
    let below = depth.checked_sub(1)?;
    let entries = fs::read_dir(folder)
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    entries
        .filter(is_shared)
        .find_map(|path| someone_elses(&path, user, below))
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
