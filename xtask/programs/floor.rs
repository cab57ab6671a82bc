//! The least that a shim can cost: a Rust program that only execs the one that FLOOR_TARGET names.
//!
//! With FLOOR_READS it first lists or reads those paths and parses nothing, which shows the kernel's share of
//! looking for a pin.

use std::io::Read;

/// Apart from `main`, so that the plain floor does not touch the buffer's pages.
#[inline(never)]
fn look_at(path: std::path::PathBuf) -> std::io::Result<()> {
    if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return std::fs::read_dir(path)?.try_for_each(|entry| entry.map(drop));
    }
    std::fs::File::open(path)?
        .read(&mut [0; 12 << 10])
        .map(|count| assert!(count > 0))
}

fn main() -> std::io::Result<()> {
    std::env::var_os("FLOOR_READS")
        .iter()
        .flat_map(std::env::split_paths)
        .try_for_each(look_at)?;
    #[cfg(unix)]
    if let Some(target) = std::env::var_os("FLOOR_TARGET") {
        let mut command = std::process::Command::new(target);
        return Err(std::os::unix::process::CommandExt::exec(
            command.args(std::env::args_os().skip(1)),
        ));
    }
    std::process::exit(125)
}
