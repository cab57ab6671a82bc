//! Gets remote modules into the store, with all that they call.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use iacup_shims::base::{Environment, Error, ErrorKind, Files, Location, Result};
use iacup_shims::model::{ModuleKey, ModuleRelease, ModuleSpec};
use iacup_shims::project::{LockedModule, LockedModules};
use iacup_shims::settings::Settings;

use super::{ModuleReader, ModuleUse, needs_of, visit_all};
use crate::fetch::{FetchOptions, check_may_take_unlocked, fetch_module, fetch_unlocked_module};
use crate::plan::{Root, newest_module_version};
use crate::sources::{RemoteModule, Sources, spec_names_module};
use crate::store::InstalledModule;

/// Uses of remote modules, by the full lock that they must match.
#[derive(Default)]
pub struct WantedModules {
    of_roots: Vec<(Arc<LockedModules>, Vec<ModuleUse>)>,
    /// These were named on the command line, so what the lock lacks is taken as it is today.
    named: Vec<(Arc<LockedModules>, Vec<ModuleUse>)>,
}

#[derive(Default)]
pub struct InstalledModules {
    pub modules: BTreeMap<ModuleRelease, Arc<InstalledModule>>,
    pub by_key: BTreeMap<ModuleKey, Arc<InstalledModule>>,
    /// Those that the lock lacks.
    pub unlocked: Vec<ModuleUse>,
    /// A module uses something that iacup cannot lock.
    pub has_gaps: bool,
    pub errors: Vec<Error>,
}

impl WantedModules {
    pub fn is_empty(&self) -> bool {
        self.of_roots.is_empty() && self.named.is_empty()
    }

    pub fn add(&mut self, lock: &Arc<LockedModules>, uses: &[ModuleUse]) {
        match self
            .of_roots
            .iter_mut()
            .find(|(known, _)| Arc::ptr_eq(known, lock))
        {
            Some((_, known)) => known.extend_from_slice(uses),
            None => self
                .of_roots
                .extend((!uses.is_empty()).then(|| (lock.clone(), uses.to_vec()))),
        }
    }

    /// Without a full lock, a root's modules are left to the tool. Code that cannot be read is a gap.
    pub fn add_root(&mut self, root: &Root, env: &Environment) {
        if let Some((lock, own)) = root
            .locked_modules()
            .and_then(|lock| Some((lock, root.own_code(env).ok()?)))
        {
            self.add(&lock, &own.uses);
        }
    }

    /// What the lock of `here` has for a SPEC, or else what its source has.
    pub fn add_spec(&mut self, spec: &ModuleSpec, here: &Root, settings: &Settings) -> Result<()> {
        let (lock, parsed) = (
            here.locked_modules().unwrap_or_default(),
            RemoteModule::of_spec(spec, &here.engine),
        );
        let location = Location {
            path: PathBuf::from("the command line"),
            line: 1,
        };
        let reader = ModuleReader::Engine(here.engine.clone());
        let own = here
            .own_code(&settings.env)
            .map_or(&[][..], |own| &own.uses);
        let is_named = |(key, entry): &(&ModuleKey, &LockedModule)| {
            spec_names_module(spec, &key.address) && spec.admits(&entry.release(key).version)
        };
        let locked = lock.iter().filter(is_named).map(|(key, _)| {
            let remote = parsed.clone().ok();
            let folder = remote
                .as_ref()
                .map(|remote| remote.folder.clone())
                .unwrap_or_default();
            let named = ModuleUse {
                key: key.clone(),
                folder,
                remote,
                reader: reader.clone(),
                location: location.clone(),
                is_direct: true,
                policy: here.policy.clone(),
            };
            own.iter()
                .find(|used| used.key == *key)
                .cloned()
                .unwrap_or(named)
        });
        let mut uses = Vec::from_iter(locked);
        if uses.is_empty() {
            let used = ModuleUse::new(
                parsed.map_err(|error| error.with_kind(ErrorKind::Usage))?,
                reader,
                location,
            );
            check_may_take_unlocked(settings, &used.key)?;
            uses.push(used.under(&here.policy));
        }
        self.named.push((lock, uses));
        Ok(())
    }

    /// With `replace`, each is fetched again.
    pub fn fetch(self, sources: &Sources, replace: bool) -> InstalledModules {
        let options = FetchOptions {
            force: replace,
            sha256: None,
        };
        let mut fetched = InstalledModules::default();
        let groups = self
            .of_roots
            .into_iter()
            .map(|group| (group, false))
            .chain(self.named.into_iter().map(|group| (group, true)));
        for ((lock, uses), takes_unlocked) in groups {
            let get = |used: &ModuleUse| {
                let wanted = used.wanted();
                let entry = match (lock.get(&used.key), &used.remote) {
                    (Some(entry), _) => entry.clone(),
                    (None, Some(remote)) if takes_unlocked => {
                        // Choosing a version asks the source before anything is fetched.
                        wanted.check_policy(None)?;
                        sources.network.check_mirror_age(&used.policy)?;
                        let version =
                            newest_module_version(sources, remote, None, (&used.policy, None))?;
                        fetch_unlocked_module(sources, &wanted, version.as_ref(), None)?
                    }
                    (None, _) => {
                        wanted.check_policy(None)?;
                        return Ok(None);
                    }
                };
                let module = fetch_module(sources, &wanted, &entry, options)?;
                needs_of(
                    &Files::on_disk(),
                    used,
                    &module,
                    &entry,
                    &sources.settings.env,
                )
                .map(|(needs, calls)| Some((module, needs, calls)))
            };
            let visit = |used: &ModuleUse| match get(used) {
                Ok(Some((module, needs, calls))) => (Ok(Some((module, needs))), calls),
                other => (other.map(|_| None), Vec::new()),
            };
            for (used, outcome) in visit_all(uses, visit)
                .map_err(|error| fetched.errors.push(error))
                .unwrap_or_default()
            {
                match outcome {
                    Ok(Some((module, needs))) => {
                        fetched.has_gaps |= !needs.gaps.is_empty();
                        fetched
                            .modules
                            .insert(module.receipt.release.clone(), module.clone());
                        fetched.by_key.insert(used.key, module);
                    }
                    Ok(None) => fetched.unlocked.push(used),
                    Err(error) => fetched.errors.push(error),
                }
            }
        }
        fetched
    }
}
