//! Whether this machine can run another CPU's build.

use std::path::Path;
use std::process::{Command, Stdio};

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::model::{Arch, Os, Package, Platform};

use super::{FileLock, Store};
use crate::sys::files;

const ROSETTA: &str = "/Library/Apple/usr/libexec/oah/libRosettaRuntime";

/// Fails if `host` cannot run `package`, and warns if it can only emulate it.
pub fn check_runnable(
    store: &Store,
    host: Platform,
    package: &Package,
    lock: &FileLock,
) -> Result<()> {
    let build = package.platform;
    if build == host {
        return Ok(());
    }
    let possible = host.emulated().any(|platform| platform == build);
    let (runnable, remedy) = match host.os {
        Os::Linux => (
            probe(build.arch, store.stage(lock)?.path())?,
            "register an emulator such as qemu-user, or ",
        ),
        Os::Darwin if possible => (
            Path::new(ROSETTA).exists(),
            "run `softwareupdate --install-rosetta`, or ",
        ),
        _ => (possible, ""),
    };
    if !runnable {
        return Err(
            Error::new(format!("this {host} machine cannot run {package}")).help(format!(
                "{remedy}drop `arch` and `emulate`, and pin a release that has a native build"
            )),
        );
    }
    store.terminal.warn(format!(
        "{package} is not native to this {host} machine and may be slow"
    ));
    Ok(())
}

/// Starts a program for `arch` that only exits. A container cannot see the kernel's emulators, but it can use them.
fn probe(arch: Arch, folder: &Path) -> Result<bool> {
    let path = folder.join("probe");
    std::fs::write(&path, exiting_program(arch))
        .and_then(|()| files::set_mode(&path, 0o755))
        .cannot("write", &path)?;
    Ok(
        match Command::new(&path)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
        {
            Ok(status) => status.success(),
            // Another thread's child briefly had the file open, which says nothing of the CPU. The tool's own start will.
            Err(error) => error.kind() == std::io::ErrorKind::ExecutableFileBusy,
        },
    )
}

/// The smallest Linux executable that calls `exit(0)`: an ELF header, one segment, and three instructions.
fn exiting_program(arch: Arch) -> Vec<u8> {
    const BASE: u64 = 0x40_0000;
    let (machine, code): (u64, &[u8]) = match arch {
        Arch::Amd64 => (62, b"\x31\xff\xb8\x3c\x00\x00\x00\x0f\x05"),
        Arch::Arm64 => (183, b"\x00\x00\x80\xd2\xa8\x0b\x80\xd2\x01\x00\x00\xd4"),
        Arch::X86 => (3, b"\x31\xdb\xb8\x01\x00\x00\x00\xcd\x80"),
    };
    let (class, word, header, segment) = if arch == Arch::X86 {
        (1, 4, 52, 32)
    } else {
        (2, 8, 64, 56)
    };
    let size = header + segment + code.len() as u64;
    let file_header = [
        (2, 2),
        (machine, 2),
        (1, 4),
        (BASE + header + segment, word),
        (header, word),
        (0, word),
        (0, 4),
    ];
    let sizes = [(header, 2), (segment, 2), (1, 2), (0, 6)];
    // The segment's flags, read and execute, come second in the 64-bit layout and next to last in the 32-bit one.
    let addresses = [
        (0, word),
        (BASE, word),
        (BASE, word),
        (size, word),
        (size, word),
    ];
    let load = [
        &[(1, 4), (5, word - 4)],
        &addresses[..],
        &[(5, 8 - word), (0x1_0000, word)],
    ]
    .concat();
    let mut program = vec![
        0x7f, b'E', b'L', b'F', class, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0,
    ];
    for (value, width) in [&file_header[..], &sizes, &load].concat() {
        program.extend(&u64::to_le_bytes(value)[..width]);
    }
    [&program, code].concat()
}
