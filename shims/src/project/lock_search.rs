//! Finds a few entries of a large `iacup.lock` by binary search, so that the shim's time does not grow with the lock.
//!
//! `iacup lock` writes the entries in order. That order only says where to look: what is found is parsed as usual, and
//! if anything is not found, the caller reads the whole file.
//!
//! The `memchr` crate is not used here. It first asks for the CPU's features, which is slow in a virtual machine.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::{IacupLock, MODULES_TABLE, PROVIDER_HASHES_TABLE};
use crate::base::{Files, Limit, TextFile, open_regular};
use crate::model::{PROVIDERS, RULESETS, TOOLS};

/// Several entries long.
const WINDOW: usize = 2048;
const TABLES_IN_ORDER: [&str; 5] = [
    TOOLS,
    PROVIDERS,
    RULESETS,
    PROVIDER_HASHES_TABLE,
    MODULES_TABLE,
];

/// An entry's table, name and request.
pub type Heading<'a> = [&'a str; 3];

/// A lock with only the `wanted` entries, if they are where they should be. A small lock is not searched.
pub fn search(files: &Files, path: &Path, wanted: &[Heading<'_>]) -> Option<IacupLock> {
    // The search seeks in the file on disk.
    if files.is_edited(path) {
        return None;
    }

    let is_large = |size: &u64| (2 * WINDOW as u64..=Limit::LOCK.bytes()).contains(size);
    let (file, size) = open_regular(path).ok().filter(|(_, size)| is_large(size))?;
    let mut window = Window {
        file,
        size,
        bytes: vec![0; 2 * WINDOW],
    };
    let start = window.read(0, WINDOW)?;
    let mut text = start[..entries_in(start).next()?.0].to_owned();
    // The tools come first, and are few.
    let near_start = Vec::from_iter(
        wanted
            .iter()
            .map(|heading| entry_in(start, *heading, false).map(str::to_owned)),
    );
    for (heading, found) in wanted.iter().zip(near_start) {
        text += &found.or_else(|| window.find(*heading))?;
    }
    IacupLock::parse(&TextFile::decode(path, text.into_bytes()).ok()?).ok()
}

struct Window {
    file: File,
    size: u64,
    bytes: Vec<u8>,
}

impl Window {
    fn read(&mut self, start: u64, length: usize) -> Option<&str> {
        let bytes = &mut self.bytes[..length.min((self.size - start) as usize)];
        self.file
            .seek(SeekFrom::Start(start))
            .and_then(|_| self.file.read_exact(bytes))
            .ok()?;
        str::from_utf8(bytes).ok()
    }

    fn find(&mut self, wanted: Heading<'_>) -> Option<String> {
        let (mut low, mut high) = (0, self.size);
        while high.saturating_sub(low) > WINDOW as u64 / 2 {
            let middle = low.midpoint(high);
            match entries_in(self.read(middle, WINDOW / 2)?).next() {
                Some((offset, heading)) if place_of(heading) < place_of(wanted) => {
                    low = middle + offset as u64
                }
                _ => high = middle,
            }
        }
        let reaches_end = low + 2 * WINDOW as u64 >= self.size;
        entry_in(self.read(low, 2 * WINDOW)?, wanted, reaches_end).map(str::to_owned)
    }
}

fn place_of([table, name, request]: Heading<'_>) -> (Option<usize>, &str, &str) {
    (
        TABLES_IN_ORDER.iter().position(|known| *known == table),
        name,
        request,
    )
}

/// The text of an entry, if all of it is in `text`.
fn entry_in<'a>(text: &'a str, wanted: Heading<'_>, reaches_end: bool) -> Option<&'a str> {
    let mut from_it = entries_in(text).skip_while(|(_, heading)| *heading != wanted);
    let (start, _) = from_it.next()?;
    let end = from_it
        .next()
        .map(|(end, _)| end)
        .or(reaches_end.then_some(text.len()))?;
    Some(&text[start..end])
}

/// Each heading, and where its line begins.
fn entries_in(text: &str) -> impl Iterator<Item = (usize, Heading<'_>)> {
    text.match_indices('[')
        .filter(|(at, _)| text[..*at].ends_with('\n'))
        .filter_map(|(at, _)| {
            let (mut rest, _) = text[at + 1..].split_once('\n')?;
            Some((
                at,
                [
                    next_key(&mut rest)?,
                    next_key(&mut rest)?,
                    next_key(&mut rest)?,
                ],
            ))
        })
}

/// A key with an escape in it is misread, and so is not found.
fn next_key<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let (key, after) = match rest.strip_prefix('"') {
        Some(quoted) => quoted
            .split_once('"')
            .and_then(|(key, after)| Some((key, after.get(1..)?)))?,
        None => rest.split_once(['.', ']'])?,
    };
    *rest = after;
    Some(key)
}
