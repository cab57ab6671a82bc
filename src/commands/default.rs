//! `iacup default`.

use std::collections::BTreeMap;

use iacup_shims::home::CONFIG;
use iacup_shims::pins::Search;
use iacup_shims::resolve::Query;
use iacup_shims::text::printable;
use iacup_shims::version::Request;
use iacup_shims::{Error, Result};
use serde_json::{Map, json};

use super::pin::build_edit;
use crate::cli::{SetDefault, Spec};
use crate::manager::Manager;
use crate::project::edit::{BuildEdit, Draft};
use crate::terminal::{print, print_json};

pub fn run(manager: &Manager, arguments: &SetDefault, json: bool) -> Result<()> {
    let context = &manager.context;
    if arguments.specs.is_empty() {
        if arguments.unset || matches!(build_edit(&arguments.build), BuildEdit::Set(_)) {
            return Err(Error::new("no tool is named").help("name one, as in `iacup default terraform`").misuse());
        }
        return show(manager, json);
    }
    let mut defaults = Vec::new();
    for spec in Spec::parse_distinct(&arguments.specs, &context.config)? {
        let (tool, request) = spec.into_tool()?;
        let request = match request {
            _ if arguments.unset => None,
            Some(request) => Some(request),
            None => {
                let demand = manager.demand_of_spec(&Search::new(context), Query::new(&tool, &context.cwd))?;
                Some(Request::Exact(manager.version_of(&demand)?))
            }
        };
        defaults.push((tool, request.map(|request| request.to_string())));
    }

    manager.store.prepare()?;
    let path = context.home.root().join(CONFIG);
    let lock = manager.store.lock_for_editing(&path);
    let mut draft = Draft::open(&path)?;
    for (tool, request) in &defaults {
        match request {
            Some(request) => draft.set_entry("defaults", tool, Some(request), build_edit(&arguments.build))?,
            None => draft.remove_entry("defaults", tool)?,
        }
    }
    draft.save()?;
    drop(lock);

    for (tool, request) in &defaults {
        let Some(request) = request else {
            manager.terminal.step(format!("{tool} has no default now"));
            continue;
        };
        manager.terminal.step(format!("the default {tool} is now {request}"));
        manager.store.ensure_shim(tool)?;
        if let Ok(Some((pin, _))) = Search::new(context).nearest_pin(&context.cwd, tool) {
            manager.terminal.step(format!("here {} applies instead, {}", pin.request, pin.origin));
        }
    }
    let defaults: Map<_, _> = defaults.into_iter().map(|(tool, request)| (tool.to_string(), request.into())).collect();
    if json { print_json(&json!({ "defaults": defaults })) } else { Ok(()) }
}

fn show(manager: &Manager, json: bool) -> Result<()> {
    let mut defaults = BTreeMap::new();
    for (tool, entry) in &manager.context.config.defaults {
        defaults.extend(entry.clone()?.request.map(|request| (tool.name(), request)));
    }
    if json {
        return print_json(&json!({ "defaults": defaults }));
    }
    if defaults.is_empty() {
        manager.terminal.step("there is no default; set one with `iacup default terraform@VERSION`");
    }
    print(
        defaults
            .iter()
            .map(|(tool, request)| format!("{tool}@{}\n", printable(&request.to_string())))
            .collect::<String>(),
    )
}
