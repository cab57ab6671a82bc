//! Every `module` block that `init` would follow, under the key that Terraform gives it, with the
//! locked modules fetched.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{mem, slice};

use iacup_shims::base::{Error, Location, Result, real_path};
use iacup_shims::model::{ModuleKey, Version};
use iacup_shims::project::{
    Call, CallSite, CallTarget, CallVisitor, LockedModule, LockedModules, ModuleCalls, Route,
    WalkOrder, calls_of, data_dir, walk_calls,
};

use super::manifest::Record;
use crate::fetch::{FetchOptions, WantedModule, fetch_module};
use crate::ops::exec::call::EngineCall;
use crate::ops::exec::modules::{cleaned, not_locked};
use crate::plan::{Root, module_folder};
use crate::sources::{RemoteModule, Sources};
use crate::store::InstalledModule;
use crate::sys::concurrent;

/// The calls of a root, however deep, sorted by who supplies their modules.
#[derive(Default)]
pub struct Calls {
    /// The entries for `modules.json`. Local calls have one too: without it, Terraform fetches
    /// again all that is below the call.
    pub records: Vec<Record>,
    /// The modules that iacup supplies, by Terraform's key.
    pub locked: BTreeMap<String, SuppliedModule>,
    /// The modules that the lock could have but lacks, by Terraform's key.
    pub unlocked: BTreeMap<String, ModuleKey>,
    /// For each call that is left to the engine, its place and the reason.
    pub left_to_engine: Vec<Error>,
    /// Whether some code could not be read, so that there may be more calls.
    pub is_partial: bool,
}

/// A locked module, and its files in the store.
pub struct SuppliedModule {
    pub key: ModuleKey,
    pub installed: Arc<InstalledModule>,
}

impl Calls {
    pub fn follow(call: &EngineCall<'_>, lock: &LockedModules) -> Result<Self> {
        let env = &call.services.settings.env;
        let mut visitor = Visitor {
            call,
            lock,
            modules_dir: data_dir(Path::new(""), env).join("modules"),
            read: BTreeMap::new(),
            to_fetch: Vec::new(),
            calls: Self::default(),
        };
        let root = Caller {
            route: Route::default(),
            engine_dir: PathBuf::new(),
            read_from: call.root.path.clone(),
        };

        walk_calls(&mut visitor, root)?;
        Ok(visitor.calls)
    }

    fn leave_to_engine(&mut self, place: &Location, reason: Error) {
        self.left_to_engine.push(reason.at(place));
    }
}

struct Visitor<'a> {
    call: &'a EngineCall<'a>,
    lock: &'a LockedModules,
    /// The folder that the engine keeps remote modules in, as `modules.json` spells it.
    modules_dir: PathBuf,
    /// The calls in each folder that has been read below the root.
    read: BTreeMap<PathBuf, Result<ModuleCalls>>,
    /// The calls of locked modules on this level of the walk.
    to_fetch: Vec<LockedCall<'a>>,
    calls: Calls,
}

/// A module whose calls are yet to be followed.
struct Caller {
    route: Route,
    /// Where the engine will find the module.
    engine_dir: PathBuf,
    /// Where the module's files are while iacup reads them, which may be in the store.
    read_from: PathBuf,
}

/// A call of a module that the lock has.
struct LockedCall<'a> {
    /// The route of the calling module.
    route: Route,
    site: CallSite,
    remote: RemoteModule,
    entry: &'a LockedModule,
}

/// The module that a call leads to.
struct Called {
    version: Option<Version>,
    engine_dir: PathBuf,
    read_from: PathBuf,
}

