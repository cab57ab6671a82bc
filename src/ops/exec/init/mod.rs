//! `init`, with providers from the store. The outcome must be the one that the engine alone would give.
//!
//! Where iacup is sure what the engine will install, it does that first, and the engine finds nothing left to do. The
//! rest the engine asks for, and iacup answers on demand. If the engine fails, iacup takes back what it changed.

mod flags;
mod legacy;
mod linking;
mod modules;
mod sources;
mod supply;
mod undo;

use std::convert::Infallible;

pub use flags::Flags;
use iacup_shims::base::{Limit, Original, Result};
use iacup_shims::launch::Launch;
use iacup_shims::project::TERRAFORM_LOCK;
use supply::Supply;
pub use undo::{Keep, Undo};

use super::call::EngineCall;
use super::fetched::FetchCheck;
use super::on_demand::{OnDemand, Requests, private_folder};
use crate::ops::Services;
use crate::store::{Usage, remember_project};
use crate::sys::{Delay, child};

/// Returns only if the engine could not be started.
pub fn run(call: &EngineCall<'_>, uses_store: bool, mut launch: Launch) -> Result<Infallible> {
    let Services {
        settings,
        sources,
        store,
        terminal,
        ..
    } = call.services;
    let mut flags = call.flags();
    if flags.help {
        return Err(child::become_tool(&launch));
    }
    // The engine would read all of a huge lock file, and wait forever on a named pipe.
    Original::read(&call.root.path.join(TERRAFORM_LOCK), Limit::LOCK)?;
    let (fetched, undo) = (FetchCheck::begin(call)?, Undo::begin());
    let check_fetched = || fetched.as_ref().map_or(Ok(()), FetchCheck::finish);
    super::modules::engine::serve(call, &mut flags, &mut launch, &undo)?;
    let config = match sources.cli_config(&call.engine.tool) {
        _ if !uses_store || flags.brings_own_providers || call.engine.version.is_none() => {
            return run_without_store(call, &launch, &undo, &check_fetched);
        }
        // The engine reports the mistake itself.
        Err(_) if !call.registry_forbidden => {
            return run_without_store(call, &launch, &undo, &check_fetched);
        }
        config => config?,
    };
    remember_project(store, &call.root.path, Usage::Linked(&call.root.data_dir));
    let required = modules::required_providers(call, &flags, &mut launch, &undo)?;
    if !call.engine.has_lock_file() {
        legacy::prepare(call, &config, &required, &mut launch)?;
        undo.finish(Keep::All)?;
        return FetchCheck::run(fetched.as_ref(), &launch);
    }

    let mut supply = supply::plan(call, &flags, &config, &required)?;
    let folder = private_folder(settings, &call.root.path)?;
    let mut changes = sources::config_changes(call, &required, &mut supply, &flags, folder.path());
    let (saving, delay) = (store.lock_for_saving(), Delay::begin());
    let lock_file = call.root.path.join(TERRAFORM_LOCK);
    // The providers were chosen for the file as it was read. One that cannot be read is the engine's to report.
    if let Ok(read) = call.root.terraform_lock() {
        let original = read.map(|lock| lock.original.clone()).unwrap_or_default();
        original.check_unchanged(&lock_file)?;
        if supply.lock.as_ref().is_some_and(|lock| {
            undo.write_lock(&lock_file, &original, lock.render())
                .is_err()
        }) {
            // The engine cannot write it either, and says so.
            supply
                .packages
                .iter_mut()
                .for_each(|package| package.is_linked = false);
        }
    }
    drop(saving);
    // The engine would put a link to a supplied package in its cache, and one day unzip through that.
    changes.without_plugin_cache =
        !linking::link_supplied(call, &supply, &undo)? || !changes.last_resort.is_empty();
    let finish = |succeeded: bool, requests: &Requests| {
        supply
            .warnings
            .iter()
            .for_each(|warning| terminal.warn_even_if_silent(warning));
        let errors = Vec::from_iter(supply.left.iter().filter_map(|(_, error)| error.as_ref()));
        if !succeeded && call.registry_forbidden && requests.errors.is_empty() {
            errors.iter().for_each(|error| terminal.error_once(error));
        }
        let has_reached_providers = requests.count > 0 || !errors.is_empty();
        let keep = if succeeded {
            Keep::All
        } else if has_reached_providers {
            Keep::Downloads
        } else {
            Keep::Nothing
        };
        let linked = linking::link_installed(call, &supply, requests, succeeded);
        undo.finish(keep)
            .and(linked)
            .unwrap_or_else(|error| terminal.warn_with_help(&error));
        check_fetched()
    };
    OnDemand {
        call,
        folder,
        changes,
        installs: true,
    }
    .run(launch, &delay, finish)
}

/// The engine would unzip through the links of an earlier `init`, into the store.
fn run_without_store(
    call: &EngineCall<'_>,
    launch: &Launch,
    undo: &Undo,
    check_fetched: &dyn Fn() -> Result<()>,
) -> Result<Infallible> {
    let (links, delay) = (call.links(), Delay::begin());
    for link in links.ours() {
        undo.will_remove_link(&link)?;
        links.remove(&link)?;
    }
    let ended = child::run(
        &mut launch.command(),
        call.services.settings.executable.as_deref(),
        &delay,
    );
    let status = ended.map_err(|cause| launch.cannot_start(&cause))?.status;
    let finished = if status.success() {
        undo.finish(Keep::All).and_then(|()| links.clear())
    } else {
        undo.finish(Keep::Nothing)
    };
    finished.unwrap_or_else(|error| call.services.terminal.warn_with_help(&error));
    check_fetched()?;
    child::exit_as(status)
}
