//! Replacing a file so that readers, and a crash, see the old contents or the new and never a part.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use iacup_shims::base::{Error, IoContext, Result, shown};
use tempfile::{NamedTempFile, TempPath};

use crate::sys::{Delay, OnInterrupt};

const TEMPORARY: &str = ".iacup-tmp-";
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A file being written beside its destination. Dropped or interrupted before `commit`, it leaves no trace.
pub struct Replacement {
    temporary: NamedTempFile,
    destination: PathBuf,
    on_interrupt: OnInterrupt,
}

/// A replacement that is on disk and closed, so that only the rename is left.
pub(super) struct Written {
    temporary: TempPath,
    destination: PathBuf,
    _on_interrupt: OnInterrupt,
}

impl Replacement {
    /// A symbolic link is followed, so that it stays one. The file keeps its owner and permissions.
    pub fn begin(path: &Path) -> Result<Self> {
        refuse_special(path)?;
        let destination = if path.is_symlink() {
            path.canonicalize().cannot("follow the link", path)?
        } else {
            path.to_owned()
        };
        Self::at(destination, path)
    }

    /// Like `begin`, but a symbolic link is itself replaced, and the file that it leads to stays as it is.
    pub fn begin_over_link(path: &Path) -> Result<Self> {
        refuse_special(path)?;
        Self::at(path.to_owned(), path)
    }

    fn at(destination: PathBuf, path: &Path) -> Result<Self> {
        let folder = folder_of(&destination);
        for leftover in
            leftovers(folder).filter(|leftover| super::is_older_than(leftover, ABANDONED_AFTER))
        {
            let _ = fs::remove_file(leftover);
        }
        let old = fs::symlink_metadata(&destination)
            .ok()
            .filter(fs::Metadata::is_file);
        let _delay = Delay::begin();
        let temporary = tempfile::Builder::new()
            .prefix(TEMPORARY)
            .make_in(folder, |path| create(path, old.is_some()))
            .cannot("write", path)?;
        if let Some(old) = old {
            #[cfg(unix)]
            {
                use std::os::unix::fs::MetadataExt;
                // Only root may give a file away, and only root needs to.
                let _ = std::os::unix::fs::fchown(
                    temporary.as_file(),
                    Some(old.uid()),
                    Some(old.gid()),
                );
            }
            temporary
                .as_file()
                .set_permissions(old.permissions())
                .cannot("write", path)?;
        }
        Ok(Self {
            on_interrupt: super::remove_on_interrupt(temporary.path()),
            temporary,
            destination,
        })
    }

    pub fn file(&mut self) -> &mut File {
        self.temporary.as_file_mut()
    }

    pub fn set_mode(&self, mode: u32) -> Result<()> {
        super::set_mode(self.temporary.path(), mode).cannot("write", &self.destination)
    }

    pub fn write(mut self, contents: &[u8]) -> Result<Self> {
        self.file()
            .write_all(contents)
            .cannot("write", &self.destination)?;
        Ok(self)
    }

    pub fn commit(self) -> Result<()> {
        self.close()?
            .rename()
            .map(|folder| super::sync_folder(&folder))
    }

    pub(super) fn close(self) -> Result<Written> {
        let Self {
            temporary,
            destination,
            on_interrupt,
        } = self;
        temporary
            .as_file()
            .sync_all()
            .cannot("write", &destination)?;
        Ok(Written {
            temporary: temporary.into_temp_path(),
            destination,
            _on_interrupt: on_interrupt,
        })
    }
}

impl Written {
    /// Returns the folder, which has yet to be synced.
    pub(super) fn rename(mut self) -> Result<PathBuf> {
        // Not `persist`, which on Windows fails while someone is reading the destination.
        super::rename(&self.temporary, &self.destination)?;
        self.temporary.disable_cleanup(true);
        Ok(folder_of(&self.destination).to_owned())
    }
}

pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    Replacement::begin(path)?.write(contents)?.commit()
}

/// A file that replaces another starts private, in case that one holds a password.
fn create(path: &Path, private: bool) -> std::io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if private { 0o600 } else { 0o666 });
    #[cfg(not(unix))]
    let _ = private;
    options.write(true).create_new(true).open(path)
}

fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// The replacements in `folder` that were never committed: their writers are still at work, or were killed.
pub fn leftovers(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let ours = entries.filter(|entry| {
        entry
            .file_name()
            .as_encoded_bytes()
            .starts_with(TEMPORARY.as_bytes())
    });
    ours.map(|entry| entry.path())
}

/// A rename would put a plain file in place of a pipe or, as root, of a device such as /dev/null.
pub fn refuse_special(path: &Path) -> Result<()> {
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => {
            Err(Error::new(format!("{} is not a plain file", shown(path)))
                .help("name a file, or move that away"))
        }
        _ => Ok(()),
    }
}
