//! Saving the user's files without losing what another program has written to them meanwhile.

use iacup_shims::base::{Error, ErrorKind, Result, counted, shown};
use iacup_shims::project::ProjectReader;

use super::Services;
use crate::plan::lock_file_for;
use crate::store::{FileLock, Interrupted, Journal};
use crate::sys::concurrent;
use crate::sys::files::{self, Edit, StagedEdit};

/// The right to edit the pins and locks of the repository here. Commands that do so take turns.
pub struct Editing {
    /// `None` with a home that cannot be written.
    held: Option<(FileLock, Journal)>,
}

impl Editing {
    /// Waits for it, and then finishes what a killed command had begun to save.
    pub fn begin(services: &Services) -> Result<Self> {
        let Services {
            settings,
            store,
            terminal,
            ..
        } = services;
        let found = ProjectReader::new(settings, settings.host).lock_path(&settings.cwd);
        let Some(lock) = store.lock_for_editing(&lock_file_for(settings, found)) else {
            return Ok(Self { held: None });
        };
        let journal = Journal::of(store, &lock);
        match journal.examine()? {
            Interrupted::Whole => {}
            Interrupted::Unfinished(edits) => {
                all(services, &edits, || Ok(()))?;
                terminal.warn(format!(
                    "an earlier command was killed; saved its last {}",
                    counted(edits.len(), "file")
                ));
            }
            Interrupted::Overtaken(path) => {
                let cause = format!(
                    "an earlier command was killed half done, and {} has changed since",
                    shown(&path)
                );
                let help =
                    "its work is left as it is; see `git status`, and run that command again";
                terminal.warn_with_help(&Error::new(cause).help(help));
            }
        }
        journal.remove().map(|()| Self {
            held: Some((lock, journal)),
        })
    }

    /// Like `all`. If iacup is killed meanwhile, the next `begin` saves the rest.
    pub fn save(
        &self,
        services: &Services,
        edits: &[Edit],
        check_inputs: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let edits = Vec::from_iter(edits.iter().filter(|edit| !edit.changes_nothing()).cloned());
        let Some((_, journal)) = self.held.as_ref().filter(|_| edits.len() > 1) else {
            return all(services, &edits, check_inputs);
        };
        journal.write(&edits)?;
        let outcome = all(services, &edits, check_inputs);
        outcome.and(journal.remove())
    }
}

/// Repeats `work`, which reads files and saves them, for as long as one of them changes in between. What it has
/// downloaded is kept, so a repeat is quick.
pub fn repeat_if_changed<T>(services: &Services, mut work: impl FnMut() -> Result<T>) -> Result<T> {
    const MOST_REPEATS: usize = 5;
    for _ in 0..MOST_REPEATS {
        match work() {
            Err(error) if error.kind() == ErrorKind::FileChanged => {
                services
                    .terminal
                    .step(format!("{}; starting again", error.message()));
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
pub fn commit(
    services: &Services,
    staged: Vec<StagedEdit>,
    check_inputs: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let _lock = services.store.lock_for_saving();
    check_inputs().and_then(|()| files::commit_together(staged))
}

/// `stage` and `commit`, for edits of which none may be left out.
pub fn all(
    services: &Services,
    edits: &[Edit],
    check_inputs: impl FnOnce() -> Result<()>,
) -> Result<()> {
    commit(
        services,
        stage(edits).into_iter().collect::<Result<_>>()?,
        check_inputs,
    )
}

/// For `check_inputs` to fail with.
pub fn changed(what: &str) -> Error {
    Error::of_kind(
        ErrorKind::FileChanged,
        format!("another program changed {what} while iacup was working"),
    )
    .help("that change was kept; run the command again")
}
