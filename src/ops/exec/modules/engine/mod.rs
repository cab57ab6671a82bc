//! Serves locked modules to Terraform and OpenTofu.
//!
//! They take a module as it is if their own record says that it is there. So iacup puts a copy of
//! each locked module in the data directory, and writes that record.

mod calls;
mod manifest;
mod write;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ffi::OsStr;
use std::mem;
use std::process::Stdio;

use calls::Calls;
use iacup_shims::base::{Error, Result, shown};
use iacup_shims::launch::{Launch, Syntax};
use iacup_shims::model::{ModuleKey, Tool};
use iacup_shims::project::{IACUP_LOCK, LockedModules, ProjectReader, ServedModules, unit_hash_in};
use write::{EarlierRecords, write_modules};

use super::{leave_to_tool, terragrunt};
use crate::ops::exec::call::EngineCall;
use crate::ops::exec::fetched::FetchCheck;
use crate::ops::exec::flags::Flags;
use crate::ops::exec::undo::{Keep, Undo};
use crate::plan::ModuleReader;
use crate::store::{Usage, remember_project};
use crate::sys::child;

/// Serves the modules for `init` or `get`.
///
/// `-upgrade` and `-update` would discard them, so `launch` and `flags` are then changed to fetch
/// none. What the lock lacks is fetched anew by a `get` of its own.
pub fn serve(
    call: &EngineCall<'_>,
    flags: &mut Flags,
    launch: &mut Launch,
    undo: &Undo,
) -> Result<()> {
    let Some(lock) = &call.modules else {
        return Ok(());
    };
    if !flags.gets_modules || flags.copied_module.is_some() || flags.help {
        return Ok(());
    }

    let services = call.services;
    let reader = ProjectReader::new(&services.settings, call.root.target);
    let unit = terragrunt::unit_of(call, &reader, lock)?;
    let project_dir = unit.as_ref().unwrap_or(&call.root.path);

    let mut calls = Calls::follow(call, lock)?;
    let has_locked = !calls.locked.is_empty();
    if has_locked && !call.engine.reads_modules_manifest() {
        let error = Error::new("Terraform before 0.12 cannot be given the modules of a full lock");
        return Err(error.help("use a later one"));
    }
    let engine_may_fetch = !calls.left_to_engine.is_empty() || flags.moves_tests;
    for reason in mem::take(&mut calls.left_to_engine) {
        leave_to_tool(services, &reader, project_dir, reason)?;
    }

    let folder = call.root.data_dir.join("modules");
    if calls.records.is_empty() && !engine_may_fetch && !folder.exists() {
        return Ok(());
    }
    if has_locked {
        remember_project(&services.store, project_dir, Usage::Alone);
    }
    if !folder.exists() {
        undo.will_make(&folder);
    }

    let upgrades = upgrades_modules(call, flags);
    let earlier = if upgrades && !calls.is_partial {
        EarlierRecords::Discard
    } else {
        EarlierRecords::Keep
    };
    write_modules(call, &calls, &folder, earlier)?;

    if upgrades && has_locked {
        prevent_upgrade(call, flags, launch);
        if engine_may_fetch && !is_get(call) {
            get_other_modules(call, launch)?;
        }
    }
    Ok(())
}

fn is_get(call: &EngineCall<'_>) -> bool {
    call.invocation.is_engine_command(&["get"])
}

/// Whether the command is `get -update` or `init -upgrade`.
fn upgrades_modules(call: &EngineCall<'_>, flags: &Flags) -> bool {
    if is_get(call) {
        flags.updates_modules
    } else {
        flags.upgrade
    }
}

/// Changes the command to `get -update=false` or `init -get=false`, so that the served modules
/// stay.
fn prevent_upgrade(call: &EngineCall<'_>, flags: &mut Flags, launch: &mut Launch) {
    let name = if is_get(call) { "update" } else { "get" };
    launch.arguments.retain(|word| !is_flag(word, name));
    call.add_flags(launch, [format!("-{name}=false").into()]);
    launch.forwarded = 0;
    flags.gets_modules = false;
}

/// Whether `word` is the flag `name`, with any number of dashes, and with or without a value.
fn is_flag(word: &OsStr, name: &str) -> bool {
    Syntax::ENGINE
        .flag(word)
        .is_some_and(|flag| flag.name == name)
}

/// Has the engine fetch the modules that iacup did not serve. If that fails, iacup exits as the
/// engine did.
fn get_other_modules(call: &EngineCall<'_>, launch: &Launch) -> Result<()> {
    let status = call
        .run_get(launch, false, Stdio::inherit)
        .map_err(|cause| launch.cannot_start(&cause))?;
    if !status.success() {
        child::exit_as(status);
    }
    Ok(())
}

/// Runs `get`, and returns only if the engine could not be started.
pub fn run_get(call: &EngineCall<'_>, mut launch: Launch) -> Result<Infallible> {
    let fetch_check = FetchCheck::begin(call)?;
    let undo = Undo::begin();
    serve(call, &mut call.flags(), &mut launch, &undo)?;
    undo.finish(Keep::All)?;
    FetchCheck::run(fetch_check.as_ref(), &launch)
}

/// Refuses to run modules other than the locked ones.
pub fn check(call: &EngineCall<'_>) -> Result<()> {
    let Some(lock) = &call.modules else {
        return Ok(());
    };
    let root = &call.root;
    let reader = ProjectReader::new(&call.services.settings, root.target);
    terragrunt::unit_of(call, &reader, lock)?;
    super::admit::print_lock_notices(call.services, None);
    let stale = match ServedModules::read(&root.data_dir) {
        Some(served) => served.stale(lock).into_iter().cloned().collect(),
        // The engine fetched the modules, before the lock had them or without the shim.
        None => locked_modules_in_code(call, lock),
    };
    if stale.is_empty() {
        return Ok(());
    }

    let mut error = Error::new(format!(
        "the modules in {} are not those of {IACUP_LOCK}",
        shown(&root.data_dir)
    ));
    for key in &stale {
        error = error.note(key);
    }
    let tool = if unit_hash_in(&root.path).is_some() {
        &Tool::TERRAGRUNT
    } else {
        &call.engine.tool
    };
    Err(error.help(format!("run `{tool} init`")))
}

/// The modules of `lock` that the `module` blocks in the root's own code call.
fn locked_modules_in_code(call: &EngineCall<'_>, lock: &LockedModules) -> BTreeSet<ModuleKey> {
    // Code that cannot be read is the engine's to report.
    let Ok(code) = call.root.own_code(&call.services.settings.env) else {
        return BTreeSet::new();
    };
    code.uses
        .iter()
        .filter(|used| matches!(used.reader, ModuleReader::Engine(_)))
        .filter(|used| lock.contains_key(&used.key))
        .map(|used| used.key.clone())
        .collect()
}
