//! Takes out of a linked program what differs from one build to the next.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use iacup_shims::model::Os;
use object::read::macho::MachHeader;
use object::{Endianness, macho, pe};
use sha2::{Digest, Sha256};

pub fn program(program: &mut [u8], os: Os) -> Result<()> {
    match os {
        Os::Linux => Ok(()),
        Os::Darwin => derive_uuid(program),
        Os::Windows => clear_link_time(program),
    }
}

/// Zig's linker writes the time into a Windows program's header, where nothing needs it.
fn clear_link_time(program: &mut [u8]) -> Result<()> {
    let after_signature = pe::ImageDosHeader::parse(&*program)?.nt_headers_offset() as usize + 4;
    let at = after_signature + std::mem::offset_of!(pe::ImageFileHeader, time_date_stamp);
    program
        .get_mut(at..at + 4)
        .context("the program's header is cut short")?
        .fill(0);
    Ok(())
}

/// The linker's UUID is a hash of the program before it was stripped of paths. macOS wants one, so it is taken again.
fn derive_uuid(program: &mut [u8]) -> Result<()> {
    let header = macho::MachHeader64::<Endianness>::parse(&*program, 0)?;
    let endian = header.endian()?;
    let (mut commands, mut at) = (
        header.load_commands(endian, &*program, 0)?,
        size_of_val(header),
    );
    let (mut uuid, mut signature) = (None, None);
    while let Some(command) = commands.next()? {
        match command.cmd() {
            macho::LC_UUID => uuid = Some(at + 8..at + 24),
            macho::LC_CODE_SIGNATURE => {
                signature = Some(
                    command
                        .data::<macho::LinkeditDataCommand<_>>()?
                        .dataoff
                        .get(endian) as usize,
                );
            }
            _ => {}
        }
        at += command.cmdsize() as usize;
    }
    let uuid = uuid.context("the program has no UUID")?;
    let first_page = signature
        .map(|start| first_page(program, start))
        .transpose()?;
    program[uuid.clone()].fill(0);
    let hash = Sha256::digest(&program[..signature.unwrap_or(program.len())]);
    program[uuid.clone()].copy_from_slice(&hash[..uuid.len()]);
    if let Some((page, slot)) = first_page {
        ensure!(uuid.end <= page.end, "the UUID is not in the first page");
        let hash = Sha256::digest(&program[page]);
        program[slot].copy_from_slice(&hash);
    }
    Ok(())
}

/// The first page of a program with an ad-hoc signature, and where that signature keeps the page's hash.
fn first_page(program: &[u8], signature: usize) -> Result<(Range<usize>, Range<usize>)> {
    const CODE_DIRECTORY: usize = 0xfade_0c02;
    let word = |at: usize| {
        let bytes = program
            .get(at..)
            .and_then(<[u8]>::first_chunk)
            .context("the signature is cut short")?;
        anyhow::Ok(u32::from_be_bytes(*bytes) as usize)
    };
    let directory = signature + word(signature + 16)?;
    ensure!(
        word(signature + 8)? == 1 && word(directory)? == CODE_DIRECTORY,
        "the signature is not the linker's"
    );
    let (page, slot) = (
        0..1 << (word(directory + 36)? & 0xff),
        directory + word(directory + 16)?,
    );
    let found = program.get(page.clone()).map(Sha256::digest);
    ensure!(
        found.is_some_and(|found| program.get(slot..slot + 32) == Some(&found)),
        "the signature does not hold"
    );
    Ok((page, slot..slot + 32))
}
