//! What an executable's own ELF, Mach-O or PE header says that it runs on.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;

use object::read::elf::FileHeader;
use object::read::macho::{FatArch, MachHeader, MachOFatFile32, MachOFatFile64};
use object::{Endianness, FileKind, LittleEndian, elf, macho, pe};

use super::{Arch, Os, Platform};
use crate::base::{joined, open_regular};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Header {
    /// Machine code for these platforms: several in a universal binary, none if the CPU or system is unsupported.
    Program(Vec<Platform>),
    /// A script, or no executable at all.
    Other,
}

impl Header {
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut start = Vec::with_capacity(4096);
        open_regular(path)?.0.take(4096).read_to_end(&mut start)?;
        Ok(Self::of(&start))
    }

    pub fn of(executable: &[u8]) -> Self {
        platforms(executable).map_or(Self::Other, Self::Program)
    }

    pub fn suits(&self, platform: Platform) -> bool {
        matches!(self, Self::Program(platforms) if platforms.contains(&platform))
    }

    pub fn is_foreign_to(&self, platform: Platform) -> bool {
        *self != Self::Other && !self.suits(platform)
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Program(platforms) if platforms.is_empty() => {
                f.write_str("built for an unsupported CPU or system")
            }
            Self::Program(platforms) => write!(f, "built for {}", joined(platforms)),
            Self::Other => f.write_str("not an ELF, Mach-O or PE executable"),
        }
    }
}

fn platforms(data: &[u8]) -> Option<Vec<Platform>> {
    let (os, arches) = match FileKind::parse(data).ok()? {
        FileKind::Elf32 => (
            Os::Linux,
            vec![elf_arch::<elf::FileHeader32<Endianness>>(data)],
        ),
        FileKind::Elf64 => (
            Os::Linux,
            vec![elf_arch::<elf::FileHeader64<Endianness>>(data)],
        ),
        FileKind::MachO32 => (Os::Darwin, Vec::new()),
        FileKind::MachO64 => {
            let header = macho::MachHeader64::<Endianness>::parse(data, 0).ok()?;
            let endian = header.endian().ok()?;
            (header.filetype(endian) == macho::MH_EXECUTE).then_some(())?;
            (Os::Darwin, vec![macho_arch(header.cputype(endian))])
        }
        FileKind::MachOFat32 => (
            Os::Darwin,
            fat_arches(MachOFatFile32::parse(data).ok()?.arches()),
        ),
        FileKind::MachOFat64 => (
            Os::Darwin,
            fat_arches(MachOFatFile64::parse(data).ok()?.arches()),
        ),
        FileKind::Pe32 | FileKind::Pe64 => (Os::Windows, vec![pe_arch(data)]),
        _ => return None,
    };
    Some(
        arches
            .into_iter()
            .flatten()
            .map(|arch| Platform::new(os, arch))
            .collect(),
    )
}

fn elf_arch<H: FileHeader<Endian = Endianness>>(data: &[u8]) -> Option<Arch> {
    let header = H::parse(data).ok()?;
    let endian = header.endian().ok()?;
    // The BSDs use ELF too, and mark it here.
    let for_linux = matches!(
        header.e_ident().os_abi,
        elf::ELFOSABI_SYSV | elf::ELFOSABI_LINUX
    );
    let runnable = matches!(header.e_type(endian), elf::ET_EXEC | elf::ET_DYN);
    (for_linux && runnable && header.is_little_endian()).then_some(())?;
    match (header.e_machine(endian), header.is_class_64()) {
        (elf::EM_X86_64, true) => Some(Arch::Amd64),
        (elf::EM_AARCH64, true) => Some(Arch::Arm64),
        (elf::EM_386, false) => Some(Arch::X86),
        _ => None,
    }
}

fn fat_arches(slices: &[impl FatArch]) -> Vec<Option<Arch>> {
    slices
        .iter()
        .map(|slice| macho_arch(slice.cputype()))
        .collect()
}

fn macho_arch(cpu: u32) -> Option<Arch> {
    match cpu {
        macho::CPU_TYPE_X86_64 => Some(Arch::Amd64),
        macho::CPU_TYPE_ARM64 => Some(Arch::Arm64),
        _ => None,
    }
}

fn pe_arch(data: &[u8]) -> Option<Arch> {
    let after_signature =
        (pe::ImageDosHeader::parse(data).ok()?.nt_headers_offset() as usize).checked_add(4)?;
    let (header, _) =
        object::from_bytes::<pe::ImageFileHeader>(data.get(after_signature..)?).ok()?;
    match header.machine.get(LittleEndian) {
        pe::IMAGE_FILE_MACHINE_AMD64 => Some(Arch::Amd64),
        pe::IMAGE_FILE_MACHINE_ARM64 => Some(Arch::Arm64),
        pe::IMAGE_FILE_MACHINE_I386 => Some(Arch::X86),
        _ => None,
    }
}
