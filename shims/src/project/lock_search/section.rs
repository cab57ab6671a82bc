//! Where a section of `iacup.lock` starts, and what its heading says.
//!
//! The `memchr` crate is not used here. It first asks for the CPU's features, which is slow in a
//! virtual machine.

/// The first three keys of a section's heading, which name an entry of the lock.
#[derive(Clone, Copy, PartialEq)]
pub struct Heading<'a> {
    pub table: &'a str,
    pub name: &'a str,
    pub request: &'a str,
}

impl<'a> Heading<'a> {
    /// Reads the heading that `section` begins with, if its line is whole and is laid out as
    /// `iacup lock` writes it.
    pub fn of(section: &'a str) -> Option<Self> {
        let (mut keys, _body) = section.strip_prefix('[')?.split_once('\n')?;
        Some(Self {
            table: take_key(&mut keys)?,
            name: take_key(&mut keys)?,
            request: take_key(&mut keys)?,
        })
    }

    /// Reads only the `table` of the heading that `section` begins with, which takes less time.
    pub fn table_of(section: &str) -> Option<&str> {
        take_key(&mut section.strip_prefix('[')?)
    }
}

/// The offset of each line that begins with `[`, indented or not. The first line never counts,
/// since `text` may be a piece of a file that begins in the middle of a line.
pub fn section_starts(text: &str) -> impl Iterator<Item = usize> {
    text.match_indices('[').filter_map(|(bracket, _)| {
        let before_indent = text[..bracket].trim_end_matches([' ', '\t']);
        if before_indent.ends_with('\n') {
            Some(before_indent.len())
        } else {
            None
        }
    })
}

/// Takes the first key off `keys`, with the `.` or `]` after it. A key with an escape in it is
/// misread, and so is not found.
fn take_key<'a>(keys: &mut &'a str) -> Option<&'a str> {
    if let Some(quoted) = keys.strip_prefix('"') {
        let end = quoted.find('"')?;
        *keys = quoted.get(end + 2..)?;
        return Some(&quoted[..end]);
    }
    let end = keys.find(['.', ']'])?;
    let key = &keys[..end];
    *keys = &keys[end + 1..];
    Some(key)
}
