//! Text files in the encodings and line endings that editors and shells produce.

use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::{Error, Limit, Location, Result, is_absent, read_bytes, shown};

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
        [
            self.encode_part(if self.byte_order_mark { "\u{feff}" } else { "" }),
            self.encode_part(text),
        ]
        .concat()
    }

    /// For text in the middle of a file, so with no byte order mark.
    pub fn encode_part(self, text: &str) -> Vec<u8> {
        let text = text.replace('\n', self.line_ending.unwrap_or("\n"));
        // `encoding_rs` does not write UTF-16.
        match self.encoding.unwrap_or(UTF_8) {
            encoding if encoding == UTF_16LE => {
                text.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            encoding if encoding == UTF_16BE => {
                text.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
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
    /// Reads from the disk. A repository's files are read through `Files` instead.
    pub fn read(path: &Path, limit: Limit) -> Result<Self> {
        Self::decode(
            path,
            read_bytes(path, limit).map_err(|cause| limit.explain(path, &cause))?,
        )
    }

    pub fn read_if_present(path: &Path, limit: Limit) -> Result<Option<Self>> {
        match read_bytes(path, limit) {
            Err(cause) if is_absent(&cause) => Ok(None),
            bytes => {
                Self::decode(path, bytes.map_err(|cause| limit.explain(path, &cause))?).map(Some)
            }
        }
    }

    /// A file in UTF-8 is not copied, since a generated module can be tens of megabytes.
    pub fn decode(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let byte_order_mark = Encoding::for_bom(&bytes).is_some();
        let (mut text, encoding) = match String::from_utf8(bytes) {
            Ok(text) if utf_16_without_mark(text.as_bytes()).is_none() => (text, UTF_8),
            other => decode_other(
                path,
                &other.map_or_else(|error| error.into_bytes(), String::into_bytes),
            )?,
        };
        text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
        let line_ending = text
            .contains('\r')
            .then(|| if text.contains('\n') { "\r\n" } else { "\r" });
        if let Some(ending) = line_ending {
            // A file that went through two conversions ends its lines with two carriage returns.
            let ends_line =
                |(at, _)| text[at..].starts_with("\r\n") || text[at..].starts_with("\r\r\n");
            match text.match_indices('\r').all(ends_line) {
                true => text.retain(|c| c != '\r'),
                false => text = text.replace("\r\r\n", "\n").replace(ending, "\n"),
            }
        }
        let style = SaveFormat {
            encoding: Some(encoding),
            byte_order_mark,
            line_ending,
        };
        Ok(Self {
            path: path.to_owned(),
            text,
            style,
        })
    }

    pub fn line(&self, line: usize) -> Location {
        Location {
            path: self.path.clone(),
            line,
        }
    }

    pub fn location(&self, offset: usize) -> Location {
        // Not with `memchr`, which first asks for the CPU's features. A virtual machine takes 15 µs to answer.
        self.line(
            self.text[..self.text.floor_char_boundary(offset)]
                .matches('\n')
                .count()
                + 1,
        )
    }
}

/// Where `part`, which is a slice of `text`, is in it.
pub fn span_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// iacup 0.1.0 read UTF-16 with no byte order mark, and kept 8-bit bytes in comments through an edit, and what users
/// stored then must still open.
fn decode_other(path: &Path, bytes: &[u8]) -> Result<(String, &'static Encoding)> {
    match utf_16_without_mark(bytes)
        .unwrap_or(WINDOWS_1252)
        .decode(bytes)
    {
        (_, encoding, true) if encoding != UTF_8 => Err(Error::new(format!(
            "{}:1: the file is damaged UTF-16",
            shown(path)
        ))
        .help("save it as UTF-8")),
        (text, encoding, _) => Ok((text.into_owned(), encoding)),
    }
}

fn utf_16_without_mark(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        [1..=0x7f, 0, ..] => Some(UTF_16LE),
        [0, 1..=0x7f, ..] => Some(UTF_16BE),
        _ => None,
    }
}
