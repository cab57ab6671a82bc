//! Listing a folder. On Linux this goes straight to the kernel, since the C library's way
//! allocates for each call and each name.

use std::io;
use std::path::Path;

/// Calls `visit` with each name that is UTF-8, and with whether it is known to be a regular file.
/// Returns false if it stopped after `most` entries.
#[cfg(target_os = "linux")]
pub fn list_folder(dir: &Path, most: usize, visit: &mut dyn FnMut(&str, bool)) -> io::Result<bool> {
    use rustix::fs::{FileType, Mode, OFlags, RawDir, open};

    /// The position that ext4 gives its last entry, which saves the call that would find no more.
    const AT_END: u64 = i64::MAX as u64;

    let folder = open(dir, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    let mut buffer = [std::mem::MaybeUninit::uninit(); 2048];
    let mut entries = RawDir::new(folder, &mut buffer);
    for _ in 0..most {
        let Some(entry) = entries.next() else {
            return Ok(true);
        };
        let entry = entry?;
        match entry.file_name().to_str() {
            Ok("." | "..") | Err(_) => {}
            Ok(name) => visit(name, entry.file_type() == FileType::RegularFile),
        }
        if entry.next_entry_cookie() == AT_END {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(not(target_os = "linux"))]
pub fn list_folder(dir: &Path, most: usize, visit: &mut dyn FnMut(&str, bool)) -> io::Result<bool> {
    let mut entries = std::fs::read_dir(dir)?;
    for _ in 0..most {
        let Some(entry) = entries.next() else {
            return Ok(true);
        };
        let entry = entry?;
        if let Some(name) = entry.file_name().to_str() {
            visit(name, entry.file_type().is_ok_and(|kind| kind.is_file()));
        }
    }
    Ok(false)
}
