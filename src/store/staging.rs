//! Private folders on the store's own file system, from which one rename publishes.

use std::path::{Path, PathBuf};
use std::time::Duration;

use iacup_shims::base::{IoContext, Result};

use super::lock::{self, Attempt};
use super::records::UNGUARDED;
use super::{FileLock, Records, Store};
use crate::sys::{Delay, OnInterrupt, files};

/// On a file system without locks, a folder this old is taken to be left by a dead process.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// Removed when dropped, and on an interrupt. It exists only while its lock is held, so whoever gets the lock may clear older ones.
pub struct Staging<'a> {
    path: PathBuf,
    _on_interrupt: OnInterrupt,
    _lock: &'a FileLock,
}

impl Staging<'_> {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        // What cannot be removed now is left to a later sweep, and must not hide the real outcome.
        let _ = files::remove(&self.path);
    }
}

impl Store {
    pub fn stage<'a>(&self, lock: &'a FileLock) -> Result<Staging<'a>> {
        let folder = self.folder(Records::Staging.folder())?;
        let owner = if lock.is_exclusive() {
            &lock.name
        } else {
            UNGUARDED
        };
        // The holder that this process waited for may have been killed since the first sweep.
        for (path, _) in leftovers(self).filter(|(_, name)| *name == lock.name) {
            let _ = files::remove(&path);
        }
        let _delay = Delay::begin();
        let path = tempfile::Builder::new()
            .prefix(&format!("{owner}."))
            .tempdir_in(&folder)
            .cannot("create a folder in", &folder)?
            .keep();
        let _ = files::set_mode(&path, self.folder_mode());
        Ok(Staging {
            _on_interrupt: files::remove_on_interrupt(&path),
            path,
            _lock: lock,
        })
    }
}

/// Each staging folder, and the name of the lock that it was made under.
fn leftovers(store: &Store) -> impl Iterator<Item = (PathBuf, String)> {
    let folders = Records::Staging.list(store.home.root());
    folders.filter_map(|(path, name)| Some((path, name.split_once('.')?.0.to_owned())))
}

pub(super) fn sweep(store: &Store) {
    let locks = store.home.root().join(Records::Locks.folder());
    for (path, name) in leftovers(store) {
        let attempt = (name != UNGUARDED).then(|| lock::attempt(&locks.join(name)));
        let abandoned = match &attempt {
            Some(Ok(Attempt::Held(_))) => true,
            Some(Ok(Attempt::Busy)) => false,
            _ => files::is_older_than(&path, ABANDONED_AFTER),
        };
        if abandoned {
            let _ = files::remove(&path);
        }
    }
}
