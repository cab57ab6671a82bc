//! Text files in the encodings and line endings that editors and shells produce.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::{Error, Location, Result, is_absent, shown};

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

/// How a file was saved, so that an edit can save it the same way.
#[derive(Debug, Clone, Copy, Default)]
pub struct SaveFormat {
    /// `None` for a new file, which is UTF-8.
    encoding: Option<&'static Encoding>,
    byte_order_mark: bool,
    line_ending: Option<&'static str>,
}

impl SaveFormat {
    pub fn encode(self, text: &str) -> Vec<u8> {
        let mut text = text.replace('\n', self.line_ending.unwrap_or("\n"));
        if self.byte_order_mark {
            text.insert(0, '\u{feff}');
        }
        // `encoding_rs` does not write UTF-16.
        match self.encoding.unwrap_or(UTF_8) {
            encoding if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            encoding if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            encoding => encoding.encode(&text).0.into_owned(),
        }
    }
}

/// A decoded file, with `\n` line endings and no byte order mark.
#[derive(Debug, Clone)]
pub struct TextFile {
    pub path: PathBuf,
    pub text: String,
    pub style: SaveFormat,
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
        let (text, encoding, is_damaged) = encoding_accepted_by_first_release(&bytes).decode(&bytes);
        if is_damaged && encoding != UTF_8 {
            return Err(Error::new(format!("{}:1: the file is damaged UTF-16", shown(path))).help("save it as UTF-8"));
        }
        let byte_order_mark = Encoding::for_bom(&bytes).is_some();
        let mut text = text.trim_start_matches('\u{feff}').to_owned();
        let mut line_ending = None;
        if text.contains('\r') {
            let ending = if text.contains('\n') { "\r\n" } else { "\r" };
            // A file that went through two conversions ends its lines with two carriage returns.
            text = text.replace("\r\r\n", "\n").replace(ending, "\n");
            line_ending = Some(ending);
        }
        Ok(Self {
            path: path.to_owned(),
            text,
            style: SaveFormat { encoding: Some(encoding), byte_order_mark, line_ending },
        })
    }

    pub fn line(&self, line: usize) -> Location {
        Location { path: self.path.clone(), line }
    }

    pub fn location(&self, offset: usize) -> Location {
        let before = &self.text.as_bytes()[..offset.min(self.text.len())];
        self.line(memchr::memchr_iter(b'\n', before).count() + 1)
    }
}

/// For a file with no byte order mark. iacup 0.1.0 read such files as UTF-16, and kept 8-bit bytes in comments through
/// an edit, and what users stored then must still open.
fn encoding_accepted_by_first_release(bytes: &[u8]) -> &'static Encoding {
    match bytes {
        [1..=0x7f, 0, ..] => UTF_16LE,
        [0, 1..=0x7f, ..] => UTF_16BE,
        _ if str::from_utf8(bytes).is_err() => WINDOWS_1252,
        _ => UTF_8,
    }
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
