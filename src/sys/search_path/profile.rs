//! iacup's line in a shell profile. The file is edited as bytes, since it may be in any encoding.
//!
//! It goes at the end, so that the shims come first on PATH. A profile that returns early for a shell that is not
//! interactive, as Debian's `.bashrc` does for `ssh HOST COMMAND`, gets a second one at its start.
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
const EARLY: &str = " +early";

/// A line that `add` wrote: its command, and the notes after the mark. One that is commented out is the user's.
fn parse(line: &[u8]) -> Option<(&[u8], &str)> {
    let at = memchr::memmem::rfind(line, MARK.as_bytes())
        .filter(|_| !line.trim_ascii_start().starts_with(b"#"))?;
    let notes = str::from_utf8(&line[at + MARK.len()..]).ok()?.trim_end();
    notes
        .split_whitespace()
        .all(|note| note.starts_with('+'))
        .then_some((&line[..at], notes))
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

fn line(command: &[u8], notes: &str) -> Vec<u8> {
    [command, MARK.as_bytes(), notes.as_bytes(), b"\n"].concat()
}

fn is_code(line: &[u8]) -> bool {
    line.trim_ascii_start()
        .first()
        .is_some_and(|first| *first != b'#')
}

/// The first line that has a `return` on it, or soon after it, and asks whether the shell is interactive.
fn early_return(lines: &[&[u8]]) -> Option<usize> {
    const TESTS: [&str; 6] = ["$-", "${-", "$PS1", "${PS1", "-o interactive", "-t 0"];
    let has = |line: &[u8], text: &str| {
        is_code(line) && memchr::memmem::find(line, text.as_bytes()).is_some()
    };
    (0..lines.len()).find(|&index| {
        TESTS.iter().any(|test| has(lines[index], test))
            && lines[index..]
                .iter()
                .take(5)
                .any(|line| has(line, "return"))
    })
}

/// Adds `command`, or puts it in place of the one for an earlier home. Returns whether the file changed.
pub fn add(path: &Path, command: &[u8]) -> Result<bool> {
    let Some(old) = read(path)? else {
        let folder = path.parent().unwrap_or(path);
        let missing = folder
            .ancestors()
            .take_while(|folder| !folder.exists())
            .count();
        files::create_folders(folder)?;
        return write(
            path,
            &line(
                command,
                &format!("{MADE_FILE}{}", MADE_FOLDER.repeat(missing)),
            ),
        )
        .map(|()| true);
    };
    let new = with_early_line(&with_last_line(&old, command), command);
    if new == old {
        Ok(false)
    } else {
        write(path, &new).map(|()| true)
    }
}

fn with_last_line(old: &[u8], command: &[u8]) -> Vec<u8> {
    let lines = lines(old);
    let ours = lines
        .iter()
        .enumerate()
        .filter_map(|(index, line)| Some((index, parse(line)?)));
    let ours = Vec::from_iter(ours.filter(|(_, (_, notes))| !notes.contains(EARLY)));
    match ours.last() {
        _ if ours
            .iter()
            .any(|(_, (found, _))| found.trim_ascii_start() == command) =>
        {
            old.to_vec()
        }
        Some(&(index, (_, notes))) => [
            lines[..index].concat(),
            line(command, notes),
            lines[index + 1..].concat(),
        ]
        .concat(),
        None if old.is_empty() || old.ends_with(b"\n") => [old, &line(command, "")].concat(),
        None => [old, b"\n", &line(command, MADE_NEWLINE)].concat(),
    }
}

fn with_early_line(old: &[u8], command: &[u8]) -> Vec<u8> {
    let (early, mut lines) = (line(command, EARLY), lines(old));
    let is_current =
        |line: &&[u8]| parse(line).is_some_and(|(found, _)| found.trim_ascii_start() == command);
    lines.retain(|line| {
        is_current(line) || parse(line).is_none_or(|(_, notes)| !notes.contains(EARLY))
    });
    if early_return(&lines).is_some_and(|index| !lines[..index].iter().any(is_current)) {
        // Only before the first command is a line sure not to be inside another one.
        lines.insert(
            lines.iter().take_while(|line| !is_code(line)).count(),
            &early,
        );
    }
    lines.concat()
}

/// Removes the lines that hold `command`, and whatever was made only for them. Returns whether there were any.
pub fn remove(path: &Path, command: &[u8]) -> Result<bool> {
    let Some(old) = path.is_file().then(|| read(path)).transpose()?.flatten() else {
        return Ok(false);
    };
    let notes_of = |line| {
        parse(line)
            .filter(|(found, _)| found.trim_ascii_start() == command)
            .map(|(_, notes)| notes)
    };
    let lines = lines(&old);
    let Some(notes) = lines.iter().rev().find_map(|line| notes_of(line)) else {
        return Ok(false);
    };
    let mut new = lines
        .iter()
        .copied()
        .filter(|line| notes_of(line).is_none())
        .collect::<Vec<_>>()
        .concat();
    if lines
        .last()
        .and_then(|last| notes_of(last))
        .is_some_and(|notes| notes.contains(MADE_NEWLINE))
    {
        new.pop_if(|last| *last == b'\n');
    }
    if !new.is_empty() || !notes.contains(MADE_FILE) || path.is_symlink() {
        return write(path, &new).map(|()| true);
    }
    files::remove(path)?;
    for folder in path
        .ancestors()
        .skip(1)
        .take(notes.matches(MADE_FOLDER).count())
    {
        // One that has been put to use since then stays.
        let _ = fs::remove_dir(folder);
    }
    Ok(true)
}
