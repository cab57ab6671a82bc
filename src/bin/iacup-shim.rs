//! The small program behind `terraform`, `kustomize` and the other names in the home's `bin/`.
//!
//! On Unix it starts without Rust's runtime, which would ignore SIGPIPE and so lose what the caller
//! had set.
#![cfg_attr(unix, no_main)]

use iacup_shims::launch::shim_main;

/// This allocator replaces the C library's, which maps and unmaps memory for each size of block
/// and so doubles the cost of a call.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[cfg(unix)]
#[allow(unsafe_code, reason = "this is the C entry point")]
#[unsafe(no_mangle)]
extern "C" fn main(argc: std::ffi::c_int, argv: *const *const std::ffi::c_char) -> std::ffi::c_int {
    use std::ffi::{CStr, OsStr};
    use std::os::unix::ffi::OsStrExt;

    let count = argc as usize;
    let mut arguments = Vec::with_capacity(count);
    for index in 0..count {
        // SAFETY: the C runtime passes `argc` terminated strings that live as long as the process.
        let argument = unsafe { CStr::from_ptr(*argv.add(index)) };
        arguments.push(OsStr::from_bytes(argument.to_bytes()).to_owned());
    }
    shim_main(arguments)
}

#[cfg(not(unix))]
fn main() {
    let arguments = std::env::args_os().collect();
    std::process::exit(shim_main(arguments))
}
