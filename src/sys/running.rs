//! The executables of the running processes, as far as this user may see them.

use std::path::PathBuf;

#[cfg(target_os = "linux")]
pub fn executables() -> Vec<PathBuf> {
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    processes
        .filter_map(|process| std::fs::read_link(process.path().join("exe")).ok())
        .collect()
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code, reason = "std cannot list processes")]
pub fn executables() -> Vec<PathBuf> {
    use std::os::unix::ffi::OsStrExt;

    let mut ids: Vec<libc::c_int> = vec![0; 1 << 17];
    // SAFETY: the size is that of the buffer, in bytes.
    unsafe {
        libc::proc_listallpids(
            ids.as_mut_ptr().cast(),
            size_of_val(ids.as_slice()) as libc::c_int,
        )
    };
    let executable = |id: libc::c_int| {
        let mut path = [0_u8; 4096];
        // SAFETY: the size is that of the buffer.
        let length = unsafe { libc::proc_pidpath(id, path.as_mut_ptr().cast(), path.len() as u32) };
        let path = path
            .get(..usize::try_from(length).ok()?)
            .filter(|path| !path.is_empty())?;
        Some(PathBuf::from(std::ffi::OsStr::from_bytes(path)))
    };
    ids.into_iter()
        .filter(|id| *id > 0)
        .filter_map(executable)
        .collect()
}

/// Windows itself refuses to delete a program that is running.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub fn executables() -> Vec<PathBuf> {
    Vec::new()
}
