//! Changing several of the user's files together, and only if nobody else has changed them since they were read.

use std::collections::BTreeSet;
use std::path::PathBuf;

use iacup_shims::base::{Error, Files, Limit, Original, Result, shown};

use super::replace::Written;
use super::{Replacement, remove, replace, sync_folder};
use crate::sys::{Delay, concurrent};

#[derive(Clone)]
pub struct Edit {
    pub path: PathBuf,
    pub original: Original,
    /// `None` removes the file.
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

    pub fn stage(&self) -> Result<StagedEdit> {
        let written = self
            .contents
            .as_ref()
            .map(|contents| Replacement::begin(&self.path)?.write(contents)?.close());
        Ok(StagedEdit {
            written: written.transpose()?,
            edit: self.clone(),
        })
    }

    /// A file that has changed again is someone else's work, and stays.
    fn take_back(&self) -> Result<()> {
        if Original::read(&self.path, Limit::SOURCE)?.bytes() != self.contents.as_deref() {
            return Ok(());
        }
        self.original
            .bytes()
            .map_or_else(|| remove(&self.path), |bytes| replace(&self.path, bytes))
    }
}

/// The repository's files as `edits` would leave them.
pub fn with_edits(edits: &[Edit]) -> Files {
    let contents = edits
        .iter()
        .map(|edit| (edit.path.clone(), edit.contents.clone()));
    Files::with_contents(contents)
}

/// Puts all of `edits` in place, or none. An interrupt waits until that is done.
pub fn commit_together(edits: Vec<StagedEdit>) -> Result<()> {
    let delay = Delay::begin();
    edits
        .iter()
        .try_for_each(|StagedEdit { edit, .. }| edit.original.check_unchanged(&edit.path))?;
    let (mut done, mut folders) = (Vec::<Edit>::new(), BTreeSet::new());
    for StagedEdit { edit, written } in edits {
        // It is checked again, since in a large repository the other files take a while.
        let outcome = edit
            .original
            .check_unchanged(&edit.path)
            .and_then(|()| match written {
                Some(written) => written.rename().map(|folder| folders.extend([folder])),
                None => remove(&edit.path),
            });
        if let Err(error) = outcome {
            let note = |error: Error, edit: &Edit| match edit.take_back() {
                Ok(()) => error,
                Err(cause) => error.note(format!(
                    "{} keeps its new contents: {}",
                    shown(&edit.path),
                    cause.message()
                )),
            };
            return Err(done.iter().fold(error, note));
        }
        done.push(edit);
    }
    drop(delay);
    concurrent::map(&Vec::from_iter(folders), |folder| sync_folder(folder));
    Ok(())
}
