//! Text files in the encodings and line endings that editors and shells produce.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{Location, shown};
use crate::error::is_absent;
use crate::{Error, Result};

/// The largest size, in MiB, of a kind of file.
#[derive(Debug, Clone, Copy)]
pub struct Limit(u64, &'static str);

impl Limit {
    pub const PIN: Self = Self(1, "a pin or configuration file");
    pub const LOCK: Self = Self(16, "a lock file");
    pub const SOURCE: Self = Self(256, "a source file");

    fn bytes(self) -> u64 {
        self.0 << 20
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Encoding {
    #[default]
    Utf8,
    Utf16Le,
    Utf16Be,
    /// Any 8-bit code page. Only comments hold such bytes, and this reading writes them back unchanged.
    Latin1,
}

/// How a file was saved, so that an edit can save it the same way.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Style {
    encoding: Encoding,
    byte_order_mark: bool,
    line_ending: Option<&'static str>,
}

impl Style {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let mut text = text.replace('\n', self.line_ending.unwrap_or("\n"));
        if self.byte_order_mark {
            text.insert(0, '\u{feff}');
        }
        match self.encoding {
            Encoding::Utf8 => text.into_bytes(),
            Encoding::Utf16Le => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Utf16Be => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Encoding::Latin1 => text.chars().map(|c| u8::try_from(c).unwrap_or(b'?')).collect(),
        }
    }
}

/// A decoded file, with `\n` line endings and no byte order mark.
#[derive(Debug, Clone)]
pub struct TextFile {
    pub path: PathBuf,
    pub text: String,
    pub style: Style,
}

impl TextFile {
    pub fn read(path: &Path, limit: Limit) -> Result<Self> {
        Self::from_outcome(path, limit, read_bounded(path, limit))
    }

    pub fn read_if_present(path: &Path, limit: Limit) -> Result<Option<Self>> {
        match read_bounded(path, limit) {
            Err(error) if is_absent(&error) => Ok(None),
            outcome => Self::from_outcome(path, limit, outcome).map(Some),
        }
    }

    fn from_outcome(path: &Path, limit: Limit, outcome: io::Result<Vec<u8>>) -> Result<Self> {
        match outcome {
            Ok(bytes) => Self::decode(path, bytes),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => {
                let Limit(size, kind) = limit;
                Err(Error::new(format!("{} is larger than {size} MiB, the limit for {kind}", shown(path)))
                    .help("check that it is the file you meant"))
            }
            Err(error) => Err(Error::io("read", path, &error)),
        }
    }

    pub fn decode(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let damaged = || Error::new(format!("{}:1: the file is damaged UTF-16", shown(path))).help("save it as UTF-8");
        let (encoding, mut text) = match bytes[..] {
            [0xff, 0xfe, ..] | [1..=0x7f, 0, ..] => {
                (Encoding::Utf16Le, utf16(&bytes, u16::from_le_bytes).ok_or_else(damaged)?)
            }
            [0xfe, 0xff, ..] | [0, 1..=0x7f, ..] => {
                (Encoding::Utf16Be, utf16(&bytes, u16::from_be_bytes).ok_or_else(damaged)?)
            }
            _ => match String::from_utf8(bytes) {
                Ok(text) => (Encoding::Utf8, text),
                Err(error) => (Encoding::Latin1, error.as_bytes().iter().map(|&byte| char::from(byte)).collect()),
            },
        };
        let byte_order_mark = text.starts_with('\u{feff}');
        if byte_order_mark {
            text = text.trim_start_matches('\u{feff}').to_owned();
        }
        let mut line_ending = None;
        if text.contains('\r') {
            let ending = if text.contains('\n') { "\r\n" } else { "\r" };
            // A file that went through two conversions ends its lines with two carriage returns.
            text = text.replace("\r\r\n", "\n").replace(ending, "\n");
            line_ending = Some(ending);
        }
        Ok(Self { path: path.to_owned(), text, style: Style { encoding, byte_order_mark, line_ending } })
    }

    pub fn line(&self, line: usize) -> Location {
        Location { path: self.path.clone(), line }
    }

    pub fn location(&self, offset: usize) -> Location {
        let before = &self.text.as_bytes()[..offset.min(self.text.len())];
        self.line(memchr::memchr_iter(b'\n', before).count() + 1)
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Option<String> {
    let (pairs, []) = bytes.as_chunks::<2>() else { return None };
    char::decode_utf16(pairs.iter().map(|&pair| unit(pair))).collect::<Result<_, _>>().ok()
}

/// Opening a named pipe in the usual way would wait forever.
fn open(path: &Path) -> io::Result<File> {
    // One system call, where std on musl makes two.
    #[cfg(target_os = "linux")]
    return Ok(rustix::fs::open(
        path,
        rustix::fs::OFlags::NONBLOCK | rustix::fs::OFlags::CLOEXEC,
        rustix::fs::Mode::empty(),
    )?
    .into());
    #[cfg(all(unix, not(target_os = "linux")))]
    return std::os::unix::fs::OpenOptionsExt::custom_flags(File::options().read(true), libc::O_NONBLOCK).open(path);
    #[cfg(not(unix))]
    File::open(path)
}

fn read_bounded(path: &Path, limit: Limit) -> io::Result<Vec<u8>> {
    let file = open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > limit.bytes() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}
