//! The `iacup` executable, and what a release build puts into it.

use iacup::ReleaseSite;

/// The C library's allocator maps and unmaps memory for each chunk of a download.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[cfg(unix)]
#[allow(
    unsafe_code,
    reason = "only the system's loader can run a function before Rust's runtime"
)]
#[cfg_attr(
    target_os = "macos",
    unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs")
)]
#[cfg_attr(not(target_os = "macos"), unsafe(link_section = ".init_array"))]
#[used]
static BEFORE_MAIN: extern "C" fn() = iacup_shims::launch::remember_sigpipe;

fn main() {
    #[cfg(windows)]
    load_only_system_libraries();
    // `setup` finds the shim by reading this file, so the linker must be kept from dropping it.
    #[cfg(carries_shim)]
    std::hint::black_box(include_bytes!(env!("IACUP_FRAMED_SHIM")).as_slice());
    if let (Some(url), Some(key)) = (
        option_env!("IACUP_RELEASE_URL"),
        option_env!("IACUP_RELEASE_KEY"),
    ) {
        ReleaseSite::declare(url, key);
    }
    std::process::exit(iacup::main(std::env::args_os().collect()))
}

/// The first run is often from Downloads, where any web page may have left a DLL.
#[cfg(windows)]
#[allow(unsafe_code, reason = "std cannot set the search path for libraries")]
fn load_only_system_libraries() {
    use windows_sys::Win32::System::LibraryLoader::{
        LOAD_LIBRARY_SEARCH_SYSTEM32, SetDefaultDllDirectories,
    };
    // SAFETY: the call takes only flags.
    unsafe { SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_SYSTEM32) };
}
