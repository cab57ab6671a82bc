//! Advisory locks that the system releases when their holder dies.
//!
//! A lock file is never removed: a waiter would lock the old file while a newcomer locked a new one.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use iacup_shims::base::{Error, IoContext, Result, real_path};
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
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(name.to_owned(), Arc::downgrade(&file));
        file
    }

    fn is_held(&self, name: &str) -> bool {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(name)
            .is_some_and(|file| file.strong_count() > 0)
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
    let file = match File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)
    {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            File::open(path).map_err(|_| error)?
        }
        file => file?,
    };
    Ok(try_lock(file))
}

fn try_lock(file: File) -> Attempt {
    match fs2::FileExt::try_lock_exclusive(&file) {
        Ok(()) => Attempt::Held(file),
        Err(error) if error.raw_os_error() == fs2::lock_contended_error().raw_os_error() => {
            Attempt::Busy
        }
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Attempt::Busy,
        Err(error) => Attempt::Unsupported(error),
    }
}

/// The name of a subject's lock file. Other releases of iacup may share the home, so a subject must never be reworded.
pub(super) fn name_of(subject: &str) -> String {
    hashing::of_bytes(subject).to_string()[..LOCK_DIGITS].to_owned()
}

/// One spelling for every way to reach `path`, which need not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let below_real_folder =
        |above: &Path| Some(real_path(above)?.join(path.strip_prefix(above).ok()?));
    real_path(path)
        .or_else(|| path.ancestors().find_map(below_real_folder))
        .unwrap_or(path.to_owned())
}

/// The right to write a mirror.
pub struct MirrorLock {
    _in_home: FileLock,
    _on_folder: Option<File>,
}

impl Store {
    pub fn lock_package(&self, package: &Package) -> Result<FileLock> {
        self.lock(&package.to_string())
    }

    /// Makes commands that edit the same file take turns. With a home that cannot be written, the edit goes ahead.
    pub fn lock_for_editing(&self, path: &Path) -> Option<FileLock> {
        self.lock(&resolved(path).display().to_string()).ok()
    }

    /// For the moment between checking that the user's files are as they were read, and replacing them.
    pub fn lock_for_saving(&self) -> Option<FileLock> {
        self.lock("saving files").ok()
    }

    /// Users with different homes may share a mirror, so the folder of its manifest is locked too, where the system can.
    pub fn lock_mirror(&self, root: &Path, manifest_folder: &Path) -> Result<MirrorLock> {
        let subject = format!("the mirror {}", resolved(root).display());
        let in_home = self.lock(&subject)?;
        let of_folder =
            || Ok(File::open(manifest_folder).map_or_else(Attempt::Unsupported, try_lock));
        let on_folder = match self.wait(&subject, manifest_folder, "", of_folder)? {
            Attempt::Held(file) => Some(file),
            _ => None,
        };
        Ok(MirrorLock {
            _in_home: in_home,
            _on_folder: on_folder,
        })
    }

    /// Waits for the exclusive right to work on `subject`.
    pub fn lock(&self, subject: &str) -> Result<FileLock> {
        let (name, path) = self.lock_file(subject)?;
        let outcome = self.wait(subject, &path, &name, || {
            attempt(&path).cannot("open", &path)
        })?;
        Ok(self.hold(subject, name, &path, outcome))
    }

    /// Like `lock`, but `None` if someone else has it.
    pub fn try_lock(&self, subject: &str) -> Result<Option<FileLock>> {
        let (name, path) = self.lock_file(subject)?;
        Ok(match attempt(&path).cannot("open", &path)? {
            Attempt::Busy => None,
            outcome => Some(self.hold(subject, name, &path, outcome)),
        })
    }

    fn lock_file(&self, subject: &str) -> Result<(String, PathBuf)> {
        let name = name_of(subject);
        let path = self.folder(Records::Locks.folder())?.join(&name);
        Ok((name, path))
    }

    fn hold(&self, subject: &str, name: String, path: &Path, outcome: Attempt) -> FileLock {
        let file = match outcome {
            Attempt::Held(mut file) => {
                // This only tells waiting processes who holds the lock, so a failure to write it does not matter.
                let _ = files::set_mode(path, self.folder_mode() & 0o666);
                let _ = file
                    .set_len(0)
                    .and_then(|()| write!(file, "process {}\n{subject}\n", std::process::id()));
                Some(self.taken.add(&name, file))
            }
            Attempt::Unsupported(cause) => {
                let folder = path.parent().unwrap_or(path).display();
                self.terminal.warn(format!(
                    "cannot lock files in {folder} ({cause}); parallel runs may repeat a download"
                ));
                None
            }
            Attempt::Busy => None,
        };
        FileLock { file, name }
    }

    /// Repeats `attempt` while it gives `Attempt::Busy`.
    fn wait(
        &self,
        subject: &str,
        path: &Path,
        name: &str,
        attempt: impl Fn() -> Result<Attempt>,
    ) -> Result<Attempt> {
        let (began, mut is_explained) = (Instant::now(), false);
        let holder = || {
            let note = fs::read_to_string(path).ok();
            note.and_then(|note| Some(note.lines().next()?.to_owned()))
                .unwrap_or_else(|| "another process".to_owned())
        };
        loop {
            match attempt()? {
                Attempt::Busy => {}
                outcome => return Ok(outcome),
            }
            let waited = began.elapsed();
            if waited > GIVE_UP_AFTER {
                return Err(Error::new(format!(
                    "{} has been working on {subject} for over an hour",
                    holder()
                ))
                .help("resume or end that process, and try again"));
            }
            is_explained |= self.taken.is_held(name);
            if waited > ANNOUNCE_AFTER && !std::mem::replace(&mut is_explained, true) {
                self.terminal.step(format!(
                    "waiting for {}, which is working on {subject}",
                    holder()
                ));
            }
            std::thread::sleep(
                (waited / 4).clamp(Duration::from_millis(2), Duration::from_millis(50)),
            );
        }
    }
}
