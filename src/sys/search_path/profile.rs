//! iacup's one line in a shell profile. The file is edited as bytes, since it may be in any encoding.
//!
//! The line's closing comment says what else had to be made for it, so that removal restores exactly what was there.

use std::fs;
use std::path::Path;

use iacup_shims::base::{Error, IoContext, Result, is_absent};

use crate::sys::files;

const MARK: &str = " # iacup setup";
const MADE_NEWLINE: &str = " +newline";
const MADE_FILE: &str = " +file";
const MADE_FOLDER: &str = " +folder";

/// A line that `add` wrote: its command, and the notes after the mark. One that is commented out is the user's.
fn parse(line: &[u8]) -> Option<(&[u8], &str)> {
    let at = memchr::memmem::rfind(line, MARK.as_bytes()).filter(|_| !line.trim_ascii_start().starts_with(b"#"))?;
    let notes = str::from_utf8(&line[at + MARK.len()..]).ok()?.trim_end();
    notes.split_whitespace().all(|note| note.starts_with('+')).then_some((&line[..at], notes))
}

fn lines(contents: &[u8]) -> Vec<&[u8]> {
    contents.split_inclusive(|&byte| byte == b'\n').collect()
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    files::refuse_special(path)?;
    match fs::read(path) {
        Err(cause) if is_absent(&cause) => Ok(None),
        contents => contents.map(Some).cannot("read", path),
    }
}

/// A rename would get past the permissions of a file that its owner, or a dotfile manager, has locked.
fn write(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::metadata(path).is_ok_and(|file| file.permissions().readonly()) {
        return Err(Error::new(format!("{} is read-only", path.display())));
    }
    files::replace(path, contents)
}

/// Appends `command`, or puts it in place of the one for an earlier home. Returns whether the file changed.
pub fn add(path: &Path, command: &[u8]) -> Result<bool> {
    let line = |notes: &str| [command, MARK.as_bytes(), notes.as_bytes(), b"\n"].concat();
    let Some(old) = read(path)? else {
        let folder = path.parent().unwrap_or(path);
        let missing = folder.ancestors().take_while(|folder| !folder.exists()).count();
        fs::create_dir_all(folder).cannot("create", folder)?;
        return write(path, &line(&format!("{MADE_FILE}{}", MADE_FOLDER.repeat(missing)))).map(|()| true);
    };
    let mut lines = lines(&old);
    let ours: Vec<_> = lines.iter().enumerate().filter_map(|(index, line)| Some((index, parse(line)?))).collect();
    if ours.iter().any(|(_, (found, _))| found.trim_ascii_start() == command) {
        return Ok(false);
    }
    let new = match ours.last() {
        Some(&(index, (_, notes))) => {
            let line = line(notes);
            lines[index] = &line;
            lines.concat()
        }
        None if old.is_empty() || old.ends_with(b"\n") => [old.as_slice(), &line("")].concat(),
        None => [old.as_slice(), b"\n", &line(MADE_NEWLINE)].concat(),
    };
    write(path, &new).map(|()| true)
}

/// Removes the lines that hold `command`, and whatever was made only for them. Returns whether there were any.
pub fn remove(path: &Path, command: &[u8]) -> Result<bool> {
    let Some(old) = path.is_file().then(|| read(path)).transpose()?.flatten() else { return Ok(false) };
    let notes_of = |line| parse(line).filter(|(found, _)| found.trim_ascii_start() == command).map(|(_, notes)| notes);
    let lines = lines(&old);
    let Some(notes) = lines.iter().find_map(|line| notes_of(line)) else { return Ok(false) };
    let mut new = lines.iter().copied().filter(|line| notes_of(line).is_none()).collect::<Vec<_>>().concat();
    if lines.last().and_then(|last| notes_of(last)).is_some_and(|notes| notes.contains(MADE_NEWLINE)) {
        new.pop_if(|last| *last == b'\n');
    }
    if !new.is_empty() || !notes.contains(MADE_FILE) || path.is_symlink() {
        return write(path, &new).map(|()| true);
    }
    files::remove(path)?;
    for folder in path.ancestors().skip(1).take(notes.matches(MADE_FOLDER).count()) {
        // One that has been put to use since then stays.
        let _ = fs::remove_dir(folder);
    }
    Ok(true)
}
