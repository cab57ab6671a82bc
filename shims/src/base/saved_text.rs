//! What decoding leaves out of a file's text, so that an edit can put it back: byte order marks,
//! stray bytes, and each line's own ending.

use std::char::REPLACEMENT_CHARACTER;

use super::text_file::{BYTE_ORDER_MARK, SaveFormat, TextFile};

/// A file's text, line by line, beside the bytes that it was decoded from.
pub struct SavedText<'a> {
    /// The byte order marks before the first line.
    pub marks: &'a [u8],
    pub lines: Vec<SavedLine<'a>>,
}

pub struct SavedLine<'a> {
    /// The line's text, without its ending.
    pub text: &'a str,
    /// The bytes behind each U+FFFD of the text, which are stray ones or that character's own.
    replaced: Vec<&'a [u8]>,
    /// The bytes that end the line. The last line of a file may have none.
    ending: &'a [u8],
    style: SaveFormat,
}

impl<'a> SavedText<'a> {
    /// Lines up `file` with the `bytes` that it was decoded from.
    pub fn new(file: &'a TextFile, bytes: &'a [u8]) -> Self {
        let mut reader = Reader {
            rest: bytes,
            style: file.style,
        };
        let marks = reader.take_marks();

        let mut lines = Vec::new();
        for text in file.text.split_terminator('\n') {
            lines.push(reader.take_line(text));
        }
        Self { marks, lines }
    }
}

impl SavedLine<'_> {
    /// Appends `text` to `output` as this line was saved: with its stray bytes and its ending.
    ///
    /// The stray bytes are matched up from the end of the line. That is where its comment is, and
    /// an edit may have replaced a value that held others.
    pub fn write(&self, text: &str, output: &mut Vec<u8>) {
        let mut remaining = text.matches(REPLACEMENT_CHARACTER).count();
        for part in text.split_inclusive(REPLACEMENT_CHARACTER) {
            let Some(plain) = part.strip_suffix(REPLACEMENT_CHARACTER) else {
                output.extend(self.style.encode_part(part));
                continue;
            };
            if let Some(index) = self.replaced.len().checked_sub(remaining) {
                output.extend(self.style.encode_part(plain));
                output.extend(self.replaced[index]);
            } else {
                output.extend(self.style.encode_part(part));
            }
            remaining -= 1;
        }
        output.extend(self.ending);
    }

    pub fn has_ending(&self) -> bool {
        !self.ending.is_empty()
    }
}

/// Goes through a file's bytes in step with its text.
struct Reader<'a> {
    rest: &'a [u8],
    style: SaveFormat,
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        self.rest.split_off(..length).unwrap_or_default()
    }

    fn take_marks(&mut self) -> &'a [u8] {
        let mark = self.style.encode_part(BYTE_ORDER_MARK);
        let chunks = self.rest.chunks(mark.len());
        let count = chunks.take_while(|chunk| *chunk == mark).count();
        self.take(count * mark.len())
    }

    fn take_line(&mut self, text: &'a str) -> SavedLine<'a> {
        let mut replaced = Vec::new();
        for (index, plain) in text.split(REPLACEMENT_CHARACTER).enumerate() {
            if index > 0 {
                replaced.push(self.take_replaced());
            }
            self.take(self.style.encode_part(plain).len());
        }

        SavedLine {
            text,
            replaced,
            ending: self.take_ending(),
            style: self.style,
        }
    }

    /// Takes the bytes that were decoded as one U+FFFD.
    fn take_replaced(&mut self) -> &'a [u8] {
        let real_character = self.style.encode_part("\u{fffd}");
        if self.rest.starts_with(&real_character) {
            return self.take(real_character.len());
        }
        // Only UTF-8 has stray bytes, and the standard library groups them as `encoding_rs` does.
        let stray = self.rest.utf8_chunks().next();
        self.take(stray.map_or(0, |chunk| chunk.invalid().len()))
    }

    /// Takes any carriage returns, and the character that ends each line of this file.
    fn take_ending(&mut self) -> &'a [u8] {
        let width = self.style.encode_part("\r").len();
        let usual_ending = self.style.encode_part("\n");
        let terminator = &usual_ending[usual_ending.len() - width..];

        let mut characters = self.rest.chunks(width);
        match characters.position(|character| character == terminator) {
            Some(index) => self.take((index + 1) * width),
            None => &[],
        }
    }
}
