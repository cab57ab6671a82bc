//! Gives terragrunt's units the sources of a full lock.
//!
//! Terragrunt does not download a unit's `source` if its folder in the cache has the files and the
//! right version file. So iacup fills that folder first.

mod cache;
mod options;
mod units;

use std::path::{Path, PathBuf};

use cache::{CacheFolder, Refill, read_record};
use iacup_shims::base::{Error, Result, shown};
use iacup_shims::launch::{Invocation, Launch};
use iacup_shims::model::ModuleKey;
use iacup_shims::project::{
    IACUP_LOCK, LockedModules, ProjectReader, TERRAGRUNT_CACHE, Unit, unit_hash_in,
};
use iacup_shims::resolve::{choose_engine, possible_units};
use options::{Options, OtherSources};

use super::unlocked::{leave_to_tool, not_locked};
use crate::fetch::WantedModule;
use crate::ops::Services;
use crate::ops::exec::call::EngineCall;
use crate::plan::{check_unit, check_unit_source};
use crate::sources::RemoteModule;
use crate::store::{Usage, remember_project};
use crate::sys::concurrent;

/// Tells the engine's shim that the user has chosen other sources than the units' own.
const OTHER_SOURCES: &str = "IACUP_TERRAGRUNT_OTHER_SOURCES";

/// Fills the cache of every unit that the command may run, or whose outputs it may read.
pub fn serve(
    services: &Services,
    reader: &ProjectReader<'_>,
    invocation: &Invocation,
    launch: &mut Launch,
) -> Result<()> {
    let options = Options::read(invocation, &services.settings);
    if let Some(sources) = &options.other_sources {
        return allow_other_sources(services, reader, &invocation.dir, sources, launch);
    }

    let mut folders = Vec::new();
    for (spelled, dir) in units::in_reach(reader, &options, &invocation.dir) {
        if let Some(folder) = folder_to_fill(services, reader, &options, &spelled, &dir)? {
            remember_project(&services.store, &dir, Usage::Alone);
            folders.push(folder);
        }
    }
    if options.updates_sources && !folders.is_empty() {
        options::remove_source_update(launch);
    }

    let refill = if options.updates_sources {
        Refill::Always
    } else {
        Refill::IfStale
    };
    let outcomes = concurrent::map(&folders, |folder| folder.fill(services, refill));
    outcomes.into_iter().collect()
}

/// Lets terragrunt fetch the sources that the user has chosen, if the policy and the lock allow it.
fn allow_other_sources(
    services: &Services,
    reader: &ProjectReader<'_>,
    dir: &Path,
    sources: &OtherSources,
    launch: &mut Launch,
) -> Result<()> {
    let policy = reader.policy(dir)?;
    match sources {
        OtherSources::Named(source) if dir.join(source).exists() => {}
        OtherSources::Named(source) => {
            let engine = choose_engine(reader, dir).tool;
            let env = &services.settings.env;
            check_unit_source(&policy, source, &engine, env, "given with --source")?;
        }
        OtherSources::Unknown => {
            policy.check_unknown_source(&"the units under --source-map or --config")?;
        }
    }

    let has_full_lock = reader.lock(dir)?.is_some_and(|lock| lock.full.is_some());
    if !has_full_lock {
        return Ok(());
    }
    launch.set(OTHER_SOURCES, "true");
    let problem = format!(
        "with --source, --source-map or --config, units do not get the sources in {IACUP_LOCK}"
    );
    let why = Error::new(problem).help("drop that option to run what is locked");
    leave_to_tool(services, reader, dir, why)
}

