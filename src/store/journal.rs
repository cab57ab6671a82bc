//! A record of the edits that a command is about to save together, so that the next one can finish them after a kill.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use iacup_shims::base::{Error, Limit, Original, Result, read_bytes, shown};
use serde::{Deserialize, Serialize};

use super::records::JOURNAL;
use super::{FileLock, Records, Store};
use crate::sys::files::{self, Edit, Replacement};
use crate::trust::hashing;

const FORMAT: u32 = 1;

/// It belongs to whoever holds the lock that it is named after.
pub struct Journal(PathBuf);

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    files: Vec<File>,
}

/// In both fields, `None` stands for no file.
#[derive(Serialize, Deserialize)]
struct File {
    path: std::ffi::OsString,
    old_hash: Option<String>,
    new_base64: Option<String>,
}

/// What became of the edits that a killed command was saving.
pub enum Interrupted {
    /// It saved all of them or none, or there was no such command.
    Whole,
    /// It saved some, and these are the others.
    Unfinished(Vec<Edit>),
    /// It saved some, and someone has since changed this file.
    Overtaken(PathBuf),
}

fn hash_of(original: &Original) -> Option<String> {
    original
        .bytes()
        .map(|bytes| hashing::of_bytes(bytes).to_string())
}

impl Journal {
    pub fn of(store: &Store, lock: &FileLock) -> Self {
        Self(
            store
                .home
                .root()
                .join(Records::Locks.folder())
                .join(format!("{}.{JOURNAL}", lock.name)),
        )
    }

    pub fn write(&self, edits: &[Edit]) -> Result<()> {
        let file = |Edit {
                        path,
                        original,
                        contents,
                    }: &Edit| File {
            path: path.into(),
            old_hash: hash_of(original),
            new_base64: contents.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes)),
        };
        let record = Record {
            format: FORMAT,
            files: edits.iter().map(file).collect(),
        };
        let replacement = Replacement::begin(&self.0)?;
        // A module's source may hold a token. Some file systems have no permissions to set.
        let _ = replacement.set_mode(0o600);
        replacement
            .write(files::sorted_json(&record)?.as_bytes())?
            .commit()
    }

    pub fn remove(&self) -> Result<()> {
        files::remove(&self.0)
    }

    /// Compares the files with the record, and removes the temporary files that the killed command left beside them.
    pub fn examine(&self) -> Result<Interrupted> {
        let unreadable = || {
            Error::new(format!("cannot read {}, the record of an interrupted command", shown(&self.0)))
                .help("run the iacup that wrote it; or check the repository with `git status`, and remove that file")
        };
        let Some(text) = Original::read(&self.0, Limit::SOURCE)?
            .bytes()
            .map(<[u8]>::to_vec)
        else {
            return Ok(Interrupted::Whole);
        };
        let record = serde_json::from_slice(&text)
            .ok()
            .filter(|record: &Record| record.format == FORMAT);
        let (mut unsaved, mut has_saved, mut changed) = (Vec::new(), false, None);
        for File {
            path,
            old_hash,
            new_base64,
        } in record.ok_or_else(unreadable)?.files
        {
            let contents = new_base64
                .map(|text| BASE64_STANDARD.decode(text))
                .transpose()
                .map_err(|_| unreadable())?;
            let edit = Edit {
                original: Original::read(path.as_ref(), Limit::SOURCE)?,
                path: path.into(),
                contents,
            };
            remove_staged_copies(&edit)?;
            match edit {
                edit if edit.changes_nothing() => has_saved = true,
                edit if hash_of(&edit.original) == old_hash => unsaved.push(edit),
                edit => changed = Some(edit.path),
            }
        }
        Ok(match changed {
            _ if !has_saved || unsaved.is_empty() => Interrupted::Whole,
            Some(path) => Interrupted::Overtaken(path),
            None => Interrupted::Unfinished(unsaved),
        })
    }
}

/// Those with other contents are another command's.
fn remove_staged_copies(Edit { path, contents, .. }: &Edit) -> Result<()> {
    let is_copy = |leftover: &PathBuf| {
        read_bytes(leftover, Limit::SOURCE)
            .is_ok_and(|start| contents.as_ref().is_some_and(|all| all.starts_with(&start)))
    };
    files::leftovers(path.parent().unwrap_or(Path::new(".")))
        .filter(is_copy)
        .try_for_each(|copy| files::remove(&copy))
}
