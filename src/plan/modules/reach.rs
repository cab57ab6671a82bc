//! The folders of remote modules that some uses lead to, by what the lock says alone.

use std::collections::BTreeSet;

use iacup_shims::model::ModuleKey;
use iacup_shims::project::{LockedModule, LockedModules, ModuleNeeds};

/// A module, and a `//folder` in it.
pub type ModuleFolder = (ModuleKey, String);

/// The `//folder` in a key of `LockedModule::needs`.
pub fn folder_in(needs_key: &str) -> &str {
    needs_key.split_once(" //").map_or("", |(_, folder)| folder)
}

/// What `folder` needs, for each tool that the lock has seen read it.
pub fn needs_in<'a>(
    entry: &'a LockedModule,
    folder: &'a str,
) -> impl Iterator<Item = &'a ModuleNeeds> {
    let of_folder = entry
        .needs
        .iter()
        .filter(move |(key, _)| folder_in(key) == folder);
    of_folder.map(|(_, needs)| needs)
}

/// The folders in `start`, and all that they call, whichever tool reads them.
pub fn reached_from(
    lock: &LockedModules,
    start: impl IntoIterator<Item = ModuleFolder>,
) -> BTreeSet<ModuleFolder> {
    let mut pending: Vec<ModuleFolder> = start.into_iter().collect();
    let mut reached = BTreeSet::new();
    while let Some(next) = pending.pop() {
        if !reached.insert(next.clone()) {
            continue;
        }
        if let Some(entry) = lock.get(&next.0) {
            for needs in needs_in(entry, &next.1) {
                pending.extend(needs.calls.iter().cloned());
            }
        }
    }
    reached
}
