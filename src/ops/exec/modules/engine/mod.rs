//! Terraform and OpenTofu take a module as it is if their own record says that it is there. So iacup puts a copy of each
//! locked module in the data directory, and writes that record.

mod calls;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use calls::Calls;
use iacup_shims::base::{Error, Limit, Result, read_bytes, shown};
use iacup_shims::launch::Launch;
use iacup_shims::model::{ModuleKey, Tool};
use iacup_shims::project::{
    IACUP_LOCK, MODULES_MANIFEST, ProjectReader, ServedModules, unit_hash_in,
};
use serde::{Deserialize, Serialize};

use super::{leave_to_tool, remove_other_code, terragrunt};
use crate::ops::Services;
use crate::ops::exec::call::EngineCall;
use crate::ops::exec::fetched::FetchCheck;
use crate::ops::exec::init::{Flags, Keep, Undo};
use crate::plan::ModuleReader;
use crate::store::{InstalledModule, Usage, remember_project};
use crate::sys::{child, concurrent, files};

/// Terraform's `modules.json`, whose other records are kept as they are.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Manifest {
    modules: Vec<serde_json::Value>,
}

/// Serves the modules for `init` or `get`. `-upgrade` and `-update` would discard them, so `launch` and `flags` are
/// changed to fetch none; what the lock lacks is then fetched anew by a `get` of its own.
pub fn serve(
    call: &EngineCall<'_>,
    flags: &mut Flags,
    launch: &mut Launch,
    undo: &Undo,
) -> Result<()> {
    let Some(lock) = call
        .modules
        .as_ref()
        .filter(|_| flags.gets_modules && flags.copied_module.is_none() && !flags.help)
    else {
        return Ok(());
    };
    let (services, root, is_get) = (
        call.services,
        &call.root,
        call.invocation.is_engine_command(&["get"]),
    );
    let reader = &ProjectReader::new(&services.settings, root.target);
    let unit = terragrunt::unit_of(call, reader, lock)?;
    let mut calls = Calls::follow(call, lock)?;
    if !call.engine.reads_modules_manifest() && !calls.locked.is_empty() {
        return Err(
            Error::new("Terraform before 0.12 cannot be given the modules of a full lock")
                .help("use a later one"),
        );
    }
    let has_others = !calls.left.is_empty() || flags.moves_tests;
    for (place, why) in std::mem::take(&mut calls.left) {
        leave_to_tool(
            services,
            reader,
            unit.as_ref().unwrap_or(&root.path),
            why.at(place),
        )?;
    }
    let (folder, upgrades) = (
        root.data_dir.join("modules"),
        if is_get {
            flags.updates_modules
        } else {
            flags.upgrade
        },
    );
    if calls.records.is_empty() && !has_others && !folder.exists() {
        return Ok(());
    }
    if !calls.locked.is_empty() {
        remember_project(
            &services.store,
            unit.as_ref().unwrap_or(&root.path),
            Usage::Alone,
        );
    }
    if !folder.exists() {
        undo.will_make(&folder);
    }
    write(call, &calls, &folder, upgrades && !calls.is_partial)?;
    if !upgrades || calls.locked.is_empty() {
        return Ok(());
    }
    let flag = if is_get { "update" } else { "get" };
    let is_that_flag = |word: &OsString| {
        word.to_str()
            .and_then(|word| word.strip_prefix('-'))
            .is_some_and(|word| word.trim_start_matches('-').split('=').next() == Some(flag))
    };
    launch.arguments.retain(|word| !is_that_flag(word));
    call.add_flags(launch, [format!("-{flag}=false").into()]);
    launch.forwarded = 0;
    flags.gets_modules = false;
    if has_others && !is_get {
        let status = call
            .run_get(launch, false, Stdio::inherit)
            .map_err(|cause| launch.cannot_start(&cause))?;
        if !status.success() {
            child::exit_as(status);
        }
    }
    Ok(())
}

