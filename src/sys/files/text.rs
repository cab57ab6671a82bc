//! Edits of text: saved so that every byte outside the change stays as it was, and shown as a diff.

use std::cmp::Reverse;

use iacup_shims::base::{Original, Result, SavedLine, SavedText, TextFile, shown};
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices};

use super::Edit;

/// The old or the new side of a diff.
struct Side {
    name: String,
    text: String,
}

impl Edit {
    /// Makes the edit that turns `original` into `file`, saved in the way that `original` was.
    pub fn of_text(original: &Original, file: &TextFile) -> Result<Self> {
        let contents = if let Some(bytes) = original.bytes()
            && let Some(old) = original.decode(&file.path)?
            && is_irregular(&old, bytes)
        {
            encode_like(&SavedText::new(&old, bytes), file)
        } else {
            file.style.encode(&file.text)
        };

        Ok(Self {
            path: file.path.clone(),
            original: original.clone(),
            contents: Some(contents),
        })
    }

    pub fn diff(&self) -> Result<String> {
        let old = self.side("a", self.original.bytes())?;
        let new = self.side("b", self.contents.as_deref())?;
        let diff = TextDiff::from_lines(&old.text, &new.text);
        Ok(diff.unified_diff().header(&old.name, &new.name).to_string())
    }

    fn side(&self, prefix: &str, bytes: Option<&[u8]>) -> Result<Side> {
        let Some(bytes) = bytes else {
            return Ok(Side {
                name: "/dev/null".to_owned(),
                text: String::new(),
            });
        };
        Ok(Side {
            name: format!("{prefix}/{}", shown(&self.path)),
            text: TextFile::decode(&self.path, bytes.to_vec())?.text,
        })
    }
}

/// Whether a file has something that plain encoding of its edited text could lose: stray bytes,
/// mixed line endings, or a last line with no ending, to which TOML's writer adds one.
fn is_irregular(file: &TextFile, bytes: &[u8]) -> bool {
    !file.text.ends_with('\n') || file.style.encode(&file.text) != bytes
}

/// Encodes each line of `new` in the way that the line which it came from was saved.
fn encode_like(old: &SavedText<'_>, new: &TextFile) -> Vec<u8> {
    let lines: Vec<&str> = new.text.split_terminator('\n').collect();
    let origins = origins(&old.lines, &lines);
    let newline = new.style.encode_part("\n");

    let mut contents = old.marks.to_vec();
    for (index, (line, origin)) in lines.iter().zip(origins).enumerate() {
        let is_last = index + 1 == lines.len();
        if let Some(origin) = origin {
            origin.write(line, &mut contents);
            if !origin.has_ending() && !is_last {
                contents.extend(&newline);
            }
        } else {
            contents.extend(new.style.encode_part(line));
            contents.extend(&newline);
        }
    }
    contents
}

/// Returns, for each of the `new` lines, the old line that it is or that it was made from.
fn origins<'a>(old: &'a [SavedLine<'a>], new: &[&str]) -> Vec<Option<&'a SavedLine<'a>>> {
    let old_texts: Vec<&str> = old.iter().map(|line| line.text).collect();
    let steps = capture_diff_slices(Algorithm::Myers, &old_texts, new);
    let removed: Vec<&SavedLine<'_>> = steps
        .iter()
        .filter(|step| step.tag() != DiffTag::Equal)
        .flat_map(|step| &old[step.old_range()])
        .collect();

    let mut origins = Vec::new();
    for step in steps {
        let old_lines = &old[step.old_range()];
        let new_lines = &new[step.new_range()];
        if old_lines.len() == new_lines.len() {
            origins.extend(old_lines.iter().map(Some));
        } else {
            // A line has moved, or has changed beside one that was added or removed.
            origins.extend(new_lines.iter().map(|line| most_alike(&removed, line)));
        }
    }
    origins
}

/// Returns the first of the `candidates` that begin most like `text`.
fn most_alike<'a>(candidates: &[&'a SavedLine<'a>], text: &str) -> Option<&'a SavedLine<'a>> {
    candidates
        .iter()
        .copied()
        .min_by_key(|line| Reverse(length_of_shared_start(line.text, text)))
}

fn length_of_shared_start(left: &str, right: &str) -> usize {
    let pairs = left.bytes().zip(right.bytes());
    pairs.take_while(|(left, right)| left == right).count()
}
