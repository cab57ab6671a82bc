//! The remote modules of a full lock.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, ErrorKind, Files, Result};
use iacup_shims::model::ModuleKey;
use iacup_shims::project::{LockedModule, LockedModules, ModuleNeeds};
use iacup_shims::resolve::best_module_version;
use iacup_shims::settings::Policy;

use super::moves::LockItem;
use crate::fetch::{FetchOptions, fetch_module, fetch_unlocked_module, is_cut_off};
use crate::plan::{
    LockOptions, ModuleUse, Moves, Root, RootModules, UsedModule, lock_file_for, needs_of,
    newest_module_version, visit_all,
};
use crate::sources::{ModuleOrigin, RemoteModule, Sources};
use crate::sys::{Once, concurrent};

#[derive(Default)]
pub struct PlannedModules {
    /// Those that the roots use, with only the folders that they use.
    pub wanted: LockedModules,
    /// Those that turned out to be left to the tool, and why.
    pub unsupported: BTreeMap<ModuleKey, Error>,
    /// Those that `--check` found missing or incomplete, and could not fetch.
    pub missing: BTreeSet<ModuleKey>,
    pub errors: Vec<Error>,
    /// Tags that have moved or gone.
    pub warnings: Vec<Error>,
}

struct Planner<'a> {
    files: &'a Files,
    sources: &'a Sources,
    path: &'a Path,
    old: &'a LockedModules,
    options: &'a LockOptions,
    /// Roots that call the same module share its entry, whose version must then meet all their policies.
    policies: BTreeMap<ModuleKey, Policy>,
    entries: Once<ModuleKey, Result<LockedModule>>,
}

/// Fetches the modules of `roots` as `moves` would lock them, so that what they need counts. A root with no full lock
/// gets those that a fresh `init` would take. Returns the errors, with the roots whose modules stay unknown.
pub fn follow_modules<'a>(
    sources: &Sources,
    roots: &[&'a Root],
    moves: &Moves,
) -> (Vec<Error>, Vec<&'a Root>) {
    let (env, options) = (
        &sources.settings.env,
        LockOptions {
            moves: moves.clone(),
            ..Default::default()
        },
    );
    let (mut sharing, mut errors, mut unknown) = (
        BTreeMap::<PathBuf, Vec<&Root>>::new(),
        Vec::new(),
        Vec::new(),
    );
    for root in roots {
        sharing
            .entry(lock_file_for(&sources.settings, root.lock_path.clone()))
            .or_default()
            .push(root);
    }
    for (path, roots) in sharing {
        let planned = plan(
            &roots[0].files,
            sources,
            &roots,
            &path,
            &roots[0].locked_modules().unwrap_or_default(),
            &options,
        );
        let is_known = |UsedModule { used, locked }: &UsedModule| {
            locked.is_some() || planned.unsupported.contains_key(&used.key)
        };
        for root in roots {
            let follow = |own| RootModules::follow(own, &planned.wanted, &planned.unsupported);
            match planned.errors.is_empty()
                || root
                    .own_code(env)
                    .and_then(follow)
                    .is_ok_and(|it| it.modules.iter().all(is_known))
            {
                true => root.use_modules(&planned.wanted, &planned.unsupported, env),
                false => unknown.push(root),
            }
        }
        errors.extend(planned.errors);
    }
    (errors, unknown)
}

/// `old` are those of the lock at `path`.
pub fn plan(
    files: &Files,
    sources: &Sources,
    roots: &[&Root],
    path: &Path,
    old: &LockedModules,
    options: &LockOptions,
) -> PlannedModules {
    // Code that cannot be read is reported with the root's providers.
    let direct = concurrent::map(roots, |root| {
        root.own_code(&sources.settings.env)
            .map(|own| own.uses.clone())
            .unwrap_or_default()
    });
    let (mut policies, mut plan) = (BTreeMap::<_, Policy>::new(), PlannedModules::default());
    for ModuleUse { key, policy, .. } in direct.iter().flatten() {
        let joined = policies.remove(key).unwrap_or_default().and(policy);
        policies.insert(key.clone(), joined);
    }
    let planner = Planner {
        files,
        sources,
        path,
        old,
        options,
        policies,
        entries: Once::default(),
    };
    let visit = |used: &ModuleUse| match planner.lock(used) {
        Ok((entry, needs, calls)) => (Ok((entry, needs)), calls),
        Err(error) => (Err(error), Vec::new()),
    };
    let mut sources_to_ask = BTreeMap::new();
    for (used, outcome) in visit_all(direct.concat(), visit)
        .map_err(|error| plan.errors.push(error))
        .unwrap_or_default()
    {
        match outcome {
            Ok((entry, needs)) => {
                let entry = LockedModule {
                    needs: BTreeMap::new(),
                    ..entry
                };
                plan.wanted
                    .entry(used.key.clone())
                    .or_insert(entry)
                    .needs
                    .insert(used.needs_key(), needs);
                sources_to_ask.extend(
                    used.remote
                        .filter(|_| options.check)
                        .map(|remote| (used.key, remote)),
                );
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                plan.unsupported.insert(used.key, error);
            }
            Err(error) if options.check && is_cut_off(sources, &error) => {
                plan.missing.insert(used.key);
            }
            Err(error) => plan
                .errors
                .push(used.wanted().explain(error, old.get(&used.key))),
        }
    }
    let ask = |(key, remote): &(ModuleKey, RemoteModule)| {
        let moved = old
            .get(key)
            .map(|locked| sources.modules().moved(remote, locked))
            .transpose();
        moved
            .map(Option::flatten)
            .map_err(|error| error.at(format!("cannot check {key}")))
    };
    for outcome in concurrent::map(&Vec::from_iter(sources_to_ask), ask) {
        outcome
            .map(|warning| plan.warnings.extend(warning))
            .unwrap_or_else(|error| plan.errors.push(error));
    }
    plan
}

