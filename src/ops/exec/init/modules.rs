//! Fetches a root's remote modules ahead of `init`, since they have a say in which providers it
//! needs.

use std::process::Stdio;

use iacup_shims::base::Result;
use iacup_shims::launch::Launch;
use iacup_shims::project::{ModuleGap, RequiredProviders};

use crate::ops::exec::call::EngineCall;
use crate::ops::exec::flags::Flags;
use crate::ops::exec::private_folder;
use crate::ops::exec::undo::{Keep, Undo};

/// The providers of the configuration that `init` is about to have.
///
/// If versions must be chosen and only remote modules are unknown, the engine's own `get` fetches
/// them first. Without that, the engine would unzip its own copy of each provider before iacup
/// could link it.
pub fn required_providers(
    call: &EngineCall<'_>,
    flags: &Flags,
    launch: &mut Launch,
    undo: &Undo,
) -> Result<RequiredProviders> {
    let mut required = call.read_configuration();
    let has_remote_modules = !required.remote_calls.is_empty();
    let is_unpredictable = flags.copied_module.is_some()
        || flags.test_folder.is_some()
        || (flags.sets_variables && has_remote_modules);
    let upgrades = flags.upgrade && flags.gets_modules && has_remote_modules;
    let only_lacks_modules = required
        .gaps
        .iter()
        .all(|gap| matches!(gap, ModuleGap::NotFetched(_)));
    if is_unpredictable || upgrades {
        required.gaps.push(ModuleGap::AboutToChange);
    }

    let must_choose = must_choose_versions(call, flags, &required);
    let is_worth_it =
        !required.is_complete() && only_lacks_modules && must_choose && !flags.readonly;
    if !is_worth_it || is_unpredictable || !flags.gets_modules {
        return Ok(required);
    }

    // What `get` changes in a folder that is already there could not be taken back.
    let folder = call.root.data_dir.join("modules");
    let can_undo = call.links().is_inside(&folder) && !folder.exists();
    if can_undo {
        undo.will_make(&folder);
    } else if call.engine.has_lock_file() {
        if upgrades && let Some(upgraded) = required_after_upgrade(call, launch) {
            return Ok(upgraded);
        }
        return Ok(required);
    }

    let outcome = call.run_get(launch, upgrades, Stdio::null);
    if !outcome.is_ok_and(|status| status.success()) {
        // `init` will fail in the same way, and say why.
        undo.finish(Keep::Nothing)?;
        return Ok(required);
    }
    if upgrades {
        call.add_flags(launch, ["-get=false".into()]);
    }
    Ok(call.read_fetched_configuration())
}

/// The providers that the newest modules need, which the engine fetches into a scratch folder. The
/// root's own stay as they are, with what was written among them, until `init` gets that far.
fn required_after_upgrade(call: &EngineCall<'_>, launch: &Launch) -> Option<RequiredProviders> {
    let root = &call.root;
    let scratch = private_folder::create(&call.services.settings, &root.path).ok()?;
    let mut in_scratch = launch.clone();
    in_scratch.set("TF_DATA_DIR", scratch.path());
    let status = call.run_get(&in_scratch, false, Stdio::null).ok()?;
    if !status.success() {
        return None;
    }

    let engine = &call.engine.tool;
    RequiredProviders::read(&root.files, &root.path, engine, scratch.path(), true).ok()
}

/// Whether iacup has to choose the version of some provider, which takes all the constraints on it.
fn must_choose_versions(
    call: &EngineCall<'_>,
    flags: &Flags,
    required: &RequiredProviders,
) -> bool {
    let lock = call.lock_file();
    if !call.engine.has_lock_file() {
        return call.registry_forbidden || !call.engine.has_flat_plugin_folder();
    }
    let Some(lock) = lock else {
        return true;
    };
    let mut addresses = required.providers.keys();
    flags.upgrade || addresses.any(|address| !lock.entries.contains_key(address))
}
