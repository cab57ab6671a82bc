//! The packages that running commands depend on, which `prune` leaves alone.
//!
//! A command names a package in a list of its own before it looks for it. The list counts for as long as the command
//! holds that list's file lock, so one that is killed reserves nothing, and the next command takes its list over.
//! `prune` holds one more lock from start to end, under which nothing is added to a list.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use iacup_shims::base::{ErrorKind, IoContext, Result};

use super::lock::{Attempt, attempt, name_of};
use super::records::RESERVED;
use super::{FileLock, Records, Store};
use crate::sys::files;

const PRUNING: &str = "pruning the home";

/// This process's list.
#[derive(Default)]
pub(super) struct Reservations(Mutex<(BTreeSet<PathBuf>, Option<List>)>);

struct List {
    /// Apart from its lock file, since Windows lets nobody else read a locked file.
    file: File,
    _lock: FileLock,
}

/// What other commands have reserved. They can reserve no more until this is dropped.
pub struct Reserved {
    folders: BTreeSet<String>,
    _pruning: Option<FileLock>,
}

impl Reserved {
    /// `folder` is relative to the home.
    pub fn contains(&self, folder: &Path) -> bool {
        self.folders.contains(&files::slashed(folder))
    }
}

fn subject_of(list: usize) -> String {
    format!("list {list} of reserved packages")
}

/// Keeps `prune` from `folder`, which is relative to the home, until this process ends.
pub fn reserve(store: &Store, folder: &Path) {
    let (reserved, list) = &mut *store
        .reservations
        .0
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    // What is installed needs no write access, so a home that cannot be written does without.
    if reserved.insert(folder.to_owned())
        && let Err(error) = add_to_list(store, list, folder)
    {
        store.terminal.detail(error.message());
    }
}

fn add_to_list(store: &Store, list: &mut Option<List>, folder: &Path) -> Result<()> {
    let _pruning = store.lock(PRUNING)?;
    let List { file, .. } = match list {
        Some(list) => list,
        None => list.insert(take_free_list(store)?),
    };
    file.write_all(format!("{}\n", files::slashed(folder)).as_bytes())
        .cannot("write in", store.home.root())
}

fn take_free_list(store: &Store) -> Result<List> {
    let mut number = 0;
    loop {
        if let Some(lock) = store.try_lock(&subject_of(number))? {
            // It may be another user's, so it is made anew and not emptied.
            let path = lock_folder(store).join(&lock.name).with_extension(RESERVED);
            let file =
                files::remove(&path).and_then(|()| File::create(&path).cannot("write", &path))?;
            // Some file systems have no permissions to set.
            let _ = files::set_mode(&path, 0o644);
            return Ok(List { file, _lock: lock });
        }
        number += 1;
    }
}

fn lock_folder(store: &Store) -> PathBuf {
    store.home.root().join(Records::Locks.folder())
}

/// Call this before reading the projects: a command that ends meanwhile has recorded its project by then.
pub fn reserved_by_others(store: &Store, will_remove: bool) -> Result<Reserved> {
    let pruning = match will_remove.then(|| store.lock(PRUNING)).transpose() {
        // If the lock file cannot be made, no command can have reserved anything.
        Err(error) if error.kind() == ErrorKind::DiskFull => None,
        lock => lock?,
    };
    let mut folders = BTreeSet::new();
    let locks = (0..).map(|number| lock_folder(store).join(name_of(&subject_of(number))));
    for lock in locks.take_while(|lock| lock.exists()) {
        let list = lock.with_extension(RESERVED);
        if matches!(attempt(&lock), Ok(Attempt::Busy)) && list.exists() {
            folders.extend(
                fs::read_to_string(&list)
                    .cannot("read", &list)?
                    .lines()
                    .map(str::to_owned),
            );
        }
    }
    Ok(Reserved {
        folders,
        _pruning: pruning,
    })
}
