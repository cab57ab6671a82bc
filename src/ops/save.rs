//! Saving the user's files without losing what another program has written to them meanwhile.

use iacup_shims::base::{Error, ErrorKind, Result};

use super::Services;
use crate::sys::concurrent;
use crate::sys::files::{self, Edit, StagedEdit};

/// Repeats `work`, which reads files and saves them, for as long as one of them changes in between. What it has
/// downloaded is kept, so a repeat is quick.
pub fn repeat_if_changed<T>(services: &Services, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    const MOST_REPEATS: usize = 5;
    for _ in 0..MOST_REPEATS {
        match work() {
            Err(error) if error.kind() == ErrorKind::FileChanged => {
                services.terminal.step(format!("{}; starting again", error.message()));
            }
            outcome => return outcome,
        }
    }
    work()
}

/// Writes the new contents beside each file that changes.
pub fn stage(edits: &[Edit]) -> Vec<Result<StagedEdit>> {
    let changing = Vec::from_iter(edits.iter().filter(|edit| !edit.changes_nothing()));
    concurrent::map(&changing, |edit| edit.stage())
}

/// Puts all of `staged` in place, or none. `check_inputs` fails if what they were worked out from has changed.
pub fn commit(services: &Services, staged: Vec<StagedEdit>, check_inputs: impl FnOnce() -> Result<()>) -> Result<()> {
    let _lock = services.store.lock_for_saving();
    check_inputs().and_then(|()| files::commit_together(staged))
}

/// `stage` and `commit`, for edits of which none may be left out.
pub fn all(services: &Services, edits: &[Edit], check_inputs: impl FnOnce() -> Result<()>) -> Result<()> {
    commit(services, stage(edits).into_iter().collect::<Result<_>>()?, check_inputs)
}

/// For `check_inputs` to fail with.
pub fn changed(what: &str) -> Error {
    Error::of_kind(ErrorKind::FileChanged, format!("another program changed {what} while iacup was working"))
        .help("that change was kept; run the command again")
}
