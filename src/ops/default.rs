//! `iacup default`.

use std::collections::BTreeMap;

use iacup_shims::base::Result;
use iacup_shims::model::{Request, Spec, Tool};
use iacup_shims::project::ProjectReader;
use iacup_shims::settings::CONFIG;
use serde::Serialize;

use super::{BuildEdit, Draft, Services, pin, save};
use crate::store::ensure_shim;

#[derive(Serialize)]
pub struct Report {
    /// Each tool's default. A tool whose default was just removed has `None`.
    pub defaults: BTreeMap<Tool, Option<Request>>,
}

/// A change to `[defaults]` in `config.toml`.
struct NewDefault {
    tool: Tool,
    /// With no request, the tool's default is removed.
    request: Option<Request>,
}

pub fn show(services: &Services) -> Result<Report> {
    let mut defaults = BTreeMap::new();
    for (tool, entry) in &services.settings.config.defaults {
        if let Some(request) = entry.clone()?.request {
            defaults.insert(tool.clone(), Some(request));
        }
    }
    Ok(Report { defaults })
}

/// Sets the defaults that `specs` name, or with `unset` removes them.
pub fn change(
    services: &Services,
    specs: &[Spec],
    unset: bool,
    build: BuildEdit,
) -> Result<Report> {
    let settings = &services.settings;
    let reader = ProjectReader::new(settings, settings.host);
    let mut changes = Vec::new();
    for spec in specs {
        let tool = spec.tool()?.clone();
        let request = if unset {
            None
        } else {
            Some(pin::request_of(services, &reader, spec)?)
        };
        changes.push(NewDefault { tool, request });
    }

    write(services, &changes, build)?;

    let terminal = &services.terminal;
    let mut defaults = BTreeMap::new();
    for NewDefault { tool, request } in changes {
        if let Some(request) = &request {
            terminal.step(format!("the default {tool} is now {request}"));
            ensure_shim(&services.store, &tool)?;
            note_pin_that_wins(services, &reader, &tool);
        } else {
            terminal.step(format!("{tool} has no default now"));
        }
        defaults.insert(tool, request);
    }
    Ok(Report { defaults })
}

fn write(services: &Services, changes: &[NewDefault], build: BuildEdit) -> Result<()> {
    services.store.prepare()?;
    let path = services.settings.home.root().join(CONFIG);
    let _lock = services.store.lock_for_editing(&path);

    save::repeat_if_changed(services, || {
        let mut draft = Draft::open(&path)?;
        for NewDefault { tool, request } in changes {
            if let Some(request) = request {
                draft.set_entry("defaults", tool, Some(&request.to_string()), build)?;
            } else {
                draft.remove_entry("defaults", tool)?;
            }
        }
        save::all(services, &[draft.edit()?], || Ok(()))
    })
}

/// A pin comes before a default, so the new default may make no difference in this directory.
fn note_pin_that_wins(services: &Services, reader: &ProjectReader<'_>, tool: &Tool) {
    if let Ok(Some((pin, _))) = reader.nearest_pin(&services.settings.cwd, tool) {
        let note = format!("here {} applies instead, {}", pin.request, pin.origin);
        services.terminal.step(note);
    }
}
