//! Unpacking archives that may be hostile: only plain files and folders, only inside the tree, and within limits.

pub mod early;
mod tree;
mod writer;

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use iacup_shims::base::{Error, IoContext, Result};
use zip::{CompressionMethod, ZipArchive};

pub use tree::{TarLinks, Tree};

const LARGEST_TREE: u64 = 4 << 30;
const MOST_ENTRIES: usize = 10_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    Zip,
    TarGz,
    /// The download is the executable.
    Bare,
}

impl Packing {
    pub fn of(name: &str) -> Self {
        match name {
            _ if name.ends_with(".zip") => Self::Zip,
            _ if name.ends_with(".tar.gz") || name.ends_with(".tgz") => Self::TarGz,
            _ => Self::Bare,
        }
    }
}

pub(super) fn refused(problem: impl Display) -> Error {
    Error::new(format!("refusing the archive: {problem}"))
        .help("nothing was installed; tell whoever runs that source")
}

fn damaged(cause: impl Display) -> Error {
    refused(format!("it is damaged ({cause})"))
}

fn too_large() -> Error {
    refused("it unpacks to more than 4 GiB, which is the limit")
}

fn too_many_entries() -> Error {
    refused("it has more than 10,000 entries, which is the limit")
}

fn not_a_file(name: &str) -> Error {
    refused(format!("`{name}` is a link or a device, not a file"))
}

pub fn unpack(
    packing: Packing,
    archive: &Path,
    tree: &mut Tree,
    inflated: early::Inflated,
) -> Result<()> {
    let file = BufReader::with_capacity(128 << 10, File::open(archive).cannot("read", archive)?);
    if packing == Packing::Zip {
        unzip(file, tree, inflated)
    } else {
        untar(MultiGzDecoder::new(file), "", tree)
    }
}

/// The central directory alone says what the archive holds. Work done early is used only where it agrees.
fn unzip(file: BufReader<File>, tree: &mut Tree, mut inflated: early::Inflated) -> Result<()> {
    let mut zip = ZipArchive::new(file).map_err(damaged)?;
    if zip.len() > MOST_ENTRIES {
        return Err(too_many_entries());
    }
    if zip.has_duplicate_names() && !tree.unzips_like_terraform {
        return Err(refused("two of its entries have the same name"));
    }
    if zip
        .decompressed_size()
        .is_some_and(|size| size > LARGEST_TREE.into())
    {
        return Err(too_large());
    }
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index).map_err(damaged)?;
        let (name, mode) = (
            entry.name().map_err(damaged)?.into_owned(),
            entry.unix_mode().unwrap_or(0),
        );
        let is_link_as_file = tree.unzips_like_terraform && entry.is_symlink();
        if !matches!(mode & 0o170_000, 0 | 0o100_000 | 0o040_000) && !is_link_as_file {
            return Err(not_a_file(&name));
        }
        let (size, executable) = (entry.size(), mode & 0o111 != 0);
        let start = entry
            .data_start()
            .filter(|_| entry.compression() == CompressionMethod::Deflated);
        match start
            .and_then(|start| inflated.take(start, entry.compressed_size(), size, entry.crc32()))
        {
            _ if entry.is_dir() => tree.add_folder(&name)?,
            Some((path, sha256)) => tree.adopt(&name, &path, size, sha256, executable)?,
            None => tree.add_file(&name, &mut entry, size, executable)?,
        }
    }
    Ok(())
}

/// Lets the `tar` crate read only so much, since it holds a long name or an extended header in memory.
struct Limited<'a, R>(R, &'a Cell<u64>);

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.set(
            self.1
                .get()
                .checked_sub(count as u64)
                .ok_or_else(|| io::Error::other("a header is far too large"))?,
        );
        Ok(count)
    }
}

/// Unpacks a plain tar into the folder `prefix` of the tree, which is empty or ends with a slash.
pub fn untar(stream: impl Read, prefix: &str, tree: &mut Tree) -> Result<()> {
    const HEADERS: u64 = 1 << 20;
    let allowance = Cell::new(HEADERS);
    let mut tar = tar::Archive::new(Limited(stream, &allowance));
    for (index, entry) in tar.entries().map_err(damaged)?.enumerate() {
        if index == MOST_ENTRIES || tree.count() > MOST_ENTRIES {
            return Err(too_many_entries());
        }
        let mut entry = entry.map_err(damaged)?;
        let name = String::from_utf8(entry.path_bytes().into_owned())
            .map_err(|_| refused("a name in it is not UTF-8"))?;
        let name = format!("{prefix}{name}");
        let (kind, size) = (entry.header().entry_type(), entry.size());
        let executable = entry.header().mode().is_ok_and(|mode| mode & 0o111 != 0);
        allowance.set(if kind.is_file() {
            size.saturating_add(HEADERS)
        } else {
            HEADERS
        });
        match kind {
            tar::EntryType::Regular => tree.add_file(&name, &mut entry, size, executable)?,
            tar::EntryType::Directory => tree.add_folder(&name)?,
            tar::EntryType::XGlobalHeader => {}
            tar::EntryType::Symlink if tree.tar_links == TarLinks::Kept => {
                let target =
                    String::from_utf8(entry.link_name_bytes().unwrap_or_default().into_owned());
                tree.add_link(
                    &name,
                    target.map_err(|_| refused("a name in it is not UTF-8"))?,
                )?
            }
            tar::EntryType::Symlink | tar::EntryType::Link
                if tree.tar_links == TarLinks::Emptied =>
            {
                tree.add_file(&name, &mut io::empty(), 0, executable)?
            }
            _ => return Err(not_a_file(&name)),
        }
    }
    Ok(())
}
