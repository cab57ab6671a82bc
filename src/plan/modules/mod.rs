//! The remote modules that a root uses: Terraform's `module` blocks, a terragrunt unit's `source` and Kustomize's bases.
//!
//! `needs_of` reads what a folder of one needs in turn. The lock keeps that, so `RootModules` can follow it offline.

mod kustomization;
mod needs;
mod of_root;

use std::collections::BTreeSet;
use std::path::PathBuf;

use iacup_shims::base::{Error, Location, Result};
use iacup_shims::model::{ModuleKey, Tool};
use iacup_shims::project::{LockedModule, ModuleNeeds, RequiredProviders};
use iacup_shims::settings::Policy;
pub use kustomization::{Kustomization, is_kustomization_file};
pub use needs::{module_folder, needs_of};
pub use of_root::{KnownModule, OwnCode, RootModules, UsedModule};

use crate::fetch::WantedModule;
use crate::sources::RemoteModule;
use crate::sys::concurrent;

/// A use of one folder of a remote module.
#[derive(Clone)]
pub struct ModuleUse {
    pub key: ModuleKey,
    pub folder: String,
    /// Its source as it is written. A call that is known only from the lock has none.
    pub remote: Option<RemoteModule>,
    pub reader: ModuleReader,
    /// The line of the repository through which it is reached.
    pub location: Location,
    /// That line names it, and not another remote module.
    pub is_direct: bool,
    /// That of the root that uses it.
    pub policy: Policy,
}

/// The tool that reads a module, which decides what it needs.
#[derive(Clone, PartialEq)]
pub enum ModuleReader {
    Engine(Tool),
    /// Terragrunt lays the unit's own files over the module. Units whose files say the same have the same `digest`.
    Unit {
        engine: Tool,
        dir: PathBuf,
        digest: String,
    },
    Kustomize,
}

/// What could not be locked, at a line of the repository.
pub type Unlockable = (Location, Error);

impl ModuleUse {
    pub fn new(remote: RemoteModule, reader: ModuleReader, location: Location) -> Self {
        Self {
            key: remote.key(),
            folder: remote.folder.clone(),
            remote: Some(remote),
            reader,
            location,
            is_direct: true,
            policy: Policy::default(),
        }
    }

    pub fn under(self, policy: &Policy) -> Self {
        Self {
            policy: policy.clone(),
            ..self
        }
    }

    /// The whole module that this is a use of, as `fetch` takes it.
    pub fn wanted(&self) -> WantedModule {
        WantedModule {
            key: self.key.clone(),
            remote: self.remote.clone(),
            policy: self.policy.clone(),
            used_at: self.location.clone(),
        }
    }

    /// With no `entry`, a registry's module is refused only if the policy forbids all its versions.
    pub fn check_policy(&self, entry: Option<&LockedModule>) -> Result<()> {
        self.wanted().check_policy(entry)
    }

    /// Its key in `LockedModule::needs`, which is part of the lock's format.
    pub fn needs_key(&self) -> String {
        match &self.reader {
            ModuleReader::Engine(engine) => format!("{engine} //{}", self.folder),
            ModuleReader::Unit { engine, digest, .. } => {
                format!("{engine} in unit {digest} //{}", self.folder)
            }
            ModuleReader::Kustomize => format!("kustomize //{}", self.folder),
        }
    }

    /// A remote module that this one calls.
    fn child(&self, key: ModuleKey, folder: String, remote: Option<RemoteModule>) -> Self {
        let reader = match &self.reader {
            ModuleReader::Unit { engine, .. } => ModuleReader::Engine(engine.clone()),
            same => same.clone(),
        };
        Self {
            key,
            folder,
            remote,
            reader,
            location: self.location.clone(),
            is_direct: false,
            policy: self.policy.clone(),
        }
    }

    /// Those that the lock says it calls.
    pub fn children(&self, needs: &ModuleNeeds) -> Vec<Self> {
        needs
            .calls
            .iter()
            .map(|(key, folder)| self.child(key.clone(), folder.clone(), None))
            .collect()
    }
}

/// The remote calls of some code: those that can be locked, and the others.
fn uses_in(required: &RequiredProviders, engine: &Tool) -> (Vec<ModuleUse>, Vec<Unlockable>) {
    let (mut uses, mut others) = (Vec::new(), Vec::new());
    for call in &required.remote_calls {
        match RemoteModule::of_call(call, engine) {
            Ok(remote) => uses.push(ModuleUse::new(
                remote,
                ModuleReader::Engine(engine.clone()),
                call.location.clone(),
            )),
            Err(error) => others.push((call.location.clone(), error)),
        }
    }
    (uses, others)
}

/// Visits `direct`, and then the modules that each visit returns; each folder of a module once, and several at a time.
pub fn visit_all<T: Send>(
    direct: Vec<ModuleUse>,
    visit: impl Fn(&ModuleUse) -> (T, Vec<ModuleUse>) + Sync,
) -> Result<Vec<(ModuleUse, T)>> {
    const DEEPEST: usize = 50;
    let (mut level, mut seen, mut visited) = (direct, BTreeSet::new(), Vec::new());
    for depth in 0.. {
        let policy_of =
            |used: &ModuleUse| Vec::from_iter(used.policy.paths().into_iter().map(PathBuf::from));
        level.retain(|used| seen.insert((used.key.clone(), used.needs_key(), policy_of(used))));
        match level.first() {
            None => break,
            Some(used) if depth == DEEPEST => {
                let error = Error::new(format!(
                    "remote modules are nested more than {DEEPEST} deep, which is the limit"
                ));
                return Err(error.at(&used.location).help("use simpler ones"));
            }
            Some(_) => {}
        }
        let (outcomes, children): (Vec<T>, Vec<_>) =
            concurrent::map(&level, &visit).into_iter().unzip();
        visited.extend(
            std::mem::replace(&mut level, children.concat())
                .into_iter()
                .zip(outcomes),
        );
    }
    Ok(visited)
}
