//! A tar that does not depend on the user, the time or the umask of the machine that wrote it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::str::FromStr;

use iacup_shims::base::{Error, IoContext, Result};
use tar::{EntryType, Header};

use crate::store::append_symlink;

/// The folder of the image that the home goes in, without a leading slash.
#[derive(Debug, Clone)]
pub struct Prefix(String);

impl FromStr for Prefix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<&str> = text
            .split(['/', '\\'])
            .filter(|part| !matches!(*part, "" | "."))
            .collect();
        if parts.contains(&"..") || text.contains(':') {
            return Err(
                Error::new(format!("`{text}` is not a plain path inside an image"))
                    .help("write it like /opt/iacup"),
            );
        }
        Ok(Self(parts.iter().map(|part| format!("{part}/")).collect()))
    }
}

pub struct Tarball<'a, W: Write> {
    builder: tar::Builder<W>,
    prefix: &'a str,
    time: u64,
    folders: BTreeSet<String>,
    /// For messages.
    output: &'a Path,
}

impl<'a, W: Write> Tarball<'a, W> {
    pub fn new(writer: W, prefix: &'a Prefix, time: u64, output: &'a Path) -> Self {
        Self {
            builder: tar::Builder::new(writer),
            prefix: &prefix.0,
            time,
            folders: BTreeSet::new(),
            output,
        }
    }

    fn header(&self, kind: EntryType, mode: u32, size: u64) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_mtime(self.time);
        header.set_uid(0);
        header.set_gid(0);
        header
    }

    /// Those above `name`. Folders above the home get no entry, which would change the image's own.
    pub fn add_folders(&mut self, name: &str) -> Result<()> {
        let path = format!("{}{name}", self.prefix);
        for (end, _) in path
            .match_indices('/')
            .filter(|(end, _)| end + 1 >= self.prefix.len())
        {
            if self.folders.insert(path[..end].to_owned()) {
                let mut header = self.header(EntryType::Directory, 0o755, 0);
                self.builder
                    .append_data(&mut header, &path[..=end], io::empty())
                    .cannot("write", self.output)?;
            }
        }
        Ok(())
    }

    pub fn symlink(&mut self, name: &str, target: &str) -> Result<()> {
        self.add_folders(name)?;
        let (path, header) = (
            format!("{}{name}", self.prefix),
            self.header(EntryType::Symlink, 0o777, 0),
        );
        append_symlink(&mut self.builder, header, &path, target).cannot("write", self.output)
    }

    fn append(&mut self, name: &str, mode: u32, size: u64, contents: impl Read) -> Result<()> {
        self.add_folders(name)?;
        let (path, mut header) = (
            format!("{}{name}", self.prefix),
            self.header(EntryType::Regular, mode, size),
        );
        self.builder
            .append_data(&mut header, &path, contents)
            .cannot("write", self.output)
    }

    pub fn add(&mut self, name: &str, mode: u32, contents: &[u8]) -> Result<()> {
        self.append(name, mode, contents.len() as u64, contents)
    }

    pub fn add_file(&mut self, name: &str, mode: u32, path: &Path) -> Result<()> {
        let file = File::open(path).cannot("read", path)?;
        let size = file.metadata().cannot("read", path)?.len();
        self.append(name, mode, size, file.take(size))
    }

    pub fn link(&mut self, name: &str, target: &str) -> Result<()> {
        let mut header = self.header(EntryType::Link, 0o755, 0);
        self.builder
            .append_link(
                &mut header,
                format!("{}{name}", self.prefix),
                format!("{}{target}", self.prefix),
            )
            .cannot("write", self.output)
    }

    pub fn finish(self) -> Result<()> {
        self.builder
            .into_inner()
            .and_then(|mut writer| writer.flush())
            .cannot("write", self.output)
    }
}
