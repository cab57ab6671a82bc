//! The remote modules that a full lock should have. Each is fetched, since only its files tell
//! which providers, engine and further modules it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use iacup_shims::base::{Error, ErrorKind, Files, Result};
use iacup_shims::model::{ModuleKey, Request, Version};
use iacup_shims::project::{LockedModule, LockedModules, ModuleNeeds};
use iacup_shims::settings::{Policy, Settings};

use super::held_modules::HeldModules;
use super::neighbours::Neighbours;
use super::{LockOptions, ModuleMove};
use crate::fetch::{FetchOptions, fetch_module, fetch_unlocked_module, is_cut_off};
use crate::plan::{
    EntryId, EntryKey, Inventory, ModuleUse, Prefer, Root, choose_module_version, needs_of,
    visit_all,
};
use crate::sources::{ModuleOrigin, RemoteModule, Sources};
use crate::sys::{Once, concurrent};

#[derive(Default)]
pub struct ResolvedModules {
    /// The modules that the roots use, with only the folders that they use.
    pub wanted: LockedModules,
    /// The modules that turned out to be left to the tool, and why.
    pub unsupported: BTreeMap<ModuleKey, Error>,
    /// The modules that `--check` found missing or incomplete, and could not fetch.
    pub missing: BTreeSet<ModuleKey>,
    pub errors: Vec<Error>,
    /// One for each tag that has moved or gone.
    pub warnings: Vec<Error>,
}

/// What has a say in a module's version, besides the roots that a command covers.
pub struct ModuleContext<'a> {
    pub neighbours: Neighbours<'a>,
    pub held: HeldModules,
}

impl<'a> ModuleContext<'a> {
    pub fn new(settings: &'a Settings, inventory: &Inventory) -> Self {
        Self {
            neighbours: Neighbours::of(settings, inventory),
            held: HeldModules::default(),
        }
    }
}

/// Works out the modules of one `iacup.lock`.
pub struct ModuleResolver<'a> {
    sources: &'a Sources,
    lock: &'a Path,
    old: &'a LockedModules,
    options: &'a LockOptions,
    context: &'a ModuleContext<'a>,
    /// Roots that call the same module share its entry, whose version must meet all their policies.
    policies: BTreeMap<ModuleKey, Policy>,
    entries: Once<ModuleKey, Result<LockedModule>>,
}

/// A module's entry, and what the folder that is in use needs.
struct LockedFolder {
    entry: LockedModule,
    needs: ModuleNeeds,
    calls: Vec<ModuleUse>,
}

impl<'a> ModuleResolver<'a> {
    /// `old` are the modules that the file at `lock` has today.
    pub fn new(
        sources: &'a Sources,
        lock: &'a Path,
        old: &'a LockedModules,
        options: &'a LockOptions,
        context: &'a ModuleContext<'a>,
    ) -> Self {
        Self {
            sources,
            lock,
            old,
            options,
            context,
            policies: BTreeMap::new(),
            entries: Once::default(),
        }
    }

    pub fn resolve(mut self, roots: &[Arc<Root>]) -> ResolvedModules {
        let env = &self.sources.settings.env;
        // Code that cannot be read is reported with the root's providers.
        let of_roots = concurrent::map(roots, |root| match root.own_code(env) {
            Ok(code) => code.uses.clone(),
            Err(_) => Vec::new(),
        });
        let direct: Vec<ModuleUse> = of_roots.into_iter().flatten().collect();
        for used in &direct {
            let policy = self.policies.remove(&used.key).unwrap_or_default();
            self.policies
                .insert(used.key.clone(), policy.and(&used.policy));
        }

        let mut resolved = ResolvedModules::default();
        let files = &roots[0].files;
        let visited = visit_all(direct, |used| match self.lock_folder(files, used) {
            Ok(mut folder) => {
                let calls = std::mem::take(&mut folder.calls);
                (Ok(folder), calls)
            }
            Err(error) => (Err(error), Vec::new()),
        });
        let visited = match visited {
            Ok(visited) => visited,
            Err(error) => {
                resolved.errors.push(error);
                return resolved;
            }
        };

        let mut sources_in_use = BTreeMap::new();
        for (used, outcome) in visited {
            match outcome {
                Ok(folder) => {
                    resolved.add(&used, folder);
                    if let Some(remote) = used.remote {
                        sources_in_use.insert(used.key, remote);
                    }
                }
                Err(error) => self.add_failure(used, error, &mut resolved),
            }
        }
        if self.options.check {
            self.look_for_moved_tags(sources_in_use, &mut resolved);
        }
        resolved
    }

    fn add_failure(&self, used: ModuleUse, error: Error, resolved: &mut ResolvedModules) {
        if error.kind() == ErrorKind::Unsupported {
            resolved.unsupported.insert(used.key, error);
        } else if self.options.check && is_cut_off(self.sources, &error) {
            resolved.missing.insert(used.key);
        } else {
            let locked = self.old.get(&used.key);
            resolved.errors.push(used.wanted().explain(error, locked));
        }
    }

