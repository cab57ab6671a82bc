//! What iacup changes in a root before the engine starts, so that it can be taken back if the
//! engine fails.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use iacup_shims::base::{IoContext, Limit, Original, Result, read_bytes};

use crate::sys::{Delay, OnInterrupt, files};

/// Which of the changes stay.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Nothing,
    /// The engine failed while it installed providers. By then it would have fetched the modules
    /// and other providers too, so those stay.
    Downloads,
    All,
}

/// A record of changes. It takes them all back when it is dropped, or on an interrupt, unless
/// `finish` came first.
pub struct Undo {
    steps: Steps,
    _on_interrupt: OnInterrupt,
}

impl Undo {
    pub fn begin() -> Self {
        let steps = Steps::default();
        let shared = steps.clone();
        let on_interrupt = OnInterrupt::call(move || {
            // The signal is about to end iacup, so an error has nowhere to go.
            let _ = shared.finish(Keep::Nothing);
        });
        Self {
            steps,
            _on_interrupt: on_interrupt,
        }
    }

    /// Records something that is not there yet and is about to be made, with the folders above it.
    pub fn will_make(&self, path: &Path) {
        let missing_folders: Vec<&Path> = path
            .ancestors()
            .skip(1)
            .take_while(|folder| !folder.exists())
            .collect();
        for folder in missing_folders.into_iter().rev() {
            self.steps.push(Step::MadeFolder(folder.to_owned()));
        }
        self.steps.push(Step::Made(path.to_owned()));
    }

    /// Records a link that is about to be removed. It comes back unless something else takes its
    /// place.
    pub fn will_remove_link(&self, link: &Path) -> Result<()> {
        let target = fs::read_link(link).cannot("read", link)?;
        self.steps.push(Step::RemovedLink {
            link: link.to_owned(),
            target,
        });
        Ok(())
    }

    /// Records a link that is removed only while the engine runs. It comes back even after a
    /// success, unless something else takes its place: the engine alone removes no provider, and
    /// another root that shares the data directory may need this one.
    pub fn will_hide_link(&self, link: &Path) -> Result<()> {
        let target = fs::read_link(link).cannot("read", link)?;
        self.steps.push(Step::HidLink {
            link: link.to_owned(),
            target,
        });
        Ok(())
    }

    /// Writes the root's lock file. One that is a link is replaced, as Terraform would replace it,
    /// so that the other roots that share it keep their versions.
    pub fn write_lock(&self, path: &Path, original: &Original, written: Vec<u8>) -> Result<()> {
        let before = OldFile::at(path, original)?;

        let _delay = Delay::begin();
        files::Replacement::begin_over_link(path)?
            .write(&written)?
            .commit()?;
        self.steps.push(Step::WroteLock {
            path: path.to_owned(),
            written,
            before,
        });
        Ok(())
    }

    /// Takes back the changes so far that are not to be kept, and forgets them all.
    pub fn finish(&self, keep: Keep) -> Result<()> {
        let _delay = Delay::begin();
        self.steps.finish(keep)
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        // An error is already on its way to the user, and must not be hidden.
        let _ = self.finish(Keep::Nothing);
    }
}

/// The changes in the order in which they were made, shared with the thread that handles signals.
#[derive(Clone, Default)]
struct Steps(Arc<Mutex<Vec<Step>>>);

impl Steps {
    fn lock(&self) -> MutexGuard<'_, Vec<Step>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(&self, step: Step) {
        self.lock().push(step);
    }

    /// Finishes the latest step first. It goes on after an error, and returns the first.
    fn finish(&self, keep: Keep) -> Result<()> {
        let steps = std::mem::take(&mut *self.lock());
        let mut outcome = Ok(());
        for step in steps.into_iter().rev() {
            let finished = step.finish(keep);
            if outcome.is_ok() {
                outcome = finished;
            }
        }
        outcome
    }
}

enum Step {
    /// A folder was made to hold something else.
    MadeFolder(PathBuf),
    /// A link, a file, or a folder of modules was made.
    Made(PathBuf),
    RemovedLink {
        link: PathBuf,
        target: PathBuf,
    },
    HidLink {
        link: PathBuf,
        target: PathBuf,
    },
    WroteLock {
        path: PathBuf,
        written: Vec<u8>,
        before: OldFile,
    },
}

impl Step {
    fn finish(self, keep: Keep) -> Result<()> {
        match self {
            Self::MadeFolder(folder) => {
                // This removes the folder only if it is empty.
                let _ = fs::remove_dir(folder);
            }
            Self::Made(path) => {
                if keep == Keep::Nothing {
                    files::remove(&path)?;
                }
            }
            Self::RemovedLink { link, target } => {
                if keep != Keep::All && link.symlink_metadata().is_err() {
                    files::link(&target, &link)?;
                }
            }
            Self::HidLink { link, target } => {
                if link.symlink_metadata().is_err() {
                    files::link(&target, &link)?;
                }
            }
            Self::WroteLock {
                path,
                written,
                before,
            } => {
                // A file that differs from what iacup wrote is the engine's, or the user's.
                if keep != Keep::All && lock_has_bytes(&path, &written) {
                    before.restore(&path)?;
                }
            }
        }
        Ok(())
    }
}

fn lock_has_bytes(path: &Path, expected: &[u8]) -> bool {
    read_bytes(path, Limit::LOCK).is_ok_and(|bytes| bytes == expected)
}

/// What was at the lock file's path before iacup wrote there.
enum OldFile {
    Absent,
    Link(PathBuf),
    File {
        contents: Original,
        modified: SystemTime,
    },
}

impl OldFile {
    fn at(path: &Path, contents: &Original) -> Result<Self> {
        let Ok(metadata) = fs::symlink_metadata(path) else {
            return Ok(Self::Absent);
        };
        if metadata.is_symlink() {
            return Ok(Self::Link(fs::read_link(path).cannot("read", path)?));
        }
        Ok(Self::File {
            contents: contents.clone(),
            modified: metadata.modified().cannot("read", path)?,
        })
    }

    fn restore(self, path: &Path) -> Result<()> {
        match self {
            Self::Absent => files::remove(path),
            Self::Link(target) => files::link(&target, path),
            Self::File { contents, modified } => {
                let bytes = contents.bytes().unwrap_or_default();
                let mut replacement = files::Replacement::begin(path)?.write(bytes)?;
                let file = replacement.file();
                file.set_modified(modified).cannot("write", path)?;
                replacement.commit()
            }
        }
    }
}
