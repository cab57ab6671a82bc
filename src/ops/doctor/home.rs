//! Whether the home can take an install.

use std::path::Path;

use iacup_shims::settings::Home;
use indicatif::HumanBytes;

use super::finding::{Check, Finding};

/// The bytes that a Terraform release takes, packed and unpacked, with little to spare.
const ROOM_NEEDED: u64 = 256 << 20;

pub fn examine(home: &Home) -> Vec<Finding> {
    let mut findings = Vec::new();
    // A home that is not there yet will be made in the nearest folder that is.
    let Some(folder) = home.root().ancestors().find(|folder| folder.exists()) else {
        return findings;
    };

    #[cfg(unix)]
    {
        findings.extend(super::file_system::examine(home, folder));
        // A read-only image has no room, and needs none.
        if !super::file_system::is_writable(folder) {
            return findings;
        }
    }

    if let Some(finding) = full_disk(folder) {
        findings.push(finding);
    }
    findings
}

fn full_disk(folder: &Path) -> Option<Finding> {
    // A file system without a size, such as some that run in user space, reports no room either.
    let size = fs2::total_space(folder).ok()?;
    let room = fs2::available_space(folder).ok()?;
    if size == 0 || room >= ROOM_NEEDED {
        return None;
    }

    let message = format!(
        "the disk of {} has {} free, too little for an install",
        folder.display(),
        HumanBytes(room)
    );
    let fix = "free some space, with `iacup prune` for a start, \
               or set IACUP_HOME to a folder on a larger disk";
    Some(Check::HomeFull.problem(message, fix))
}
