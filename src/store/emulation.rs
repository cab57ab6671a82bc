//! Whether this machine can run another CPU's build.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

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

    let has_emulator = host.emulated().any(|platform| platform == build);
    let is_runnable = match host.os {
        Os::Linux => {
            let staging = store.stage(lock)?;
            probe(build.arch, staging.path())?
        }
        Os::Darwin => has_emulator && Path::new(ROSETTA).exists(),
        _ => has_emulator,
    };
    if !is_runnable {
        let remedy = match host.os {
            Os::Linux => "register an emulator such as qemu-user, or ",
            Os::Darwin if has_emulator => "run `softwareupdate --install-rosetta`, or ",
            _ => "",
        };
        let help =
            format!("{remedy}drop `arch` and `emulate`, and pin a release that has a native build");
        return Err(Error::new(format!("this {host} machine cannot run {package}")).help(help));
    }

    let warning = format!("{package} is not native to this {host} machine and may be slow");
    store.terminal.warn(warning);
    Ok(())
}

/// Starts a program for `arch` that only exits, and returns whether it ran. A container cannot see
/// the kernel's emulators, but it can use them.
fn probe(arch: Arch, folder: &Path) -> Result<bool> {
    let path = folder.join("probe");
    fs::write(&path, exiting_program(arch)).cannot("write", &path)?;
    files::set_mode(&path, 0o755).cannot("write", &path)?;

    let outcome = Command::new(&path)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .status();
    match outcome {
        Ok(status) => Ok(status.success()),
        // A busy file was briefly open in another thread's child, which says nothing of the CPU.
        // The tool's own start will tell.
        Err(error) => Ok(error.kind() == io::ErrorKind::ExecutableFileBusy),
    }
}

/// The parts of the probe that differ by CPU.
struct Cpu {
    /// The number that ELF gives to the CPU.
    machine: u64,
    is_64_bit: bool,
    /// Three instructions that call `exit(0)`.
    exit: &'static [u8],
}

impl Cpu {
    fn of(arch: Arch) -> Self {
        match arch {
            Arch::Amd64 => Self {
                machine: 62,
                is_64_bit: true,
                exit: b"\x31\xff\xb8\x3c\x00\x00\x00\x0f\x05",
            },
            Arch::Arm64 => Self {
                machine: 183,
                is_64_bit: true,
                exit: b"\x00\x00\x80\xd2\xa8\x0b\x80\xd2\x01\x00\x00\xd4",
            },
            Arch::X86 => Self {
                machine: 3,
                is_64_bit: false,
                exit: b"\x31\xdb\xb8\x01\x00\x00\x00\xcd\x80",
            },
        }
    }
}

/// The smallest Linux executable that calls `exit(0)`: an ELF header, the header of one segment,
/// and the code. Each field has its name from elf(5) beside it.
fn exiting_program(arch: Arch) -> Vec<u8> {
    const LOAD_ADDRESS: u64 = 0x40_0000;
    const READ_AND_EXECUTE: u64 = 5;

    let cpu = Cpu::of(arch);
    let class = if cpu.is_64_bit { 2 } else { 1 };
    let word = if cpu.is_64_bit { 8 } else { 4 };
    let header_size = if cpu.is_64_bit { 64 } else { 52 };
    let segment_header_size = if cpu.is_64_bit { 56 } else { 32 };
    let code_offset = header_size + segment_header_size;
    let file_size = code_offset + cpu.exit.len() as u64;

    let mut program = b"\x7fELF".to_vec();
    let mut put = |value: u64, width: usize| program.extend(&value.to_le_bytes()[..width]);

    put(class, 1); // EI_CLASS
    put(1, 1); // EI_DATA: little-endian
    put(1, 1); // EI_VERSION
    put(0, 1); // EI_OSABI
    put(0, 8); // EI_ABIVERSION and EI_PAD
    put(2, 2); // e_type: an executable
    put(cpu.machine, 2); // e_machine
    put(1, 4); // e_version
    put(LOAD_ADDRESS + code_offset, word); // e_entry
    put(header_size, word); // e_phoff
    put(0, word); // e_shoff
    put(0, 4); // e_flags
    put(header_size, 2); // e_ehsize
    put(segment_header_size, 2); // e_phentsize
    put(1, 2); // e_phnum
    put(0, 6); // e_shentsize, e_shnum and e_shstrndx

    put(1, 4); // p_type: a segment to load
    if cpu.is_64_bit {
        put(READ_AND_EXECUTE, 4); // p_flags
    }
    put(0, word); // p_offset
    put(LOAD_ADDRESS, word); // p_vaddr
    put(LOAD_ADDRESS, word); // p_paddr
    put(file_size, word); // p_filesz
    put(file_size, word); // p_memsz
    if !cpu.is_64_bit {
        put(READ_AND_EXECUTE, 4); // p_flags
    }
    put(0x1_0000, word); // p_align

    program.extend(cpu.exit);
    program
}
