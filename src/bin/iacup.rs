//! The `iacup` executable, and what a release build puts into it.

use iacup::ReleaseSite;

/// This allocator replaces the C library's, which maps and unmaps memory for each chunk of a
/// download. It must not have one lock for all threads, or reading many roots is slower on two
/// cores than on one.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Notes how the caller had set SIGPIPE, before Rust's runtime ignores that signal.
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

    // `setup` finds the shim by reading this executable, so the linker must not drop those bytes.
    #[cfg(carries_shim)]
    std::hint::black_box(include_bytes!(env!("IACUP_FRAMED_SHIM")).as_slice());

    if let Some(url) = option_env!("IACUP_RELEASE_URL")
        && let Some(key) = option_env!("IACUP_RELEASE_KEY")
    {
        ReleaseSite::declare(url, key);
    }

    let arguments = std::env::args_os().collect();
    std::process::exit(iacup::main(arguments))
}

/// Keeps Windows from loading a DLL that lies beside the executable. The first run is often from
/// Downloads, where any web page may have left one.
#[cfg(windows)]
#[allow(unsafe_code, reason = "std cannot set the search path for libraries")]
fn load_only_system_libraries() {
    use windows_sys::Win32::System::LibraryLoader::{
        LOAD_LIBRARY_SEARCH_SYSTEM32, SetDefaultDllDirectories,
    };
    // SAFETY: the call takes only flags.
    unsafe { SetDefaultDllDirectories(LOAD_LIBRARY_SEARCH_SYSTEM32) };
}
