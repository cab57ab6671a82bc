//! Every `module` block that `init` would follow, under the key that Terraform gives it, with the locked modules fetched.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iacup_shims::base::{Error, Location, Result, real_path};
use iacup_shims::model::{ModuleKey, Version};
use iacup_shims::project::{Call, LockedModules, calls_of, data_dir, is_local_source};
use serde::Serialize;

use crate::fetch::{FetchOptions, WantedModule, fetch_module};
use crate::ops::Services;
use crate::ops::exec::call::EngineCall;
use crate::ops::exec::modules::{cleaned, not_locked};
use crate::plan::module_folder;
use crate::sources::RemoteModule;
use crate::store::InstalledModule;
use crate::sys::concurrent;

/// An entry of Terraform's `modules.json`.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Record {
    pub key: String,
    /// As it is written, which every version of Terraform accepts.
    source: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    version: Option<Version>,
    dir: String,
}

#[derive(Default)]
pub struct Calls {
    /// Local calls too: without its record, Terraform fetches again all that is below one.
    pub records: Vec<Record>,
    /// By Terraform's key.
    pub locked: BTreeMap<String, (ModuleKey, Arc<InstalledModule>)>,
    pub unlocked: BTreeMap<String, ModuleKey>,
    /// What is left to the engine, and why.
    pub left: Vec<(Location, Error)>,
    /// Some code could not be read, so there may be more calls.
    pub is_partial: bool,
}

/// A module whose calls are yet to be followed.
struct Caller {
    /// Its key and a dot.
    prefix: String,
    /// Where the engine will find it, and where it is now.
    dir: PathBuf,
    read_from: PathBuf,
    /// The folders of the modules above it.
    above: Vec<PathBuf>,
}

impl Calls {
    pub fn follow(call: &EngineCall<'_>, lock: &LockedModules) -> Result<Self> {
        let Services {
            settings, sources, ..
        } = call.services;
        let (engine, top) = (
            &call.engine.tool,
            data_dir(Path::new(""), &settings.env).join("modules"),
        );
        let root = Caller {
            prefix: String::new(),
            dir: PathBuf::new(),
            read_from: call.root.path.clone(),
            above: Vec::new(),
        };
        let (mut found, mut level, mut read) = (Self::default(), vec![root], BTreeMap::new());
        while !level.is_empty() {
            let (mut next, mut remote) = (Vec::new(), Vec::new());
            for caller in &level {
                let is_root = caller.prefix.is_empty();
                let calls = read
                    .entry((caller.read_from.clone(), is_root))
                    .or_insert_with(|| {
                        calls_of(&call.root.files, &caller.read_from, engine, is_root)
                    });
                found.is_partial |= calls.is_err();
                let whole = || Location {
                    path: caller.read_from.clone(),
                    line: 1,
                };
                for (name, block) in calls
                    .clone()
                    .map_err(|error| found.left.push((whole(), error)))
                    .unwrap_or_default()
                {
                    let (key, source) = (
                        format!("{}{name}", caller.prefix),
                        block.source.clone().unwrap_or_default(),
                    );
                    // The key names a folder.
                    if name.starts_with('.') || name.is_empty() || name.contains(['/', '\\', ':']) {
                        found.left.push((
                            block.location,
                            Error::new("this is not a module's name").help("correct it"),
                        ));
                    } else if is_local_source(&source) {
                        let relative = source.replace('\\', "/");
                        // A folder that is not there is the engine's to report.
                        let Some(folder) = real_path(&caller.read_from.join(&relative)) else {
                            continue;
                        };
                        let dir = cleaned(&caller.dir.join(relative));
                        next.push(found.add(caller, &block, key, None, dir, folder)?);
                    } else {
                        match RemoteModule::of_call(&block, engine)
                            .map(|module| (lock.get(&module.key()), module))
                        {
                            Ok((Some(entry), module)) => {
                                remote.push((caller, block, key, module, entry))
                            }
                            Ok((None, module)) => {
                                found.left.push((block.location, not_locked(&module.key())));
                                found.unlocked.insert(key, module.key());
                            }
                            Err(error) => found.left.push((block.location, error)),
                        }
                    }
                }
            }
            let installed = concurrent::map(&remote, |(_, block, _, module, entry)| {
                let wanted = WantedModule {
                    key: module.key(),
                    remote: Some(module.clone()),
                    policy: call.root.policy.clone(),
                    used_at: block.location.clone(),
                };
                fetch_module(sources, &wanted, entry, FetchOptions::default())
                    .map_err(|error| wanted.explain(error, Some(entry)))
            });
            for ((caller, block, key, module, entry), installed) in
                remote.into_iter().zip(installed)
            {
                let installed = installed?;
                let folder = module_folder(&installed, entry, &module.folder)
                    .map_err(|error| error.at(&block.location))?;
                let (dir, stored) = (
                    cleaned(&top.join(&key).join(&folder)),
                    installed.stored.files().join(folder),
                );
                found.locked.insert(key.clone(), (module.key(), installed));
                next.push(found.add(
                    caller,
                    &block,
                    key,
                    entry.version.clone(),
                    dir,
                    real_path(&stored).unwrap_or(stored),
                )?);
            }
            level = next;
        }
        Ok(found)
    }

    fn add(
        &mut self,
        caller: &Caller,
        block: &Call,
        key: String,
        version: Option<Version>,
        dir: PathBuf,
        read_from: PathBuf,
    ) -> Result<Caller> {
        if caller.above.contains(&read_from) {
            return Err(Error::new("these modules call each other without end")
                .at(&block.location)
                .help("break the circle"));
        }
        let (source, prefix) = (block.source.clone().unwrap_or_default(), format!("{key}."));
        let text = if dir.as_os_str().is_empty() {
            ".".into()
        } else {
            dir.to_string_lossy().replace('\\', "/")
        };
        self.records.push(Record {
            key,
            source,
            version,
            dir: text,
        });
        Ok(Caller {
            prefix,
            dir,
            above: [&caller.above[..], std::slice::from_ref(&read_from)].concat(),
            read_from,
        })
    }
}