fn write(call: &EngineCall<'_>, calls: &Calls, folder: &Path, starts_anew: bool) -> Result<()> {
    let (
        Services {
            store, terminal, ..
        },
        data_dir,
    ) = (call.services, &call.root.data_dir);
    if folder.is_symlink() {
        return Err(Error::new(format!(
            "{} is a symbolic link, so iacup does not put modules in it",
            shown(folder)
        ))
        .help("remove it, and run init again"));
    }
    let _lock = store.lock_for_editing(folder);
    files::create_folders(folder)?;
    let before = ServedModules::read(data_dir)
        .filter(|_| !starts_anew)
        .unwrap_or_default();
    // What was served for a call that cannot be seen now is still there, and `plan` must go on checking it.
    let mut served = ServedModules(if calls.is_partial {
        before.0.clone()
    } else {
        BTreeMap::new()
    });
    served.0.extend(
        calls
            .unlocked
            .iter()
            .map(|(key, module)| (key.clone(), (module.clone(), None))),
    );
    served
        .0
        .extend(calls.locked.iter().map(|(key, (module, found))| {
            (
                key.clone(),
                (module.clone(), Some(found.receipt.release.hash)),
            )
        }));
    let is_kept = |key: &String| {
        before.0.get(key).map(|(_, hash)| hash) == served.0.get(key).map(|(_, hash)| hash)
    };
    // Should this be killed, `plan` finds no record of iacup's, and says to run `init`.
    if !calls.locked.keys().all(is_kept) {
        files::remove(&ServedModules::file(data_dir))?;
    }
    let copy = |(key, (_, module)): &(&String, &(ModuleKey, Arc<InstalledModule>))| {
        // What a module has written in its own folder stays for as long as its content does, as with the engine alone.
        let (dir, is_there) = (folder.join(key), is_kept(key) && folder.join(key).exists());
        if !is_there {
            files::remove(&dir)?;
            return module.copy_into("", &dir, &|_| false).map(drop);
        }
        let names = module.receipt.files.0.keys().map(String::as_str).collect();
        if module.copy_into("", &dir, &|_| false)? + remove_other_code(&dir, &names)? > 0 {
            terminal.warn(format!(
                "{} had been changed, and is the locked content again",
                shown(&dir)
            ));
        }
        Ok(())
    };
    concurrent::map(&Vec::from_iter(&calls.locked), copy)
        .into_iter()
        .collect::<Result<()>>()?;

    let path = folder.join(MODULES_MANIFEST);
    // Without its record the engine fetches a module again, which is all that a damaged file costs.
    let old = read_bytes(&path, Limit::RECORD)
        .ok()
        .filter(|_| !starts_anew)
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    let mut manifest: Manifest = old.unwrap_or_default();
    let ours = BTreeSet::from_iter(calls.records.iter().map(|record| &*record.key));
    manifest.modules.retain(|record| {
        record["Key"]
            .as_str()
            .is_some_and(|key| !ours.contains(key))
    });
    for record in &calls.records {
        manifest
            .modules
            .push(serde_json::to_value(record).map_err(Error::new)?);
    }
    let replace = |path: &Path, json: String| {
        files::Replacement::begin_over_link(path)?
            .write(json.as_bytes())?
            .commit()
    };
    replace(&path, files::sorted_json(&manifest)?)?;
    replace(&ServedModules::file(data_dir), files::sorted_json(&served)?)
}

/// `get`, which returns only if the engine could not be started.
pub fn run_get(call: &EngineCall<'_>, mut launch: Launch) -> Result<Infallible> {
    let (fetched, undo) = (FetchCheck::begin(call)?, Undo::begin());
    serve(call, &mut call.flags(), &mut launch, &undo)?;
    undo.finish(Keep::All)
        .and_then(|()| FetchCheck::run(fetched.as_ref(), &launch))
}

/// Refuses to run modules other than the locked ones.
pub fn check(call: &EngineCall<'_>) -> Result<()> {
    let (Some(lock), root) = (&call.modules, &call.root) else {
        return Ok(());
    };
    let stale = match ServedModules::read(&root.data_dir) {
        Some(served) => served.stale(lock).into_iter().cloned().collect(),
        // The engine fetched them, before the lock had them or without the shim. Code that cannot be read is its to report.
        None => {
            let uses = root
                .own_code(&call.services.settings.env)
                .map_or(&[][..], |own| &own.uses)
                .iter();
            let of_engine = uses.filter(|used| matches!(used.reader, ModuleReader::Engine(_)));
            BTreeSet::from_iter(
                of_engine
                    .map(|used| used.key.clone())
                    .filter(|key| lock.contains_key(key)),
            )
        }
    };
    let tool = if unit_hash_in(&root.path).is_some() {
        &Tool::TERRAGRUNT
    } else {
        &call.engine.tool
    };
    let error = Error::new(format!(
        "the modules in {} are not those of {IACUP_LOCK}",
        shown(&root.data_dir)
    ));
    if stale.is_empty() {
        Ok(())
    } else {
        Err(stale
            .iter()
            .fold(error, Error::note)
            .help(format!("run `{tool} init`")))
    }
}