/// Holds the unit in `dir` to the policy, and returns its folder in the cache if its source is
/// locked. Terragrunt spells `dir` as `spelled`.
fn folder_to_fill(
    services: &Services,
    reader: &ProjectReader<'_>,
    options: &Options,
    spelled: &Path,
    dir: &Path,
) -> Result<Option<CacheFolder>> {
    let env = &services.settings.env;
    let engine = choose_engine(reader, dir).tool;
    let lock = reader.lock(dir)?;
    let policy = reader.policy(dir)?;
    check_unit(&reader.files, &policy, dir, &engine, env)?;

    let Some(full_lock) = lock.as_ref().and_then(|lock| lock.full.as_ref()) else {
        return Ok(None);
    };
    // Terragrunt reports a unit that cannot be read.
    let Ok(Some(unit)) = Unit::read(&reader.files, dir, &engine, env) else {
        return Ok(None);
    };
    let Some((source, place)) = unit.remote_source() else {
        return Ok(None);
    };

    let module = match RemoteModule::of_unit(&source, &engine, env) {
        Ok(module) => module,
        Err(why) => {
            leave_to_tool(services, reader, dir, why.at(place))?;
            return Ok(None);
        }
    };
    let key = module.key();
    let Some(entry) = full_lock.modules.get(&key) else {
        leave_to_tool(services, reader, dir, not_locked(&key).at(place))?;
        return Ok(None);
    };

    let subfolder = module.folder.clone();
    let wanted = WantedModule {
        key,
        remote: Some(module),
        policy,
        used_at: place,
    };
    // A folder that is already filled takes no fetch, and must still be allowed.
    wanted.check_policy(Some(entry))?;

    let cache = match &options.download_dir {
        Some(download_dir) => download_dir.clone(),
        None => spelled.join(unit.download_dir().as_deref().unwrap_or(TERRAGRUNT_CACHE)),
    };
    let folder = CacheFolder::new(&cache, spelled, &source, subfolder, wanted, entry.clone());
    Ok(Some(folder))
}

/// The unit that the engine is working for, if it was started in terragrunt's cache. It is an error
/// if that unit's `source` is locked and terragrunt has downloaded it itself, since nothing else
/// would tell.
pub(super) fn unit_of(
    call: &EngineCall<'_>,
    reader: &ProjectReader<'_>,
    lock: &LockedModules,
) -> Result<Option<PathBuf>> {
    let dir = &call.root.path;
    if unit_hash_in(dir).is_none() {
        return Ok(None);
    }
    let units = possible_units(reader, dir, &call.engine.tool)?;
    let Some([unit_dir]) = units.as_deref() else {
        return Ok(None);
    };

    if let Some(key) = source_to_expect(call, reader, unit_dir)
        && let Some(entry) = lock.get(&key)
    {
        let record = dir.ancestors().find_map(read_record);
        if record.is_none_or(|record| record.hash != entry.hash) {
            return Err(downloaded_by_terragrunt(&key, unit_dir));
        }
    }
    Ok(Some(unit_dir.clone()))
}

/// The remote module that `serve` would have put in the cache for a unit, had it been locked.
fn source_to_expect(
    call: &EngineCall<'_>,
    reader: &ProjectReader<'_>,
    unit_dir: &Path,
) -> Option<ModuleKey> {
    let env = &call.services.settings.env;
    let has_other_sources =
        env.get(OTHER_SOURCES).is_some() || options::variables_name_other_sources(env);
    let is_generated = unit_dir.iter().any(|part| part == ".terragrunt-stack");
    if has_other_sources || is_generated {
        return None;
    }

    let engine = &call.engine.tool;
    let Ok(Some(unit)) = Unit::read(&reader.files, unit_dir, engine, env) else {
        return None;
    };
    let (source, _) = unit.remote_source()?;
    let module = RemoteModule::of_unit(&source, engine, env).ok()?;
    Some(module.key())
}

fn downloaded_by_terragrunt(key: &ModuleKey, unit_dir: &Path) -> Error {
    let problem =
        format!("terragrunt has downloaded {key} itself, so it may not be what {IACUP_LOCK} has");
    let unit_dir = shown(unit_dir);
    let help = format!("run terragrunt through iacup's shim, in {unit_dir}");
    Error::untrusted(problem).help(help)
}
