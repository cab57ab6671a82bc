//! One use of a remote module, and the uses that some code makes.

use std::path::PathBuf;

use iacup_shims::base::{Error, Location, Result};
use iacup_shims::model::{ModuleKey, Tool};
use iacup_shims::project::{LockedModule, ModuleNeeds, RequiredProviders};
use iacup_shims::settings::Policy;

use crate::fetch::WantedModule;
use crate::sources::RemoteModule;

/// A use of one folder of a remote module.
#[derive(Clone)]
pub struct ModuleUse {
    pub key: ModuleKey,
    pub folder: String,
    /// The source as it is written. A call that is known only from the lock has none.
    pub remote: Option<RemoteModule>,
    pub reader: ModuleReader,
    /// The line of the repository through which the module is reached.
    pub location: Location,
    /// Whether that line names this module, and not another remote module that leads to it.
    pub is_direct: bool,
    /// The policy of the root that uses the module.
    pub policy: Policy,
}

/// The tool that reads a module, which decides what the module needs.
#[derive(Clone, PartialEq)]
pub enum ModuleReader {
    Engine(Tool),
    /// Terragrunt lays the unit's own files over the module. Units whose files say the same have
    /// the same `digest`.
    Unit {
        engine: Tool,
        dir: PathBuf,
        digest: String,
    },
    Kustomize,
}

/// The line of something that iacup cannot lock, and the reason.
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

    /// The same use, by a root that has `policy`.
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

    /// Refuses a module that the policy forbids. With no `entry`, a registry's module is refused
    /// only if the policy forbids all its versions.
    pub fn check_policy(&self, entry: Option<&LockedModule>) -> Result<()> {
        self.wanted().check_policy(entry)
    }

    /// The key of this use in `LockedModule::needs`. It is part of the lock's format.
    pub fn needs_key(&self) -> String {
        match &self.reader {
            ModuleReader::Engine(engine) => format!("{engine} //{}", self.folder),
            ModuleReader::Unit { engine, digest, .. } => {
                format!("{engine} in unit {digest} //{}", self.folder)
            }
            ModuleReader::Kustomize => format!("kustomize //{}", self.folder),
        }
    }

    /// The use of a remote module that this one calls.
    pub(super) fn child(
        &self,
        key: ModuleKey,
        folder: String,
        remote: Option<RemoteModule>,
    ) -> Self {
        // A unit's files are laid over its `source` alone.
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

    /// The uses of the remote modules that the lock says this one calls.
    pub fn children(&self, needs: &ModuleNeeds) -> Vec<Self> {
        needs
            .calls
            .iter()
            .map(|(key, folder)| self.child(key.clone(), folder.clone(), None))
            .collect()
    }
}

/// The remote calls of some Terraform code, by whether iacup can lock them.
#[derive(Default)]
pub struct RemoteCalls {
    pub uses: Vec<ModuleUse>,
    pub unlockable: Vec<Unlockable>,
}

impl RemoteCalls {
    pub fn of(required: &RequiredProviders, engine: &Tool) -> Self {
        let mut calls = Self::default();
        for call in &required.remote_calls {
            let location = call.location.clone();
            match RemoteModule::of_call(call, engine) {
                Ok(remote) => {
                    let reader = ModuleReader::Engine(engine.clone());
                    calls.uses.push(ModuleUse::new(remote, reader, location));
                }
                Err(error) => calls.unlockable.push((location, error)),
            }
        }
        calls
    }
}
