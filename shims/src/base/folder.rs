//! Listing a folder. On Linux it goes straight to the kernel, since the C library's way allocates for each call and name.

use std::io;
use std::path::Path;

/// Calls `visit` with each name that is UTF-8, and with whether it is known to be a regular file.
/// Returns false if it stopped after `most` entries.
#[cfg(target_os = "linux")]
pub fn list_folder(dir: &Path, most: usize, visit: &mut dyn FnMut(&str, bool)) -> io::Result<bool> {
    use rustix::fs::{FileType, Mode, OFlags, RawDir, open};

    /// ext4 marks its last entry so, which saves the call that would find no more.
    const AT_END: u64 = i64::MAX as u64;
    let mut buffer = [std::mem::MaybeUninit::uninit(); 2048];
    let mut entries = RawDir::new(
        open(dir, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?,
        &mut buffer,
    );
    for _ in 0..most {
        let Some(entry) = entries.next().transpose()? else {
            return Ok(true);
        };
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
        let Some(entry) = entries.next().transpose()? else {
            return Ok(true);
        };
        if let Some(name) = entry.file_name().to_str() {
            visit(name, entry.file_type().is_ok_and(|kind| kind.is_file()));
        }
    }
    Ok(false)
}
