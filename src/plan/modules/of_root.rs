//! A root's remote modules and providers under a full lock, from its own files and the lock alone.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::{Environment, Error, Result};
use iacup_shims::model::{ModuleKey, ModuleRelease, Tool};
use iacup_shims::project::{
    LockedModule, LockedModules, ModuleFiles, ModuleGap, ModuleNeeds, RequiredProviders,
    Requirement, Unit,
};

use super::{Kustomization, ModuleReader, ModuleUse, Unlockable, uses_in, visit_all};
use crate::plan::{Root, RootKind};
use crate::sources::RemoteModule;
use crate::trust::hashing;

/// What a root's own files say, with its local modules.
#[derive(Clone, Default)]
pub struct OwnCode {
    required: RequiredProviders,
    pub uses: Vec<ModuleUse>,
    /// Those of its kustomization. They say nothing about its providers.
    base_gaps: Vec<Unlockable>,
}

#[derive(Clone)]
pub struct UsedModule {
    pub used: ModuleUse,
    /// `None` if the lock lacks it, or lacks this folder of it.
    pub locked: Option<(LockedModule, ModuleNeeds)>,
}

/// A module in use that the lock has, with what its folder needs.
pub struct KnownModule<'a> {
    pub used: &'a ModuleUse,
    pub entry: &'a LockedModule,
    pub needs: &'a ModuleNeeds,
}

#[derive(Clone)]
pub struct RootModules {
    /// Those that its files name, and then those that they call.
    pub modules: Vec<UsedModule>,
    pub required: RequiredProviders,
    /// Those of its kustomization.
    pub base_gaps: Vec<ModuleGap>,
}

impl UsedModule {
    pub fn known(&self) -> Option<KnownModule<'_>> {
        let (entry, needs) = self.locked.as_ref()?;
        Some(KnownModule {
            used: &self.used,
            entry,
            needs,
        })
    }
}

impl KnownModule<'_> {
    pub fn release(&self) -> ModuleRelease {
        self.entry.release(&self.used.key)
    }

    /// The module's `required_version`, at the line of the repository through which it is reached.
    pub fn requirement(&self, engine: &Tool) -> Option<Requirement> {
        let constraint = self.needs.required_version.clone()?;
        Some(Requirement::of_module(
            constraint,
            self.used.location.clone(),
            engine,
        ))
    }
}

impl OwnCode {
    pub fn read(root: &Root, env: &Environment) -> Result<Self> {
        let files = &root.files;
        let dir = &root.path;
        let engine = &root.engine;
        let unit = if root.kind == RootKind::Unit {
            Unit::read(files, dir, engine, env)?
        } else {
            None
        };
        let (module, gaps) = match (&unit, root.kind) {
            (Some(unit), _) => unit.module(engine)?,
            (_, RootKind::Module | RootKind::Unit) => {
                (ModuleFiles::in_dir(files, dir, engine)?, Vec::new())
            }
            (_, RootKind::Stack) => (ModuleFiles::default(), vec![ModuleGap::Stack]),
            (_, RootKind::Other) => Default::default(),
        };
        let mut required = RequiredProviders::without_remote_modules(files, &module, engine, true)?;
        let (mut uses, mut unlockable) = uses_in(&required, engine);
        required.gaps.extend(
            gaps.into_iter()
                .filter(|gap| !matches!(gap, ModuleGap::RemoteSource(_))),
        );
        required.has_backend |= unit.as_ref().is_some_and(Unit::has_remote_state);
        if let Some((source, location)) = unit.as_ref().and_then(Unit::remote_source) {
            match RemoteModule::of_unit(&source, engine, env) {
                Ok(remote) => {
                    let reader = ModuleReader::Unit {
                        engine: engine.clone(),
                        dir: dir.clone(),
                        digest: digest(&module, &required, &uses),
                    };
                    uses.insert(0, ModuleUse::new(remote, reader, location));
                }
                Err(error) => unlockable.push((location, error)),
            }
            // The unit's files mean something only together with the module's, which may also hold what they call.
            required.providers.clear();
            required
                .gaps
                .retain(|gap| !matches!(gap, ModuleGap::Missing(_)));
        }
        required.gaps.extend(
            unlockable
                .into_iter()
                .map(|(place, error)| ModuleGap::CannotLock(place, error)),
        );
        let Kustomization { bases, others, .. } = Kustomization::read(files, dir);
        let uses = uses
            .into_iter()
            .chain(bases)
            .map(|used| used.under(&root.policy))
            .collect();
        Ok(Self {
            required,
            uses,
            base_gaps: others,
        })
    }
}

/// Stands for all that a unit's own and generated files can change about what its module needs. It is part of the lock.
fn digest(files: &ModuleFiles, required: &RequiredProviders, calls: &[ModuleUse]) -> String {
    let names = files
        .files
        .iter()
        .filter_map(|file| Some(file.path.file_name()?.to_string_lossy().into_owned()));
    let providers = required
        .providers
        .iter()
        .map(|(address, found)| format!("{address} {}", found.combined()));
    let calls = calls
        .iter()
        .map(|call| format!("{} {} {}", call.key.address, call.key.request, call.folder));
    let lines = BTreeSet::from_iter(names.chain(providers).chain(calls));
    hashing::of_bytes(Vec::from_iter(lines).join("\n")).to_string()[..8].to_owned()
}

impl RootModules {
    /// `unsupported` are the modules that `lock` has just fetched and found that it cannot lock.
    pub fn follow(
        own: &OwnCode,
        lock: &LockedModules,
        unsupported: &BTreeMap<ModuleKey, Error>,
    ) -> Result<Self> {
        let look_up = |used: &ModuleUse| {
            let entry = lock.get(&used.key);
            let needs = entry.and_then(|entry| entry.needs.get(&used.needs_key()));
            (
                entry.cloned().zip(needs.cloned()),
                needs.map(|needs| used.children(needs)).unwrap_or_default(),
            )
        };
        let modules = visit_all(own.uses.clone(), look_up)?
            .into_iter()
            .map(|(used, locked)| UsedModule { used, locked });
        let modules = Vec::from_iter(modules);
        let mut required = own.required.clone();
        let mut base_gaps = Vec::from_iter(
            own.base_gaps
                .iter()
                .cloned()
                .map(|(place, error)| ModuleGap::CannotLock(place, error)),
        );
        for UsedModule { used, locked } in &modules {
            let gaps = if used.reader == ModuleReader::Kustomize {
                &mut base_gaps
            } else {
                &mut required.gaps
            };
            let location = || used.location.clone();
            let Some((entry, needs)) = locked else {
                let why = unsupported.get(&used.key).cloned();
                gaps.push(why.map_or_else(
                    || ModuleGap::NotLocked(location()),
                    |why| ModuleGap::CannotLock(location(), why),
                ));
                continue;
            };
            gaps.extend(needs.gaps.iter().map(|place| {
                let message = format!("iacup cannot lock what {} uses at its {place}", entry.release(&used.key));
                let help = "the tool fetches that unchecked; use another module, or list the root in `allow_gaps`";
                ModuleGap::CannotLock(location(), Error::new(message).help(help))
            }));
            for (address, constraint) in &needs.providers {
                let constraints = &mut required.providers.entry(address.clone()).or_default().0;
                constraints
                    .extend((!constraint.is_empty()).then(|| (constraint.clone(), location())));
            }
        }
        Ok(Self {
            modules,
            required,
            base_gaps,
        })
    }
}
