//! Reading a file that anyone may have put there: a named pipe or a huge file is refused at once.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use super::{Error, ErrorKind, Result, TextFile, is_absent, shown};

/// The largest size, in MiB, of a kind of file.
#[derive(Debug, Clone, Copy)]
pub struct Limit(u64, &'static str);

impl Limit {
    pub const PIN: Self = Self(1, "a pin or configuration file");
    pub const LOCK: Self = Self(16, "a lock file");
    pub const RECORD: Self = Self(64, "a manifest or record");
    pub const SOURCE: Self = Self(256, "a source file");

    pub fn bytes(self) -> u64 {
        self.0 << 20
    }

    /// The error for a failed `read_bytes`.
    pub fn explain(self, path: &Path, cause: &io::Error) -> Error {
        let Self(size, kind) = self;
        match cause.kind() {
            io::ErrorKind::FileTooLarge => Error::new(format!(
                "{} is larger than {size} MiB, the limit for {kind}",
                shown(path)
            ))
            .help("check that it is the file you meant"),
            _ => Error::io("read", path, cause),
        }
    }
}

/// Opening a named pipe in the usual way would wait forever.
fn open_without_waiting(path: &Path) -> io::Result<File> {
    // One system call, where std on musl makes two.
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::open(
        path,
        rustix::fs::OFlags::NONBLOCK | rustix::fs::OFlags::CLOEXEC,
        rustix::fs::Mode::empty(),
    )?
    .into());
    #[cfg(all(unix, not(target_os = "linux")))]
    return std::os::unix::fs::OpenOptionsExt::custom_flags(
        File::options().read(true),
        libc::O_NONBLOCK,
    )
    .open(path);
    #[cfg(not(unix))]
    File::open(path)
}

/// The file and its size.
pub fn open_regular(path: &Path) -> io::Result<(File, u64)> {
    let file = open_without_waiting(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() {
        Ok((file, metadata.len()))
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

/// Reads from the disk. A repository's files are read through `Files` instead.
pub fn read_bytes(path: &Path, limit: Limit) -> io::Result<Vec<u8>> {
    let (mut file, size) = open_regular(path)?;
    if size > limit.bytes() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.by_ref().take(size).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Looks through one file after another with the same buffer.
#[derive(Default)]
pub struct Skimmer(Vec<u8>);

impl Skimmer {
    /// Whether it is certain that the file at `path` has none of `words`. If not, read it in the usual way.
    pub fn lacks_all(&mut self, path: &Path, words: &[&str]) -> bool {
        let Some((mut file, size)) = open_regular(path)
            .ok()
            .filter(|(_, size)| *size < Limit::PIN.bytes())
        else {
            return false;
        };
        self.0.resize(size as usize, 0);
        let text = file
            .read_exact(&mut self.0)
            .ok()
            .and_then(|()| str::from_utf8(&self.0).ok());
        let is_utf_16 = |text: &str| text.bytes().take(2).any(|byte| byte == 0);
        text.is_some_and(|text| !is_utf_16(text) && !words.iter().any(|word| text.contains(word)))
    }
}

/// A file's bytes as they were read from disk, so that a later write can tell whether someone has changed them since.
/// The default is that of a file that was not there.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Original(Option<Arc<[u8]>>);

impl Original {
    pub fn read(path: &Path, limit: Limit) -> Result<Self> {
        match read_bytes(path, limit) {
            Err(cause) if is_absent(&cause) => Ok(Self(None)),
            bytes => bytes
                .map(|bytes| Self(Some(bytes.into())))
                .map_err(|cause| limit.explain(path, &cause)),
        }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }

    pub fn decode(&self, path: &Path) -> Result<Option<TextFile>> {
        self.bytes()
            .map(|bytes| TextFile::decode(path, bytes.to_vec()))
            .transpose()
    }

    /// Fails with `ErrorKind::FileChanged` if the file is no longer as it was.
    pub fn check_unchanged(&self, path: &Path) -> Result<()> {
        if Self::read(path, Limit::SOURCE)? == *self {
            return Ok(());
        }
        let message = format!(
            "another program changed {} while iacup was working on it",
            shown(path)
        );
        Err(Error::of_kind(ErrorKind::FileChanged, message)
            .help("that change was kept; run the command again"))
    }
}
