//! The small program behind `terraform`, `kustomize` and the other names in the home's `bin/`.
//!
//! On Unix it starts without Rust's runtime, which would ignore SIGPIPE and so lose what the caller had set.
#![cfg_attr(unix, no_main)]

use iacup_shims::launch::shim_main;

/// The C library's allocator maps and unmaps memory for each size of block, which doubled the cost of a call.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[cfg(unix)]
#[allow(unsafe_code, reason = "this is the C entry point")]
#[unsafe(no_mangle)]
extern "C" fn main(
    count: std::ffi::c_int,
    values: *const *const std::ffi::c_char,
) -> std::ffi::c_int {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    let argument = |index: usize| {
        // SAFETY: the C runtime passes `count` terminated strings that live as long as the process.
        let value = unsafe { CStr::from_ptr(*values.add(index)) };
        OsStr::from_bytes(value.to_bytes()).to_owned()
    };
    shim_main((0..count as usize).map(argument).collect())
}

#[cfg(not(unix))]
fn main() {
    std::process::exit(shim_main(std::env::args_os().collect()))
}
