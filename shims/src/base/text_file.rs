//! Text files as editors and shells save them: in UTF-8, or in what a byte order mark names.
//!
//! A byte that is not UTF-8, which is called a stray byte here, is read as U+FFFD. Terraform
//! accepts one in a comment, so it is an error only in a value: see `TextFile::check_value`.

use std::char::REPLACEMENT_CHARACTER;
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::{Error, Limit, Location, Result, read_bytes, read_bytes_if_present};

pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";
const SAVE_AS_UTF_8: &str = "save it as UTF-8";

/// How a file was saved, so that an edit can save it the same way. The default is for a new file.
#[derive(Debug, Clone, Copy)]
pub struct SaveFormat {
    encoding: &'static Encoding,
    has_byte_order_mark: bool,
    has_stray_bytes: bool,
    line_ending: &'static str,
}

impl Default for SaveFormat {
    fn default() -> Self {
        Self {
            encoding: UTF_8,
            has_byte_order_mark: false,
            has_stray_bytes: false,
            line_ending: "\n",
        }
    }
}

impl SaveFormat {
    /// Encodes the text of a whole file.
    pub fn encode(self, text: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        if self.has_byte_order_mark {
            bytes.extend(self.encode_part(BYTE_ORDER_MARK));
        }
        bytes.extend(self.encode_part(text));
        bytes
    }

    /// Encodes text for the middle of a file, so with no byte order mark.
    pub fn encode_part(self, text: &str) -> Vec<u8> {
        let text = text.replace('\n', self.line_ending);
        // `encoding_rs` does not write UTF-16.
        if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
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
        let bytes = read_bytes(path, limit).map_err(|cause| limit.explain(path, &cause))?;
        Self::decode(path, bytes)
    }

    pub fn read_if_present(path: &Path, limit: Limit) -> Result<Option<Self>> {
        let Some(bytes) = read_bytes_if_present(path, limit)? else {
            return Ok(None);
        };
        Ok(Some(Self::decode(path, bytes)?))
    }

    /// Decodes the bytes of the file at `path`, and fails if they are not text.
    pub fn decode(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let has_byte_order_mark = Encoding::for_bom(&bytes).is_some();
        let Decoded {
            mut text,
            encoding,
            is_malformed,
        } = Decoded::of(bytes);

        // An editor may add a mark to a file that has one already.
        let marks = text.len() - text.trim_start_matches(BYTE_ORDER_MARK).len();
        text.drain(..marks);
        let line_ending = normalize_line_endings(&mut text);

        let file = Self {
            path: path.to_owned(),
            text,
            style: SaveFormat {
                encoding,
                has_byte_order_mark,
                has_stray_bytes: is_malformed,
                line_ending,
            },
        };
        if is_malformed && encoding != UTF_8 {
            return Err(file.not_text("the file is damaged UTF-16", REPLACEMENT_CHARACTER));
        }
        if file.text.contains('\0') {
            let problem = "the file is not text: it holds a NUL byte, as a binary does, \
                           or UTF-16 with no byte order mark";
            return Err(file.not_text(problem, '\0'));
        }
        Ok(file)
    }

    /// Makes the error for a file that is not text, at the line of the first `culprit`.
    fn not_text(&self, problem: &str, culprit: char) -> Error {
        let offset = self.text.find(culprit).unwrap_or(0);
        Error::new(problem)
            .at(self.location(offset))
            .help(SAVE_AS_UTF_8)
    }

    pub fn has_stray_bytes(&self) -> bool {
        self.style.has_stray_bytes
    }

    /// Refuses a `value` from this file that holds a stray byte, since it is not what its writer
    /// meant. The caller adds the line to the error.
    pub fn check_value(&self, value: &str) -> Result<()> {
        if self.has_stray_bytes() && value.contains(REPLACEMENT_CHARACTER) {
            // The value is not quoted, since it may be a password.
            let error = Error::new("a value holds a byte that is not UTF-8");
            return Err(error.help(SAVE_AS_UTF_8));
        }
        Ok(())
    }

    pub fn line(&self, line: usize) -> Location {
        Location {
            path: self.path.clone(),
            line,
        }
    }

    /// Returns the line that holds the byte at `offset` of the text.
    pub fn location(&self, offset: usize) -> Location {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        // The `memchr` crate would first ask for the CPU's features, and a virtual machine takes
        // 15 µs to answer.
        self.line(before.matches('\n').count() + 1)
    }
}

/// A file's bytes as text, with U+FFFD for whatever its encoding does not allow.
struct Decoded {
    text: String,
    encoding: &'static Encoding,
    is_malformed: bool,
}

impl Decoded {
    fn of(bytes: Vec<u8>) -> Self {
        // Valid UTF-8 is the text already, and is not copied: a generated module can be tens of
        // megabytes. This also spares the shim `encoding_rs`'s slow question about the CPU.
        let bytes = match String::from_utf8(bytes) {
            Ok(text) => {
                return Self {
                    text,
                    encoding: UTF_8,
                    is_malformed: false,
                };
            }
            Err(error) => error.into_bytes(),
        };

        let (text, encoding, is_malformed) = UTF_8.decode(&bytes);
        Self {
            text: text.into_owned(),
            encoding,
            is_malformed,
        }
    }
}

/// Makes every line of `text` end in `\n`, and returns the ending that a new line should get.
fn normalize_line_endings(text: &mut String) -> &'static str {
    if !text.contains('\r') {
        return "\n";
    }
    if !text.contains('\n') {
        *text = text.replace('\r', "\n");
        return "\r";
    }

    // A file that went through two conversions ends its lines with two carriage returns.
    let ends_line = |rest: &str| rest.starts_with("\r\n") || rest.starts_with("\r\r\n");
    let mut returns = text.match_indices('\r');
    if returns.all(|(offset, _)| ends_line(&text[offset..])) {
        // This is the usual case, and needs no copy.
        text.retain(|character| character != '\r');
    } else {
        *text = text.replace("\r\r\n", "\n").replace("\r\n", "\n");
    }
    "\r\n"
}

/// Returns where `part`, which is a slice of `text`, is in it.
pub fn span_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}
