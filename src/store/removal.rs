//! Taking a package or a module out of the store, even when the disk is full.

use std::path::Path;
use std::{fs, io};

use iacup_shims::base::{Error, ErrorKind, IoContext, Result, is_absent};
use iacup_shims::model::Installed;

use super::{Staging, Store, StoredModule};
use crate::sys::{Delay, files};

/// What to do if another process is working on the package.
#[derive(Clone, Copy)]
pub enum IfBusy {
    Wait,
    Keep,
}

/// Returns whether it was removed.
pub(super) fn remove_package(
    store: &Store,
    installed: &Installed,
    if_busy: IfBusy,
) -> Result<bool> {
    let Installed { package, layer } = installed;
    if layer != store.home.root() {
        return Err(Error::new(format!(
            "{package} is in the read-only home {}",
            layer.display()
        ))
        .help("unset IACUP_WRITABLE_HOME to change that home"));
    }
    let (folder, receipt) = (installed.folder(), installed.receipt_file());
    remove_under_lock(store, &package.to_string(), if_busy, |staging| {
        move_out(&folder, Some(&receipt), staging)?;
        files::remove(&receipt)?;
        for above in [folder.parent(), receipt.parent()].into_iter().flatten() {
            // It stays if it holds another build.
            let _ = fs::remove_dir(above);
        }
        Ok(())
    })
}

/// Returns whether it was removed.
pub(super) fn remove_module(store: &Store, stored: &StoredModule, if_busy: IfBusy) -> Result<bool> {
    if stored.layer() != store.home.root() {
        return Err(Error::new(format!(
            "{} is in a read-only home",
            stored.folder.display()
        ))
        .help("unset IACUP_WRITABLE_HOME to change that home"));
    }
    remove_under_lock(store, &stored.lock_subject()?, if_busy, |staging| {
        move_out(&stored.folder, None, staging)
    })
}

/// A full disk may have no room for a lock file or a staging folder, and removing packages is how it gets some.
fn remove_under_lock(
    store: &Store,
    subject: &str,
    if_busy: IfBusy,
    remove: impl FnOnce(Option<&Staging<'_>>) -> Result<()>,
) -> Result<bool> {
    fn unless_full<T>(outcome: Result<T>) -> Result<Option<T>> {
        outcome.map(Some).or_else(|error| {
            if error.kind() == ErrorKind::DiskFull {
                Ok(None)
            } else {
                Err(error)
            }
        })
    }
    let lock = match if_busy {
        IfBusy::Wait => unless_full(store.lock(subject))?,
        IfBusy::Keep => match unless_full(store.try_lock(subject))? {
            Some(None) => return Ok(false),
            lock => lock.flatten(),
        },
    };
    let staging = lock
        .as_ref()
        .map(|lock| unless_full(store.stage(lock)))
        .transpose()?
        .flatten();
    let _delay = Delay::begin();
    remove(staging.as_ref()).map(|()| true)
}

/// Moves a folder out in one step, so that nobody sees half of it. A tool that is running goes on running.
///
/// A folder from a lower layer of an image cannot be renamed, nor may one on a full disk. It is then removed where it
/// is, after its `receipt`, without which half a package does not count.
pub(super) fn move_out(
    folder: &Path,
    receipt: Option<&Path>,
    staging: Option<&Staging<'_>>,
) -> Result<()> {
    use io::ErrorKind::{CrossesDevices, QuotaExceeded, StorageFull};

    if let Some(mode) = files::mode_of(folder) {
        let _ = files::set_mode(folder, mode | 0o200);
    }
    match staging.map(|staging| files::try_rename(folder, &staging.path().join("removed"))) {
        Some(Err(cause)) if is_absent(&cause) => Ok(()),
        Some(Err(cause))
            if !matches!(cause.kind(), CrossesDevices | StorageFull | QuotaExceeded) =>
        {
            Err(cause).cannot("remove", folder)
        }
        Some(Ok(())) => Ok(()),
        _ => receipt
            .into_iter()
            .chain([folder])
            .try_for_each(files::remove),
    }
}
