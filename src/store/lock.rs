//! Advisory locks that the system releases when their holder dies.
//!
//! A lock file is never removed: a waiter would lock the old file while a newcomer locked a new one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::model::Package;

use super::records::LOCK_DIGITS;
use super::{Records, Store};
use crate::sys::files;
use crate::trust::hashing;

const ANNOUNCE_AFTER: Duration = Duration::from_millis(300);
/// Longer than any download, which gives up by itself when it stalls. Only a stopped process holds a lock this long.
const GIVE_UP_AFTER: Duration = Duration::from_secs(3600);

pub struct FileLock {
    /// `None` where the file system has no locks.
    file: Option<Arc<File>>,
    /// Staging folders begin with this, so a sweep can tell from the lock whether their process is running.
    pub(super) name: String,
}

/// The locks that this process has taken, by name. A wait for one of its own threads is not announced.
#[derive(Default)]
pub(super) struct Taken(Mutex<BTreeMap<String, Weak<File>>>);

impl Taken {
    fn add(&self, name: &str, file: File) -> Arc<File> {
        let file = Arc::new(file);
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned(), Arc::downgrade(&file));
        file
    }

    fn is_held(&self, name: &str) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get(name).is_some_and(|file| file.strong_count() > 0)
    }
}

pub(super) enum Attempt {
    Held(File),
    Busy,
    Unsupported(io::Error),
}

impl FileLock {
    pub(super) fn is_exclusive(&self) -> bool {
        self.file.is_some()
    }
}

pub(super) fn attempt(path: &Path) -> io::Result<Attempt> {
    // NFS locks only what is open for writing, but elsewhere another user's file can be locked read-only.
    let file = match File::options().read(true).write(true).create(true).truncate(false).open(path) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => File::open(path).map_err(|_| error)?,
        file => file?,
    };
    Ok(match fs2::FileExt::try_lock_exclusive(&file) {
        Ok(()) => Attempt::Held(file),
        Err(error) if error.raw_os_error() == fs2::lock_contended_error().raw_os_error() => Attempt::Busy,
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Attempt::Busy,
        Err(error) => Attempt::Unsupported(error),
    })
}

impl Store {
    pub fn lock_package(&self, package: &Package) -> Result<FileLock> {
        self.lock(&package.to_string())
    }

    /// Serialises edits of a user's file. With a home that cannot be written, the edit goes ahead unguarded.
    pub fn lock_for_editing(&self, path: &Path) -> Option<FileLock> {
        self.lock(&path.display().to_string()).ok()
    }

    /// Waits for the exclusive right to work on `subject`. The lock file is named after that text, and other releases
    /// of iacup may share the home, so a subject must never be reworded.
    pub fn lock(&self, subject: &str) -> Result<FileLock> {
        let name = hashing::of_bytes(subject).to_string()[..LOCK_DIGITS].to_owned();
        let path = self.folder(Records::Locks.folder())?.join(&name);
        let (began, mut is_explained) = (Instant::now(), false);
        loop {
            match attempt(&path).cannot("open", &path)? {
                Attempt::Held(mut file) => {
                    // This only tells waiting processes who holds the lock, so a failure to write it does not matter.
                    let _ = files::set_mode(&path, self.folder_mode() & 0o666);
                    let _ = file.set_len(0).and_then(|()| write!(file, "process {}\n{subject}\n", std::process::id()));
                    return Ok(FileLock { file: Some(self.taken.add(&name, file)), name });
                }
                Attempt::Unsupported(cause) => {
                    self.terminal
                        .warn(format!("cannot lock {} ({cause}); parallel runs may repeat a download", path.display()));
                    return Ok(FileLock { file: None, name });
                }
                Attempt::Busy => {}
            }
            let holder = || {
                let note = fs::read_to_string(&path).ok();
                note.and_then(|note| Some(note.lines().next()?.to_owned()))
                    .unwrap_or_else(|| "another process".to_owned())
            };
            let waited = began.elapsed();
            if waited > GIVE_UP_AFTER {
                return Err(Error::new(format!("{} has been working on {subject} for over an hour", holder()))
                    .help("resume or end that process, and try again"));
            }
            is_explained |= self.taken.is_held(&name);
            if waited > ANNOUNCE_AFTER && !std::mem::replace(&mut is_explained, true) {
                self.terminal.step(format!("waiting for {}, which is working on {subject}", holder()));
            }
            std::thread::sleep((waited / 4).clamp(Duration::from_millis(2), Duration::from_millis(50)));
        }
    }
}
