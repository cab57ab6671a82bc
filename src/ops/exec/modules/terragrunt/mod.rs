//! Terragrunt does not download a unit's `source` if its folder in the cache has the files and the right version file. So
//! iacup fills that folder first.

mod cache;
mod options;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cache::{CacheFolder, read_record};
use iacup_shims::base::{Error, Result, real_path, shown};
use iacup_shims::launch::{Invocation, Launch};
use iacup_shims::model::Tool;
use iacup_shims::project::{
    IACUP_LOCK, LockedModules, ProjectReader, TERRAGRUNT_CACHE, Unit, unit_hash_in, units_below,
};
use iacup_shims::resolve::{choose_engine, possible_units, project_top};
use options::{Options, Reach};

use super::{cleaned, leave_to_tool, not_locked};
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
    let (options, env) = (
        Options::read(invocation, &services.settings),
        &services.settings.env,
    );
    if options.has_other_sources {
        let (dir, policy) = (&invocation.dir, reader.policy(&invocation.dir)?);
        match &options.source {
            Some(source) if dir.join(source).exists() => {}
            Some(source) => check_unit_source(
                &policy,
                source,
                &choose_engine(reader, dir).tool,
                env,
                "given with --source",
            )?,
            None => policy.check_unknown_source(&"the units under --source-map or --config")?,
        }
        if reader.lock(dir)?.is_none_or(|lock| lock.full.is_none()) {
            return Ok(());
        }
        launch.set(OTHER_SOURCES, "true");
        let why = Error::new(format!(
            "with --source, --source-map or --config, units do not get the sources in {IACUP_LOCK}"
        ));
        return leave_to_tool(
            services,
            reader,
            &invocation.dir,
            why.help("drop that option to run what is locked"),
        );
    }
    let mut folders = Vec::new();
    for (spelled, dir) in units(reader, &options, &invocation.dir) {
        let (engine, lock) = (choose_engine(reader, &dir).tool, reader.lock(&dir)?);
        let policy = reader.policy(&dir)?;
        check_unit(&reader.files, &policy, &dir, &engine, env)?;
        // Terragrunt reports a unit that cannot be read.
        let Ok(Some(unit)) = Unit::read(&reader.files, &dir, &engine, env) else {
            continue;
        };
        let Some(((source, place), lock)) = unit
            .remote_source()
            .zip(lock.as_ref().and_then(|lock| lock.full.as_ref()))
        else {
            continue;
        };
        match RemoteModule::of_unit(&source, &engine, env)
            .map(|module| (lock.modules.get(&module.key()), module))
        {
            Ok((Some(entry), module)) => {
                let wanted = WantedModule {
                    key: module.key(),
                    remote: Some(module.clone()),
                    policy,
                    used_at: place,
                };
                // A folder that is already filled takes no fetch, and must still be allowed.
                wanted.check_policy(Some(entry))?;
                let own =
                    || spelled.join(unit.download_dir().unwrap_or(TERRAGRUNT_CACHE.to_owned()));
                let cache = options.download_dir.clone().unwrap_or_else(own);
                folders.push(CacheFolder::new(
                    &cache,
                    &spelled,
                    &source,
                    module.folder,
                    wanted,
                    entry.clone(),
                ));
                remember_project(&services.store, &dir, Usage::Alone);
            }
            Ok((None, module)) => {
                leave_to_tool(services, reader, &dir, not_locked(&module.key()).at(place))?
            }
            Err(why) => leave_to_tool(services, reader, &dir, why.at(place))?,
        }
    }
    if options.updates_sources && !folders.is_empty() {
        options::remove_source_update(launch);
    }
    concurrent::map(&folders, |folder| {
        folder.fill(services, options.updates_sources)
    })
    .into_iter()
    .collect()
}

/// The real path of each unit, by each way in which terragrunt may spell it.
fn units(
    reader: &ProjectReader<'_>,
    options: &Options,
    real_start: &Path,
) -> BTreeMap<PathBuf, PathBuf> {
    let starts = BTreeSet::from([options.start.as_path(), real_start]);
    let below = |start: &&Path| {
        if options.reach == Reach::One {
            vec![start.to_path_buf()]
        } else {
            units_below(&reader.files, start)
        }
    };
    let mut whole_project =
        Some(|| units_below(&reader.files, project_top(reader, &options.start)));
    let (mut pending, mut found) = (
        Vec::from_iter(starts.iter().flat_map(below)),
        BTreeMap::new(),
    );
    pending.extend(
        whole_project
            .take_if(|_| options.reach == Reach::Project)
            .into_iter()
            .flat_map(|find| find()),
    );
    while let Some(spelled) = pending.pop() {
        let is_new = unit_hash_in(&spelled).is_none() && !found.contains_key(&spelled);
        let Some(dir) = real_path(&spelled).filter(|_| is_new) else {
            continue;
        };
        let unit = Unit::read(&reader.files, &dir, &Tool::TERRAFORM, &reader.settings.env)
            .ok()
            .flatten();
        match unit.map_or(Some(Vec::new()), |unit| unit.dependencies()) {
            Some(paths) => pending.extend(
                paths
                    .iter()
                    .map(|path| cleaned(&spelled.join(path.trim_end_matches("terragrunt.hcl")))),
            ),
            // It could be any.
            None => pending.extend(whole_project.take().into_iter().flat_map(|find| find())),
        }
        found.insert(spelled, dir);
    }
    found
}

/// The unit that the engine is working for, if it was started in terragrunt's cache. It is an error if that unit's
/// `source` is locked and terragrunt has downloaded it itself, since nothing else would tell.
pub(super) fn unit_of(
    call: &EngineCall<'_>,
    reader: &ProjectReader<'_>,
    lock: &LockedModules,
) -> Result<Option<PathBuf>> {
    let (dir, engine, env) = (
        &call.root.path,
        &call.engine.tool,
        &call.services.settings.env,
    );
    let units = unit_hash_in(dir)
        .map(|_| possible_units(reader, dir, engine))
        .transpose()?
        .flatten();
    let Some([unit_dir]) = units.as_deref() else {
        return Ok(None);
    };
    let is_other = env.get(OTHER_SOURCES).is_some()
        || options::variables_name_other_sources(env)
        || unit_dir.iter().any(|part| part == ".terragrunt-stack");
    let source = Unit::read(&reader.files, unit_dir, engine, env)
        .ok()
        .flatten()
        .and_then(|unit| unit.remote_source())
        .filter(|_| !is_other);
    let key = source
        .and_then(|(source, _)| RemoteModule::of_unit(&source, engine, env).ok())
        .map(|module| module.key());
    match key.as_ref().and_then(|key| lock.get_key_value(key)) {
        Some((key, entry))
            if dir
                .ancestors()
                .find_map(read_record)
                .is_none_or(|record| record.hash != entry.hash) =>
        {
            Err(Error::untrusted(format!(
                "terragrunt has downloaded {key} itself, so it may not be what {IACUP_LOCK} has"
            ))
            .help(format!(
                "run terragrunt through iacup's shim, in {}",
                shown(unit_dir)
            )))
        }
        _ => Ok(Some(unit_dir.clone())),
    }
}
