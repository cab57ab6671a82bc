//! Fetches a root's remote modules ahead of `init`, since they have a say in which providers it needs.

use std::process::Stdio;

use iacup_shims::base::Result;
use iacup_shims::launch::Launch;
use iacup_shims::project::{ModuleGap, RequiredProviders};

use super::undo::Undo;
use super::{EngineCall, Flags};

/// The providers of the configuration that `init` is about to have. If versions must be chosen and only remote modules
/// are unknown, the engine's own `get` fetches them first. Without that, the engine would unzip its own copy of each
/// provider before iacup could link it.
pub fn required_providers(
    call: &EngineCall<'_>,
    flags: &Flags,
    launch: &mut Launch,
    undo: &Undo,
) -> Result<RequiredProviders> {
    let mut required = call.read_configuration(false);
    let has_remote_modules = !required.remote_calls.is_empty();
    let is_unpredictable = flags.copied_module.is_some()
        || flags.moves_tests
        || (flags.sets_variables && has_remote_modules);
    let upgrades = flags.upgrade && flags.gets_modules && has_remote_modules;
    let only_lacks_modules = required
        .gaps
        .iter()
        .all(|gap| matches!(gap, ModuleGap::NotFetched(_)));
    required
        .gaps
        .extend((is_unpredictable || upgrades).then_some(ModuleGap::AboutToChange));

    let lock = call.lock_file();
    let must_choose = if call.engine.has_lock_file() {
        let is_locked = |address| lock.is_some_and(|lock| lock.entries.contains_key(address));
        flags.upgrade || lock.is_none() || !required.providers.keys().all(is_locked)
    } else {
        call.registry_forbidden || !call.engine.has_flat_plugin_folder()
    };
    let folder = call.root.data_dir.join("modules");
    // What `get` changes in a folder that is already there could not be taken back.
    let can_undo = call.links().is_inside(&folder) && (upgrades || !folder.exists());
    let is_worth_it =
        !required.is_complete() && only_lacks_modules && must_choose && !flags.readonly;
    if !is_worth_it
        || is_unpredictable
        || !flags.gets_modules
        || (!can_undo && call.engine.has_lock_file())
    {
        return Ok(required);
    }
    if can_undo {
        if folder.exists() {
            undo.move_aside(&folder)?;
        }
        undo.will_make(&folder);
    }
    if !call
        .run_get(launch, upgrades, Stdio::null)
        .is_ok_and(|status| status.success())
    {
        // `init` will fail in the same way, and say why.
        return undo.finish(super::undo::Keep::Nothing).map(|()| required);
    }
    if upgrades {
        call.add_flags(launch, ["-get=false".into()]);
    }
    Ok(call.read_configuration(true))
}
