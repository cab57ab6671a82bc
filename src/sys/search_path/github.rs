//! GITHUB_PATH, the file of folders that GitHub Actions puts on PATH for a job's later steps.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use iacup_shims::base::{Environment, IoContext, is_absent};

use super::Edit;

fn names(line: &[u8], bin: &Path) -> bool {
    line.trim_ascii_end() == bin.as_os_str().as_encoded_bytes().trim_ascii_end()
}

/// The runner may have mounted the file into a container, so `change` writes it in place.
fn edit(
    env: &Environment,
    change: impl FnOnce(&Path, Vec<&[u8]>) -> io::Result<bool>,
) -> Option<Edit> {
    let path = env.path("GITHUB_PATH")?;
    let contents = fs::read(&path).or_else(|cause| {
        if is_absent(&cause) {
            Ok(Vec::new())
        } else {
            Err(cause)
        }
    });
    let outcome = contents
        .and_then(|text| change(&path, text.split_inclusive(|&byte| byte == b'\n').collect()));
    Some(Edit {
        place: "GITHUB_PATH".to_owned(),
        outcome: outcome.cannot("write", &path),
    })
}

pub fn add(env: &Environment, bin: &Path) -> Option<Edit> {
    edit(env, |path, lines| {
        if lines.iter().any(|line| names(line, bin)) {
            return Ok(false);
        }
        let gap: &[u8] = if lines.last().is_some_and(|last| !last.ends_with(b"\n")) {
            b"\n"
        } else {
            b""
        };
        let line = [gap, bin.as_os_str().as_encoded_bytes(), b"\n"].concat();
        File::options()
            .append(true)
            .create(true)
            .open(path)?
            .write_all(&line)
            .map(|()| true)
    })
}

pub fn remove(env: &Environment, bin: &Path) -> Option<Edit> {
    edit(env, |path, lines| {
        let (ours, others): (Vec<_>, Vec<_>) = lines.into_iter().partition(|line| names(line, bin));
        if ours.is_empty() {
            Ok(false)
        } else {
            fs::write(path, others.concat()).map(|()| true)
        }
    })
}
