//! What iacup changes in a root before the engine starts, so that it can be taken back if the engine fails.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use iacup_shims::base::{IoContext, Limit, Original, Result, read_bytes};

use crate::sys::{Delay, OnInterrupt, files};

enum Step {
    /// It is removed if it is still empty.
    MadeFolder(PathBuf),
    /// A link, a file, or a folder of modules.
    Made(PathBuf),
    MovedAside {
        path: PathBuf,
        aside: PathBuf,
    },
    RemovedLink {
        link: PathBuf,
        target: PathBuf,
    },
    WroteLock {
        path: PathBuf,
        written: Vec<u8>,
        before: Option<OldFile>,
    },
}

enum OldFile {
    Link(PathBuf),
    Contents(Original, SystemTime),
}

/// Which changes stay.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Keep {
    Nothing,
    /// The engine failed while it installed providers. By then it would have fetched the modules and other providers too.
    Downloads,
    All,
}

type Steps = Arc<Mutex<Vec<Step>>>;

/// Takes everything back when it is dropped, or on an interrupt, unless `finish` came first.
pub struct Undo {
    steps: Steps,
    _on_interrupt: OnInterrupt,
}

impl Undo {
    pub fn begin() -> Self {
        let steps = Steps::default();
        let shared = steps.clone();
        Self {
            steps,
            _on_interrupt: OnInterrupt::call(move || drop(finish(&shared, Keep::Nothing))),
        }
    }

    fn push(&self, step: Step) {
        self.steps
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(step);
    }

    /// For something that is not there yet, and is about to be made, with the folders above it.
    pub fn will_make(&self, path: &Path) {
        let missing: Vec<&Path> = path
            .ancestors()
            .skip(1)
            .take_while(|folder| !folder.exists())
            .collect();
        missing
            .into_iter()
            .rev()
            .for_each(|folder| self.push(Step::MadeFolder(folder.to_owned())));
        self.push(Step::Made(path.to_owned()));
    }

    pub fn move_aside(&self, path: &Path) -> Result<()> {
        let (_delay, aside) = (Delay::begin(), path.with_extension("iacup-old"));
        files::remove(&aside)?;
        files::rename(path, &aside).map(|()| {
            self.push(Step::MovedAside {
                path: path.to_owned(),
                aside,
            })
        })
    }

    /// For a link that is about to be removed. It comes back unless something else takes its place.
    pub fn will_remove_link(&self, link: &Path) -> Result<()> {
        let target = fs::read_link(link).cannot("read", link)?;
        self.push(Step::RemovedLink {
            link: link.to_owned(),
            target,
        });
        Ok(())
    }

    /// Terraform too replaces a lock file that is a link, so that the other roots that share it keep their versions.
    pub fn write_lock(&self, path: &Path, original: &Original, written: Vec<u8>) -> Result<()> {
        let before = match fs::symlink_metadata(path) {
            Err(_) => None,
            Ok(found) if found.is_symlink() => {
                Some(OldFile::Link(fs::read_link(path).cannot("read", path)?))
            }
            Ok(found) => Some(OldFile::Contents(
                original.clone(),
                found.modified().cannot("read", path)?,
            )),
        };
        let _delay = Delay::begin();
        files::Replacement::begin_over_link(path)?
            .write(&written)?
            .commit()?;
        self.push(Step::WroteLock {
            path: path.to_owned(),
            written,
            before,
        });
        Ok(())
    }

    pub fn finish(&self, keep: Keep) -> Result<()> {
        let _delay = Delay::begin();
        finish(&self.steps, keep)
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        // An error is already on its way to the user, and must not be hidden.
        let _ = self.finish(Keep::Nothing);
    }
}

/// Goes on after an error, and returns the first.
fn finish(steps: &Steps, keep: Keep) -> Result<()> {
    let steps = std::mem::take(&mut *steps.lock().unwrap_or_else(PoisonError::into_inner));
    steps
        .into_iter()
        .rev()
        .map(|step| finish_step(step, keep))
        .fold(Ok(()), Result::and)
}

fn finish_step(step: Step, keep: Keep) -> Result<()> {
    match step {
        Step::MadeFolder(folder) => drop(fs::remove_dir(folder)),
        Step::Made(path) if keep == Keep::Nothing => files::remove(&path)?,
        Step::MovedAside { path, aside } if keep == Keep::Nothing => files::rename(&aside, &path)?,
        Step::MovedAside { aside, .. } => files::remove(&aside)?,
        Step::RemovedLink { link, target }
            if keep < Keep::All && link.symlink_metadata().is_err() =>
        {
            files::link(&target, &link)?
        }
        // A file that differs from ours is the engine's, or the user's.
        Step::WroteLock {
            path,
            written,
            before,
        } if keep < Keep::All && read_bytes(&path, Limit::LOCK).is_ok_and(|now| now == written) => {
            match before {
                None => files::remove(&path)?,
                Some(OldFile::Link(target)) => files::link(&target, &path)?,
                Some(OldFile::Contents(contents, modified)) => {
                    let mut file = files::Replacement::begin(&path)?
                        .write(contents.bytes().unwrap_or_default())?;
                    file.file().set_modified(modified).cannot("write", &path)?;
                    file.commit()?
                }
            }
        }
        _ => {}
    }
    Ok(())
}
