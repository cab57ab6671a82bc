//! Writes one unpacked file, hashing it and starting its way to disk while the next part is being inflated.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc;
use std::thread;

use iacup_shims::Result;
use iacup_shims::digest::Sha256;
use iacup_shims::error::IoContext;

use super::damaged;
use crate::concurrent;
use crate::verify::hashing::Hasher;

const CHUNK: usize = 512 << 10;
const WRITE_BACK_EVERY: u64 = 4 << 20;

pub struct Written {
    pub size: u64,
    pub sha256: Sha256,
    pub crc32: u32,
}

struct Sink<'a> {
    path: &'a Path,
    file: File,
    size: u64,
    sha256: Hasher,
    crc32: crc32fast::Hasher,
}

impl Sink<'_> {
    fn accept(&mut self, chunk: &[u8]) -> Result<()> {
        self.sha256.update(chunk);
        self.crc32.update(chunk);
        self.file.write_all(chunk).cannot("write", self.path)?;
        self.size += chunk.len() as u64;
        if self.size.is_multiple_of(WRITE_BACK_EVERY) {
            start_write_back(&self.file);
        }
        Ok(())
    }
}

/// Fills `chunk`, or leaves it shorter at the end of `contents`.
fn refill(chunk: &mut Vec<u8>, contents: &mut impl Read) -> Result<()> {
    chunk.resize(CHUNK, 0);
    let mut filled = 0;
    while filled < CHUNK {
        match contents.read(&mut chunk[filled..]).map_err(damaged)? {
            0 => break,
            count => filled += count,
        }
    }
    chunk.truncate(filled);
    Ok(())
}

pub fn write(path: &Path, contents: &mut impl Read) -> Result<Written> {
    let file = File::create_new(path).cannot("create", path)?;
    let mut sink = Sink { path, file, size: 0, sha256: Hasher::default(), crc32: crc32fast::Hasher::new() };
    let mut chunk = Vec::new();
    refill(&mut chunk, contents)?;
    if chunk.len() < CHUNK {
        sink.accept(&chunk)?;
    } else {
        thread::scope(|scope| {
            let ((send_full, full), (send_spare, spare)) = (mpsc::sync_channel::<Vec<u8>>(4), mpsc::channel());
            let sink = &mut sink;
            let drain =
                move || full.iter().try_for_each(|chunk| sink.accept(&chunk).map(|()| drop(send_spare.send(chunk))));
            let writer = thread::Builder::new().spawn_scoped(scope, drain).cannot("start a thread to write", path)?;
            // A failed send means that the writer has stopped, with an error of its own to report.
            while !chunk.is_empty() && send_full.send(chunk).is_ok() {
                chunk = spare.try_recv().unwrap_or_default();
                refill(&mut chunk, contents)?;
            }
            drop(send_full);
            concurrent::join(writer)
        })?;
    }
    Ok(Written { size: sink.size, sha256: sink.sha256.finish(), crc32: sink.crc32.finalize() })
}

/// Only a hint: it leaves less for the sync before publishing to wait for.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "std cannot start write-back without waiting for it")]
fn start_write_back(file: &File) {
    use std::os::fd::AsRawFd;
    // SAFETY: the descriptor is open for as long as `file` is borrowed, and no memory is passed.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
fn start_write_back(_: &File) {}