impl CallVisitor for Visitor<'_> {
    type Module = Caller;

    const ORDER: WalkOrder = WalkOrder::ByLevel;

    fn dirs(module: &Caller) -> &[PathBuf] {
        slice::from_ref(&module.read_from)
    }

    fn enter(&mut self, module: &Caller) -> Result<ModuleCalls> {
        match self.read_calls(module) {
            Ok(calls) => Ok(calls),
            Err(error) => {
                let whole_folder = Location {
                    path: module.read_from.clone(),
                    line: 1,
                };
                self.calls.leave_to_engine(&whole_folder, error);
                self.calls.is_partial = true;
                Ok(ModuleCalls::default())
            }
        }
    }

    fn follow(&mut self, caller: &Caller, site: CallSite) -> Result<Option<Caller>> {
        if !can_name_a_folder(&site.name) {
            let error = Error::new("this is not a module's name").help("correct it");
            self.calls.leave_to_engine(&site.call.location, error);
            return Ok(None);
        }

        match &site.target {
            CallTarget::Local { relative, folder } => {
                let called = Called {
                    version: None,
                    engine_dir: cleaned(&caller.engine_dir.join(relative)),
                    read_from: folder.clone(),
                };
                self.record(&caller.route, &site, called).map(Some)
            }
            // A folder that is not there is the engine's to report.
            CallTarget::Missing => Ok(None),
            CallTarget::Remote => {
                self.add_remote_call(&caller.route, site);
                Ok(None)
            }
        }
    }

    fn finish_level(&mut self) -> Result<Vec<Caller>> {
        let sources = &self.call.services.sources;
        let root = &self.call.root;
        let locked_calls = mem::take(&mut self.to_fetch);
        let outcomes = concurrent::map(&locked_calls, |locked| locked.fetch(sources, root));

        let mut callers = Vec::new();
        for (locked, outcome) in locked_calls.iter().zip(outcomes) {
            callers.push(self.add_fetched(locked, outcome?)?);
        }
        Ok(callers)
    }
}

impl Visitor<'_> {
    /// Reads the calls of `module`, once for each folder however often that is called.
    fn read_calls(&mut self, module: &Caller) -> Result<ModuleCalls> {
        let files = &self.call.root.files;
        let engine = &self.call.engine.tool;
        let dir = &module.read_from;
        if module.route.is_root() {
            return calls_of(files, dir, engine, true);
        }
        self.read
            .entry(dir.clone())
            .or_insert_with(|| calls_of(files, dir, engine, false))
            .clone()
    }

    /// Puts off a call of a locked module until the end of the level, and leaves any other to the
    /// engine.
    fn add_remote_call(&mut self, route: &Route, site: CallSite) {
        let location = &site.call.location;
        let remote = match RemoteModule::of_call(&site.call, &self.call.engine.tool) {
            Ok(remote) => remote,
            Err(error) => {
                self.calls.leave_to_engine(location, error);
                return;
            }
        };

        let key = remote.key();
        let Some(entry) = self.lock.get(&key) else {
            self.calls.leave_to_engine(location, not_locked(&key));
            self.calls.unlocked.insert(route.key_of(&site.name), key);
            return;
        };
        self.to_fetch.push(LockedCall {
            route: route.clone(),
            site,
            remote,
            entry,
        });
    }

    fn add_fetched(
        &mut self,
        locked: &LockedCall<'_>,
        installed: Arc<InstalledModule>,
    ) -> Result<Caller> {
        let terraform_key = locked.route.key_of(&locked.site.name);
        let folder = module_folder(&installed, locked.entry, &locked.remote.folder)
            .map_err(|error| error.at(&locked.site.call.location))?;
        let in_store = installed.stored.files().join(&folder);
        let called = Called {
            version: locked.entry.version.clone(),
            engine_dir: cleaned(&self.modules_dir.join(&terraform_key).join(&folder)),
            read_from: real_path(&in_store).unwrap_or(in_store),
        };

        let key = locked.remote.key();
        let supplied = SuppliedModule { key, installed };
        self.calls.locked.insert(terraform_key, supplied);
        self.record(&locked.route, &locked.site, called)
    }

    /// Adds a call's entry for `modules.json`, and returns the called module for the walk to enter.
    fn record(&mut self, route: &Route, site: &CallSite, called: Called) -> Result<Caller> {
        let Call {
            location, source, ..
        } = &site.call;
        if route.circle_through(&called.read_from).is_some() {
            let error = Error::new("these modules call each other without end");
            return Err(error.at(location).help("break the circle"));
        }

        self.calls.records.push(Record::new(
            route.key_of(&site.name),
            source.clone().unwrap_or_default(),
            called.version,
            &called.engine_dir,
        ));
        Ok(Caller {
            route: route.through(&site.name, &called.read_from),
            engine_dir: called.engine_dir,
            read_from: called.read_from,
        })
    }
}

impl LockedCall<'_> {
    fn fetch(&self, sources: &Sources, root: &Root) -> Result<Arc<InstalledModule>> {
        let wanted = WantedModule {
            key: self.remote.key(),
            remote: Some(self.remote.clone()),
            policy: root.policy.clone(),
            used_at: self.site.call.location.clone(),
        };
        fetch_module(sources, &wanted, self.entry, FetchOptions::default())
            .map_err(|error| wanted.explain(error, Some(self.entry)))
    }
}

/// Whether a call's name is safe in Terraform's key, which names a folder.
fn can_name_a_folder(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('.') && !name.contains(['/', '\\', ':'])
}
