//! A root's remote modules in `iacup status`.

use std::collections::BTreeSet;

use iacup_shims::model::{Commit, MODULE_PREFIX, ModuleHash, ModuleRequest};
use iacup_shims::settings::Settings;
use serde::Serialize;

use super::State;
use crate::ops::{FileLine, ReportPath};
use crate::plan::{Root, UsedModule};
use crate::store::StoredModule;

#[derive(Serialize)]
pub struct ModuleRow {
    pub name: String,
    request: ModuleRequest,
    /// The line through which it is reached.
    #[serde(flatten)]
    place: FileLine,
    pub version: Option<String>,
    commit: Option<Commit>,
    hash: Option<ModuleHash>,
    pub state: State,
    path: Option<ReportPath>,
    pub locked: bool,
    /// `request` and `place` in words.
    #[serde(skip)]
    pub reason: String,
}

/// Code that cannot be read is a gap.
pub fn rows(settings: &Settings, root: &Root) -> Vec<ModuleRow> {
    let (mut seen, all) = (
        BTreeSet::new(),
        root.modules(&settings.env)
            .ok()
            .flatten()
            .into_iter()
            .flat_map(|it| &it.modules),
    );
    let row = |UsedModule { used, locked }: &UsedModule| {
        let entry = locked.as_ref().map(|(entry, _)| entry);
        let release = entry.map(|entry| entry.release(&used.key));
        let stored = release
            .as_ref()
            .and_then(|release| StoredModule::find(&settings.home, release));
        ModuleRow {
            name: format!("{MODULE_PREFIX}{}", used.key.address),
            request: used.key.request.clone(),
            place: FileLine::from(&used.location),
            version: release.map(|release| release.version),
            commit: entry.and_then(|entry| entry.commit.clone()),
            hash: entry.map(|entry| entry.hash),
            state: if stored.is_some() {
                State::Installed
            } else {
                State::Missing
            },
            path: stored.map(|stored| ReportPath(stored.files())),
            locked: entry.is_some(),
            reason: format!(
                "{}, {} {}",
                used.key.request,
                if used.is_direct { "at" } else { "through" },
                used.location
            ),
        }
    };
    all.filter(|module| seen.insert(&module.used.key))
        .map(row)
        .collect()
}
