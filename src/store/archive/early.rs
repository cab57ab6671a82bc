//! Inflates a zip's streams while it is still downloading.
//!
//! Nothing here is trusted. The results stay in staging under numbers, not names, and one is used only if the verified
//! archive's directory lists a stream at the same offset, with the same lengths and CRC.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Receiver;

use flate2::bufread::DeflateDecoder;
use iacup_shims::model::Sha256;

use super::LARGEST_TREE;
use super::writer::{self, Written};

const LOCAL_HEADER: &[u8] = b"PK\x03\x04";
/// Real archives have a few entries, so there is nothing to gain past this.
const MOST_STREAMS: usize = 16;

/// By offset in the archive: where each stream was written, its packed length, and what came of it.
#[derive(Default)]
pub struct Inflated(BTreeMap<u64, (PathBuf, u64, Written)>);

impl Inflated {
    pub fn take(
        &mut self,
        start: u64,
        packed: u64,
        size: u64,
        crc32: u32,
    ) -> Option<(PathBuf, Sha256)> {
        let (path, found_packed, written) = self.0.remove(&start)?;
        ((found_packed, written.size, written.crc32) == (packed, size, crc32))
            .then_some((path, written.sha256))
    }
}

pub fn inflate(chunks: Receiver<Vec<u8>>, staging: &Path) -> Inflated {
    let mut stream = Stream {
        chunks,
        chunk: Vec::new(),
        used: 0,
        offset: 0,
    };
    let (mut inflated, mut room) = (Inflated::default(), LARGEST_TREE);
    for index in 0..MOST_STREAMS {
        let Ok(true) = stream.seek_deflated_data() else {
            break;
        };
        let (start, path) = (stream.offset, staging.join(format!("early-{index}")));
        match writer::write(&path, &mut DeflateDecoder::new(&mut stream).take(room)) {
            Ok(written) if written.size < room => {
                room -= written.size;
                inflated
                    .0
                    .insert(start, (path, stream.offset - start, written));
            }
            _ => {
                // Whatever went wrong will come up again, and be reported, when the archive is unpacked.
                let _ = std::fs::remove_file(path);
                break;
            }
        }
    }
    inflated
}

struct Stream {
    chunks: Receiver<Vec<u8>>,
    chunk: Vec<u8>,
    used: usize,
    offset: u64,
}

impl Stream {
    /// Moves to the data of the next deflated entry, past a data descriptor and stored entries of known length.
    fn seek_deflated_data(&mut self) -> io::Result<bool> {
        const LONGEST_DESCRIPTOR: usize = 24;
        loop {
            let mut recent = Vec::new();
            while !recent.ends_with(LOCAL_HEADER) {
                let mut byte = [0];
                self.read_exact(&mut byte)?;
                recent.extend(byte);
                if recent.len() > LONGEST_DESCRIPTOR + LOCAL_HEADER.len() {
                    return Ok(false);
                }
            }
            let mut header = [0; 26];
            self.read_exact(&mut header)?;
            let field = |at: usize| u64::from(u16::from_le_bytes([header[at], header[at + 1]]));
            let deflated = field(4) == 8;
            let data = if deflated {
                0
            } else {
                field(14) | field(16) << 16
            };
            io::copy(
                &mut self.by_ref().take(field(22) + field(24) + data),
                &mut io::sink(),
            )?;
            if deflated {
                return Ok(true);
            }
        }
    }
}

impl BufRead for Stream {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.used == self.chunk.len() {
            (self.chunk, self.used) = (self.chunks.recv().unwrap_or_default(), 0);
        }
        Ok(&self.chunk[self.used..])
    }

    fn consume(&mut self, count: usize) {
        self.used += count;
        self.offset += count as u64;
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
