//! Changing several of the user's files together, and only if nobody else has changed them since
//! they were read.

use std::collections::BTreeSet;
use std::path::PathBuf;

use iacup_shims::base::{Error, Files, Limit, Original, Result, shown};

use super::replace::Written;
use super::{Replacement, remove, replace, sync_folder};
use crate::sys::{Delay, concurrent};

/// A change to one file, which is not saved yet.
#[derive(Clone)]
pub struct Edit {
    pub path: PathBuf,
    pub original: Original,
    /// The file's new contents, or `None` to remove it.
    pub contents: Option<Vec<u8>>,
}

/// An edit whose new contents are on disk beside the file.
pub struct StagedEdit {
    pub edit: Edit,
    written: Option<Written>,
}

impl Edit {
    pub fn changes_nothing(&self) -> bool {
        self.original.bytes() == self.contents.as_deref()
    }

    /// Writes the new contents beside the file, so that only a rename is left to do.
    pub fn stage(&self) -> Result<StagedEdit> {
        let written = match &self.contents {
            Some(contents) => Some(Replacement::begin(&self.path)?.write(contents)?.close()?),
            None => None,
        };
        Ok(StagedEdit {
            edit: self.clone(),
            written,
        })
    }

    fn check_unchanged(&self) -> Result<()> {
        self.original.check_unchanged(&self.path)
    }

    /// Restores the original. A file that has changed again is someone else's work, and stays.
    fn take_back(&self) -> Result<()> {
        let current = Original::read(&self.path, Limit::SOURCE)?;
        if current.bytes() != self.contents.as_deref() {
            return Ok(());
        }
        match self.original.bytes() {
            Some(bytes) => replace(&self.path, bytes),
            None => remove(&self.path),
        }
    }
}

/// Returns the repository's files as `edits` would leave them.
pub fn with_edits(edits: &[Edit]) -> Files {
    let contents = edits
        .iter()
        .map(|edit| (edit.path.clone(), edit.contents.clone()));
    Files::with_contents(contents)
}

/// Puts all of `edits` in place, or none. An interrupt waits until that is done.
pub fn commit_together(edits: Vec<StagedEdit>) -> Result<()> {
    let delay = Delay::begin();
    for staged in &edits {
        staged.edit.check_unchanged()?;
    }

    let mut committed = Vec::new();
    let mut folders = BTreeSet::new();
    for StagedEdit { edit, written } in edits {
        if let Err(error) = commit(&edit, written, &mut folders) {
            return Err(take_back_all(&committed, error));
        }
        committed.push(edit);
    }
    drop(delay);

    let folders: Vec<PathBuf> = folders.into_iter().collect();
    concurrent::map(&folders, |folder| sync_folder(folder));
    Ok(())
}

/// Puts one edit in place. If it renames a file, it adds that file's folder to `to_sync`.
fn commit(edit: &Edit, written: Option<Written>, to_sync: &mut BTreeSet<PathBuf>) -> Result<()> {
    // The file is checked again, since in a large repository the other files take a while.
    edit.check_unchanged()?;
    let Some(written) = written else {
        return remove(&edit.path);
    };
    to_sync.insert(written.rename()?);
    Ok(())
}

/// Takes back the `committed` edits after `error`, and notes in it each one that had to stay.
fn take_back_all(committed: &[Edit], mut error: Error) -> Error {
    for edit in committed {
        if let Err(cause) = edit.take_back() {
            let path = shown(&edit.path);
            error = error.note(format!(
                "{path} keeps its new contents: {}",
                cause.message()
            ));
        }
    }
    error
}