    fn look_for_moved_tags(
        &self,
        sources_in_use: BTreeMap<ModuleKey, RemoteModule>,
        resolved: &mut ResolvedModules,
    ) {
        let modules: Vec<_> = sources_in_use.into_iter().collect();
        let outcomes = concurrent::map(&modules, |(key, remote)| {
            let Some(locked) = self.old.get(key) else {
                return Ok(None);
            };
            let moved = self.sources.modules().moved(remote, locked);
            moved.map_err(|error| error.at(format!("cannot check {key}")))
        });
        for outcome in outcomes {
            match outcome {
                Ok(Some(warning)) => resolved.warnings.push(warning),
                Ok(None) => {}
                Err(error) => resolved.errors.push(error),
            }
        }
    }

    fn lock_folder(&self, files: &Files, used: &ModuleUse) -> Result<LockedFolder> {
        let wanted = used.wanted();
        // Calls share an entry and its failure, so a refusal that is this call's own comes first.
        wanted.check_policy(None)?;
        let entry = self.entries.get(used.key.clone(), || self.entry(used))?;

        let module = match fetch_module(self.sources, &wanted, &entry, FetchOptions::default()) {
            Ok(module) => module,
            Err(error) => {
                // Offline, what the lock says that the folder needs cannot be checked, and is kept.
                if is_cut_off(self.sources, &error)
                    && let Some(needs) = entry.needs.get(&used.needs_key()).cloned()
                {
                    let calls = used.children(&needs);
                    return Ok(LockedFolder {
                        entry,
                        needs,
                        calls,
                    });
                }
                return Err(error);
            }
        };
        let folder = needs_of(files, used, &module, &entry, &self.sources.settings.env)?;
        Ok(LockedFolder {
            entry,
            needs: folder.needs,
            calls: folder.calls,
        })
    }

    /// The entry for a call: the one that is locked, unless the command moves it or there is none.
    fn entry(&self, used: &ModuleUse) -> Result<LockedModule> {
        let key = &used.key;
        let old = self.old.get(key);
        let id = EntryId {
            key: EntryKey::Module(key.clone()),
            lock: self.lock.to_owned(),
        };
        let fetch = |version: Option<&Version>| {
            fetch_unlocked_module(self.sources, &used.wanted(), version, old)
        };

        if let Some(wanted) = self.options.preferred.modules.get(&id)
            && used.remote.is_some()
        {
            return match (wanted, old) {
                (ModuleMove::ToHeadOfBranch, _) => fetch(None),
                (ModuleMove::ToVersion(version), Some(old))
                    if old.version.as_ref() == Some(version) =>
                {
                    Ok(old.clone())
                }
                (ModuleMove::ToVersion(version), _) => fetch(Some(version)),
            };
        }

        let upgrade = self.options.upgrade_of_module(&key.address);
        if upgrade.is_none()
            && let Some(old) = old
        {
            return Ok(old.clone());
        }
        let Some(remote) = &used.remote else {
            let error = Error::unavailable(format!(
                "cannot lock {key}: the module that calls it cannot be fetched"
            ));
            return Err(error.help("run this with a network"));
        };

        let asked = upgrade.as_ref().and_then(|upgrade| upgrade.within);
        let within = version_to_move_to(key, remote, asked)?;
        let prefer = match upgrade {
            Some(_) => Prefer::Newest(within.as_ref()),
            None => Prefer::Published(self.sources.settings.host),
        };
        let mut policy = self.policies.get(key).unwrap_or(&used.policy).clone();
        if let ModuleOrigin::Registry(_) = remote.origin {
            policy = self.context.neighbours.join_policies(&id, policy);
        }
        let limit = self.context.held.limit_on(&id);
        let version =
            choose_module_version(self.sources, remote, &policy, self.old, limit, prefer)?;

        // Another call may have that version locked, under another constraint.
        if upgrade.is_none()
            && let Some(version) = &version
            && let Some(entry) = self.locked_release(&key.address, version)
        {
            return Ok(entry.clone());
        }
        fetch(version.as_ref())
    }

    fn locked_release(&self, address: &str, version: &Version) -> Option<&LockedModule> {
        self.old
            .iter()
            .find(|(key, entry)| key.address == address && entry.version.as_ref() == Some(version))
            .map(|(_, entry)| entry)
    }
}

/// The version in a SPEC of `lock --upgrade`, as a constraint on a registry's module. Any other
/// module has its version in its `source`, which `lock` does not edit.
fn version_to_move_to(
    key: &ModuleKey,
    remote: &RemoteModule,
    asked: Option<&str>,
) -> Result<Option<Request>> {
    let Some(asked) = asked else {
        return Ok(None);
    };
    if let ModuleOrigin::Registry(_) = remote.origin {
        return Ok(Some(Request::Constraint(asked.parse()?)));
    }
    if key.reference() != Some(asked) {
        let error = Error::new(format!("cannot move {key} to {asked}"));
        return Err(error.help("change its `source` first"));
    }
    Ok(None)
}

impl ResolvedModules {
    fn add(&mut self, used: &ModuleUse, folder: LockedFolder) {
        let without_folders = LockedModule {
            needs: BTreeMap::new(),
            ..folder.entry
        };
        let entry = self
            .wanted
            .entry(used.key.clone())
            .or_insert(without_folders);
        entry.needs.insert(used.needs_key(), folder.needs);
    }
}
