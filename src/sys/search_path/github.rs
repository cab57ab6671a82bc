//! GITHUB_PATH, the file of folders that GitHub Actions puts on PATH for a job's later steps.
//!
//! The runner may have mounted the file into a container, so it is written in place.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use iacup_shims::base::{Environment, IoContext, is_absent};

use super::edit::Edit;

const VARIABLE: &str = "GITHUB_PATH";

/// Adds `bin` to the file. Returns `None` outside GitHub Actions.
pub fn add(env: &Environment, bin: &Path) -> Option<Edit> {
    let file = env.path(VARIABLE)?;
    Some(Edit {
        place: VARIABLE.to_owned(),
        outcome: append_line(&file, bin).cannot("write", &file),
    })
}

/// Removes `bin` from the file. Returns `None` outside GitHub Actions.
pub fn remove(env: &Environment, bin: &Path) -> Option<Edit> {
    let file = env.path(VARIABLE)?;
    Some(Edit {
        place: VARIABLE.to_owned(),
        outcome: remove_lines(&file, bin).cannot("write", &file),
    })
}

/// Appends a line for `bin` unless there is one. Returns whether the file changed.
fn append_line(file: &Path, bin: &Path) -> io::Result<bool> {
    let contents = read_or_empty(file)?;
    if lines(&contents).any(|line| names_folder(line, bin)) {
        return Ok(false);
    }

    let mut addition = Vec::new();
    if !contents.is_empty() && !contents.ends_with(b"\n") {
        addition.push(b'\n');
    }
    addition.extend(bin.as_os_str().as_encoded_bytes());
    addition.push(b'\n');

    let mut writer = File::options().append(true).create(true).open(file)?;
    writer.write_all(&addition)?;
    Ok(true)
}

/// Removes the lines for `bin`. Returns whether there were any.
fn remove_lines(file: &Path, bin: &Path) -> io::Result<bool> {
    let contents = read_or_empty(file)?;
    if !lines(&contents).any(|line| names_folder(line, bin)) {
        return Ok(false);
    }

    let kept: Vec<&[u8]> = lines(&contents)
        .filter(|line| !names_folder(line, bin))
        .collect();
    fs::write(file, kept.concat())?;
    Ok(true)
}

fn read_or_empty(file: &Path) -> io::Result<Vec<u8>> {
    match fs::read(file) {
        Err(cause) if is_absent(&cause) => Ok(Vec::new()),
        outcome => outcome,
    }
}

/// Splits `contents` into lines, each with its newline.
fn lines(contents: &[u8]) -> impl Iterator<Item = &[u8]> {
    contents.split_inclusive(|&byte| byte == b'\n')
}

fn names_folder(line: &[u8], folder: &Path) -> bool {
    line.trim_ascii_end() == folder.as_os_str().as_encoded_bytes().trim_ascii_end()
}