impl Planner<'_> {
    fn lock(&self, used: &ModuleUse) -> Result<(LockedModule, ModuleNeeds, Vec<ModuleUse>)> {
        used.check_policy(None)?;
        let entry = self.entries.get(used.key.clone(), || self.entry(used))?;
        let fetched = fetch_module(
            self.sources,
            &used.wanted(),
            &entry,
            FetchOptions::default(),
        );
        let recorded = entry.needs.get(&used.needs_key());
        let (needs, calls) = match (fetched, recorded) {
            // Offline, reuse what the lock says that it needs: that cannot be checked.
            (Err(error), Some(needs)) if is_cut_off(self.sources, &error) => {
                (needs.clone(), used.children(needs))
            }
            (module, _) => needs_of(
                self.files,
                used,
                &*module?,
                &entry,
                &self.sources.settings.env,
            )?,
        };
        Ok((entry, needs, calls))
    }

    fn entry(&self, used: &ModuleUse) -> Result<LockedModule> {
        let ModuleUse {
            key,
            remote,
            policy,
            ..
        } = used;
        let (old, upgrade) = (self.old.get(key), self.options.module_upgrade(&key.address));
        if let (Some(version), Some(_)) = (
            self.options
                .moves
                .modules
                .get(&(self.path.to_owned(), key.clone())),
            remote,
        ) {
            let same = old.filter(|old| version.is_some() && old.version == *version);
            return same.cloned().map_or_else(
                || fetch_unlocked_module(self.sources, &used.wanted(), version.as_ref(), old),
                Ok,
            );
        }
        if let (Some(entry), None) = (
            old.or_else(|| self.under_other_constraint(remote.as_ref()?)),
            upgrade,
        ) {
            return Ok(entry.clone());
        }
        let offline = || {
            Error::unavailable(format!(
                "cannot lock {key}: the module that calls it cannot be fetched"
            ))
            .help("run this with a network")
        };
        let (remote, within) = (remote.as_ref().ok_or_else(offline)?, upgrade.flatten());
        self.sources.network.check_mirror_age(policy)?;
        let version = match (&remote.origin, within) {
            (ModuleOrigin::Registry(_), _) => {
                let in_use = old
                    .or_else(|| self.under_other_constraint(remote))
                    .and_then(|old| old.version.as_ref());
                let limits = (self.policies.get(key).unwrap_or(policy), in_use);
                newest_module_version(
                    self.sources,
                    remote,
                    within.map(str::parse).transpose()?.as_ref(),
                    limits,
                )?
            }
            (_, Some(asked)) if key.reference() != Some(asked) => {
                return Err(Error::new(format!("cannot move {key} to {asked}"))
                    .help("change its `source` first"));
            }
            _ => None,
        };
        fetch_unlocked_module(self.sources, &used.wanted(), version.as_ref(), old)
    }

    /// As in Terraform, a change of `version` keeps the version that is in use if that still fits.
    fn under_other_constraint(&self, remote: &RemoteModule) -> Option<&LockedModule> {
        let ModuleOrigin::Registry(registry) = &remote.origin else {
            return None;
        };
        let entries = || {
            self.old
                .iter()
                .filter(|(key, _)| key.address == registry.address())
                .map(|(_, entry)| entry)
        };
        let best = best_module_version(
            registry.constraint.as_ref(),
            entries().filter_map(|entry| entry.version.as_ref()),
        )?;
        entries().find(|entry| entry.version.as_ref() == Some(&best))
    }
}

impl PlannedModules {
    /// The lock's modules from now on. What no root of this run uses goes if `may_drop` allows it.
    pub(super) fn merged_into(
        &self,
        old: &LockedModules,
        may_drop: impl Fn(LockItem) -> bool,
        details: &mut Vec<String>,
    ) -> LockedModules {
        let mut new = old.clone();
        let may_drop = |key: &ModuleKey, folder: &String| {
            self.missing.is_empty() && may_drop(LockItem::ModuleFolder(key.clone(), folder.clone()))
        };
        for (key, entry) in &mut new {
            entry.needs.retain(|folder, _| !may_drop(key, folder));
        }
        for (key, entry) in old.iter().filter(|(key, _)| !self.wanted.contains_key(key)) {
            if new[key].needs.is_empty()
                && (!entry.needs.is_empty() || may_drop(key, &String::new()))
            {
                new.remove(key);
                details.push(format!("{key}: no longer needed"));
            } else if new[key] != *entry {
                details.push(format!("{key}: some of its folders are no longer in use"));
            }
        }
        details.extend(self.missing.iter().map(|key| format!("{key}: not locked")));
        let describe = |entry: &LockedModule| {
            let content = entry
                .commit
                .as_ref()
                .map_or(entry.hash.to_string(), |commit| {
                    format!("commit {}", commit.short())
                });
            entry
                .version
                .as_ref()
                .map_or(content.clone(), |version| format!("{version} ({content})"))
        };
        for (key, entry) in &self.wanted {
            let (mut entry, before) = (entry.clone(), old.get(key));
            if let Some(kept) = new.get(key).filter(|kept| kept.hash == entry.hash) {
                entry.needs = kept.needs.clone().into_iter().chain(entry.needs).collect();
            }
            details.extend(match before {
                None => Some(format!("{key}: {}", describe(&entry))),
                Some(before) if describe(before) != describe(&entry) => Some(format!(
                    "{key}: {} -> {}",
                    describe(before),
                    describe(&entry)
                )),
                Some(before) => (*before != entry)
                    .then(|| format!("{key}: its folders in use, or what they need, have changed")),
            });
            new.insert(key.clone(), entry);
        }
        new
    }
}
