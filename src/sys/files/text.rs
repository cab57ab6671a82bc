//! Edits of text: saved so that every byte outside the change stays as it was, and shown as a diff.

use iacup_shims::base::{Original, Result, SaveFormat, TextFile, shown};
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices};

use super::Edit;

impl Edit {
    /// The edit that turns `original` into `file`, in the encoding and with the line endings that it had.
    pub fn of_text(original: &Original, file: &TextFile) -> Result<Self> {
        let contents = match original.bytes().zip(original.decode(&file.path)?) {
            Some((bytes, old)) if old.style.encode(&old.text) != bytes => {
                patched(bytes, &old, &file.text)
            }
            _ => file.style.encode(&file.text),
        };
        Ok(Self {
            path: file.path.clone(),
            original: original.clone(),
            contents: Some(contents),
        })
    }

    pub fn diff(&self) -> Result<String> {
        let side = |bytes: Option<&[u8]>, letter: &str| match bytes {
            Some(bytes) => TextFile::decode(&self.path, bytes.to_vec())
                .map(|it| (it.text, format!("{letter}/{}", shown(&self.path)))),
            None => Ok((String::new(), "/dev/null".to_owned())),
        };
        let ((old, old_name), (new, new_name)) = (
            side(self.original.bytes(), "a")?,
            side(self.contents.as_deref(), "b")?,
        );
        Ok(TextDiff::from_lines(&old, &new)
            .unified_diff()
            .header(&old_name, &new_name)
            .to_string())
    }
}

/// For a file that decoding alters: one with mixed line endings, or with bytes that its encoding does not allow.
///
/// Every ASCII character of the text is one of the file too, so the two are cut into the same pieces at those.
fn patched(bytes: &[u8], old: &TextFile, new: &str) -> Vec<u8> {
    let (old_pieces, new_pieces, starts) = (
        pieces(&old.text),
        pieces(new),
        starts_of_pieces(bytes, old.style),
    );
    let start_of = |piece: usize| starts.get(piece).copied().unwrap_or(bytes.len());
    let mut contents = bytes[..start_of(0)].to_vec();
    for step in capture_diff_slices(Algorithm::Myers, &old_pieces, &new_pieces) {
        match step.as_tag_tuple() {
            (DiffTag::Equal, kept, _) => {
                contents.extend(&bytes[start_of(kept.start)..start_of(kept.end)])
            }
            (_, _, added) => contents.extend(old.style.encode_part(&new_pieces[added].concat())),
        }
    }
    contents
}

/// Each ASCII character, with the others that follow it.
fn pieces(text: &str) -> Vec<&str> {
    let mut starts = Vec::from_iter(
        text.match_indices(|c: char| c.is_ascii() && c != '\r')
            .map(|(at, _)| at),
    );
    starts.insert(0, 0);
    starts.push(text.len());
    starts.dedup();
    starts
        .windows(2)
        .map(|ends| &text[ends[0]..ends[1]])
        .collect()
}

/// A line ending is one piece, with its carriage returns.
fn starts_of_pieces(bytes: &[u8], style: SaveFormat) -> Vec<usize> {
    let (mark, letter) = (style.encode(""), style.encode_part("A"));
    let marks = bytes
        .chunks(mark.len().max(1))
        .take_while(|chunk| *chunk == mark)
        .count()
        * mark.len();
    let ascii = |unit: &[u8]| {
        let is_ascii = unit
            .iter()
            .zip(&letter)
            .all(|(byte, of_letter)| byte.is_ascii() && (*of_letter > 0 || *byte == 0));
        unit.iter().max().copied().filter(|_| is_ascii)
    };
    let ends_lines_with_returns = style.encode_part("\n") == style.encode_part("\r");
    let (mut starts, mut returns) = (vec![marks], None);
    for (at, unit) in (marks..)
        .step_by(letter.len())
        .zip(bytes[marks..].chunks(letter.len()))
    {
        match ascii(unit) {
            Some(b'\r') if !ends_lines_with_returns => returns = returns.or(Some(at)),
            found => {
                let first_return = returns.take().filter(|_| found == Some(b'\n'));
                starts.extend(found.map(|_| first_return.unwrap_or(at)));
            }
        }
    }
    starts.dedup();
    starts
}
