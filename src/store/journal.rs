//! A record of the edits that a command is about to save together, so that it can finish them
//! if it is killed and run again.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use iacup_shims::base::{Error, Limit, Original, Result, read_bytes, shown};
use iacup_shims::launch::Stamp;
use serde::{Deserialize, Serialize};

use super::records::JOURNAL;
use super::{FileLock, Records, Store};
use crate::sys::files::{self, Edit, Replacement};
use crate::trust::hashing;

const FORMAT: u32 = 1;

/// A journal's file, which belongs to whoever holds the lock that it is named after.
pub struct Journal {
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    /// Tells the command from others. A record without it is finished by none.
    #[serde(default)]
    command: String,
    files: Vec<RecordedEdit>,
}

#[derive(Serialize, Deserialize)]
struct RecordedEdit {
    path: OsString,
    /// The hash of the file before the edit, or `None` if the edit creates it.
    old_hash: Option<String>,
    /// Shows whether the file has been written since, even with the same contents, as by a checkout.
    #[serde(default)]
    old_stamp: Option<Stamp>,
    /// The contents of the file after the edit, or `None` if the edit removes it.
    new_base64: Option<String>,
}

/// What became of the edits that a killed command was saving.
pub enum Interrupted {
    /// The command saved all of its edits or none, or there was no such command.
    Whole,
    /// The command saved some edits. These are the others, of which there is at least one.
    Unfinished { command: String, edits: Vec<Edit> },
    /// The command saved some edits but not this file's, and someone has since changed a file.
    Overtaken { unsaved: PathBuf },
}

impl Journal {
    pub fn of(store: &Store, lock: &FileLock) -> Self {
        let locks = store.home.root().join(Records::Locks.folder());
        Self {
            path: locks.join(format!("{}.{JOURNAL}", lock.name)),
        }
    }

    pub fn write(&self, command: String, edits: &[Edit]) -> Result<()> {
        let record = Record {
            format: FORMAT,
            command,
            files: edits.iter().map(RecordedEdit::of).collect(),
        };
        let replacement = Replacement::begin(&self.path)?;
        // A module's source may hold a token. Some file systems have no permissions to set.
        let _ = replacement.set_mode(0o600);
        let text = files::sorted_json(&record)?;
        replacement.write(text.as_bytes())?.commit()
    }

    pub fn remove(&self) -> Result<()> {
        files::remove(&self.path)
    }

    /// Compares the files with the record, and removes the temporary files that the killed command
    /// left beside them.
    pub fn examine(&self) -> Result<Interrupted> {
        let Some(record) = self.read()? else {
            return Ok(Interrupted::Whole);
        };

        let mut has_saved_some = false;
        let mut unsaved = Vec::new();
        let mut is_overtaken = false;
        for recorded in &record.files {
            let edit = self.edit_of(recorded)?;
            remove_staged_copies(&edit)?;
            if edit.changes_nothing() {
                has_saved_some = true;
            } else if hash_of(&edit.original) == recorded.old_hash {
                is_overtaken |= Stamp::of(&edit.path) != recorded.old_stamp;
                unsaved.push(edit);
            } else {
                is_overtaken = true;
            }
        }

        if !has_saved_some || unsaved.is_empty() {
            return Ok(Interrupted::Whole);
        }
        if is_overtaken {
            let unsaved = unsaved.swap_remove(0).path;
            return Ok(Interrupted::Overtaken { unsaved });
        }
        Ok(Interrupted::Unfinished {
            command: record.command,
            edits: unsaved,
        })
    }

    fn read(&self) -> Result<Option<Record>> {
        let file = Original::read(&self.path, Limit::SOURCE)?;
        let Some(bytes) = file.bytes() else {
            return Ok(None);
        };
        match serde_json::from_slice::<Record>(bytes) {
            Ok(record) if record.format == FORMAT => Ok(Some(record)),
            _ => Err(self.unreadable()),
        }
    }

    /// The edit that takes a file from what it holds today to what was recorded for it.
    fn edit_of(&self, recorded: &RecordedEdit) -> Result<Edit> {
        let contents = match &recorded.new_base64 {
            Some(text) => Some(self.decode(text)?),
            None => None,
        };
        let path = PathBuf::from(&recorded.path);
        Ok(Edit {
            original: Original::read(&path, Limit::SOURCE)?,
            path,
            contents,
        })
    }

    fn decode(&self, base64: &str) -> Result<Vec<u8>> {
        BASE64_STANDARD
            .decode(base64)
            .map_err(|_| self.unreadable())
    }

    fn unreadable(&self) -> Error {
        let path = shown(&self.path);
        let problem = format!("cannot read {path}, the record of an interrupted command");
        let help = "run the iacup that wrote it; \
                    or check the repository with `git status`, and remove that file";
        Error::new(problem).help(help)
    }
}

impl RecordedEdit {
    fn of(edit: &Edit) -> Self {
        let contents = edit.contents.as_ref();
        Self {
            path: edit.path.clone().into(),
            old_hash: hash_of(&edit.original),
            old_stamp: Stamp::of(&edit.path),
            new_base64: contents.map(|bytes| BASE64_STANDARD.encode(bytes)),
        }
    }
}

fn hash_of(original: &Original) -> Option<String> {
    Some(hashing::of_bytes(original.bytes()?).to_string())
}

/// Removes the temporary files beside an edited file that hold the start of its new contents. Those
/// with other contents are another command's.
fn remove_staged_copies(edit: &Edit) -> Result<()> {
    let Some(contents) = &edit.contents else {
        return Ok(());
    };
    let folder = edit.path.parent().unwrap_or(Path::new("."));
    for leftover in files::leftovers(folder) {
        if read_bytes(&leftover, Limit::SOURCE).is_ok_and(|start| contents.starts_with(&start)) {
            files::remove(&leftover)?;
        }
    }
    Ok(())
}
