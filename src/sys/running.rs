//! The executables of the running processes, as far as this user may see them.

use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub fn executables() -> Vec<PathBuf> {
    let Ok(processes) = std::fs::read_dir("/proc") else {
        return Vec::new();
    };
    processes
        .flatten()
        .filter_map(|process| std::fs::read_link(process.path().join("exe")).ok())
        .collect()
}

#[cfg(target_os = "macos")]
pub fn executables() -> Vec<PathBuf> {
    let ids = process_ids();
    ids.into_iter().filter_map(executable_of).collect()
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code, reason = "std cannot list processes")]
fn process_ids() -> Vec<libc::c_int> {
    const MOST_PROCESSES: usize = 1 << 17;

    let mut ids: Vec<libc::c_int> = vec![0; MOST_PROCESSES];
    let size = size_of_val(ids.as_slice()) as libc::c_int;
    // SAFETY: the size is that of the buffer, in bytes.
    unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size) };
    ids.retain(|&id| id > 0);
    ids
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code, reason = "std cannot list processes")]
fn executable_of(id: libc::c_int) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;

    let mut buffer = [0_u8; 4096];
    // SAFETY: the size is that of the buffer.
    let length = unsafe { libc::proc_pidpath(id, buffer.as_mut_ptr().cast(), buffer.len() as u32) };
    let length = usize::try_from(length).ok()?;
    if length == 0 {
        return None;
    }
    let path = buffer.get(..length)?;
    Some(PathBuf::from(std::ffi::OsStr::from_bytes(path)))
}

/// Returns none, since Windows itself refuses to delete a program that is running.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn executables() -> Vec<PathBuf> {
    Vec::new()
}
