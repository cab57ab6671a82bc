//! Writes one unpacked file, hashing it and syncing it to disk while the next part is being inflated.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use iacup_shims::base::{IoContext, Result};
use iacup_shims::model::Sha256;

use super::damaged;
use crate::sys::concurrent;
use crate::trust::hashing;

const CHUNK: usize = 512 << 10;
const SYNC_EVERY: u64 = 4 << 20;
/// Only Linux is known to let writes go on during a sync.
const SYNCS_EARLY: bool = cfg!(target_os = "linux");

pub struct Written {
    pub size: u64,
    pub sha256: Sha256,
    pub crc32: u32,
}

struct Sink<'a> {
    path: &'a Path,
    file: &'a File,
    size: u64,
    sha256: hashing::Hasher,
    crc32: crc32fast::Hasher,
}

impl Sink<'_> {
    fn accept(&mut self, chunk: &[u8]) -> Result<()> {
        self.sha256.update(chunk);
        self.crc32.update(chunk);
        self.file.write_all(chunk).cannot("write", self.path)?;
        self.size += chunk.len() as u64;
        Ok(())
    }

    /// Takes chunks until there are no more, and hands each back. Meanwhile another thread syncs, so that the sync
    /// before publishing finds little left. A mere hint to write back would leave it all in the disk's own cache.
    fn drain(&mut self, full: Receiver<Vec<u8>>, spare: Sender<Vec<u8>>) -> Result<()> {
        let (file, path) = (self.file, self.path);
        thread::scope(|scope| {
            let (ask, asked) = mpsc::sync_channel::<()>(1);
            let sync = move || asked.iter().try_for_each(|()| file.sync_data());
            let syncer = SYNCS_EARLY
                .then(|| thread::Builder::new().spawn_scoped(scope, sync).ok())
                .flatten();
            for chunk in full {
                self.accept(&chunk)?;
                if self.size.is_multiple_of(SYNC_EVERY) {
                    // A request that is already waiting covers these bytes too.
                    let _ = ask.try_send(());
                }
                let _ = spare.send(chunk);
            }
            drop(ask);
            // The kernel reports a failed write to one sync only, so a later one would not show it.
            syncer
                .map_or(Ok(()), concurrent::join)
                .cannot("write", path)
        })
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
    let mut sink = Sink {
        path,
        file: &file,
        size: 0,
        sha256: hashing::Hasher::default(),
        crc32: crc32fast::Hasher::new(),
    };
    let mut chunk = vec![0; CHUNK];
    refill(&mut chunk, contents)?;
    if chunk.len() < CHUNK {
        sink.accept(&chunk)?;
    } else {
        thread::scope(|scope| {
            let ((send_full, full), (send_spare, spare)) =
                (mpsc::sync_channel::<Vec<u8>>(4), mpsc::channel());
            let drain = || sink.drain(full, send_spare);
            let writer = thread::Builder::new()
                .spawn_scoped(scope, drain)
                .cannot("start a thread to write", path)?;
            // A failed send means that the writer has stopped, with an error of its own to report.
            while !chunk.is_empty() && send_full.send(chunk).is_ok() {
                chunk = spare.try_recv().unwrap_or_default();
                refill(&mut chunk, contents)?;
            }
            drop(send_full);
            concurrent::join(writer)
        })?;
    }
    Ok(Written {
        size: sink.size,
        sha256: sink.sha256.finish(),
        crc32: sink.crc32.finalize(),
    })
}
