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
    /// `None` for one that was just removed.
    pub defaults: BTreeMap<Tool, Option<Request>>,
}

pub fn show(services: &Services) -> Result<Report> {
    let mut defaults = BTreeMap::new();
    for (tool, entry) in &services.settings.config.defaults {
        defaults.extend(
            entry
                .clone()?
                .request
                .map(|request| (tool.clone(), Some(request))),
        );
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
    let Services {
        settings,
        store,
        terminal,
        ..
    } = services;
    let reader = ProjectReader::new(settings, settings.host);
    let mut defaults = Vec::new();
    for spec in specs {
        defaults.push((
            spec.tool()?.clone(),
            (!unset)
                .then(|| pin::request_of(services, &reader, spec))
                .transpose()?,
        ));
    }

    store.prepare()?;
    let path = settings.home.root().join(CONFIG);
    let lock = store.lock_for_editing(&path);
    save::repeat_if_changed(services, || {
        let mut draft = Draft::open(&path)?;
        for (tool, request) in &defaults {
            match request {
                Some(request) => {
                    draft.set_entry("defaults", tool, Some(&request.to_string()), build)?
                }
                None => draft.remove_entry("defaults", tool)?,
            }
        }
        save::all(services, &[draft.edit()?], || Ok(()))
    })?;
    drop(lock);

    for (tool, request) in &defaults {
        let Some(request) = request else {
            terminal.step(format!("{tool} has no default now"));
            continue;
        };
        terminal.step(format!("the default {tool} is now {request}"));
        ensure_shim(store, tool)?;
        if let Ok(Some((pin, _))) = reader.nearest_pin(&settings.cwd, tool) {
            terminal.step(format!(
                "here {} applies instead, {}",
                pin.request, pin.origin
            ));
        }
    }
    Ok(Report {
        defaults: defaults.into_iter().collect(),
    })
}
