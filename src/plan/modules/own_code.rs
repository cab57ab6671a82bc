//! The remote modules and providers that a root's own files name.

use std::collections::BTreeSet;

use iacup_shims::base::{Environment, Result};
use iacup_shims::project::{ModuleFiles, ModuleGap, RequiredProviders, Unit};

use super::kustomization::Kustomization;
use super::module_use::{ModuleReader, ModuleUse, RemoteCalls, Unlockable};
use crate::plan::{Root, RootKind};
use crate::sources::RemoteModule;
use crate::trust::hashing;

/// What a root's own files say, with its local modules.
#[derive(Clone, Default)]
pub struct OwnCode {
    pub(super) required: RequiredProviders,
    pub uses: Vec<ModuleUse>,
    /// What cannot be locked in the root's kustomization. That says nothing about its providers.
    pub(super) base_gaps: Vec<Unlockable>,
}

impl OwnCode {
    pub fn read(root: &Root, env: &Environment) -> Result<Self> {
        let unit = if root.kind == RootKind::Unit {
            Unit::read(&root.files, &root.path, &root.engine, env)?
        } else {
            None
        };
        let mut code = TerraformCode::read(root, unit.as_ref())?;
        if let Some(unit) = &unit {
            code.add_unit(root, unit, env);
        }

        let mut required = code.required;
        for (location, error) in code.calls.unlockable {
            required.gaps.push(ModuleGap::CannotLock(location, error));
        }

        let kustomization = Kustomization::read(&root.files, &root.path);
        let uses = code.calls.uses.into_iter().chain(kustomization.bases);
        Ok(Self {
            required,
            uses: uses.map(|used| used.under(&root.policy)).collect(),
            base_gaps: kustomization.others,
        })
    }
}

/// The part of a root's own code that the engine reads.
struct TerraformCode {
    module: ModuleFiles,
    required: RequiredProviders,
    calls: RemoteCalls,
}

impl TerraformCode {
    fn read(root: &Root, unit: Option<&Unit<'_>>) -> Result<Self> {
        let engine = &root.engine;
        let (module, gaps) = match unit {
            Some(unit) => unit.module(engine)?,
            None => module_without_unit(root)?,
        };

        let mut required =
            RequiredProviders::without_remote_modules(&root.files, &module, engine, true)?;
        // A unit's remote source becomes a use, and so is no gap.
        for gap in gaps {
            if !matches!(gap, ModuleGap::RemoteSource(_)) {
                required.gaps.push(gap);
            }
        }

        let calls = RemoteCalls::of(&required, engine);
        Ok(Self {
            module,
            required,
            calls,
        })
    }

    /// Adds the backend and the remote `source` of the unit's configuration.
    fn add_unit(&mut self, root: &Root, unit: &Unit<'_>, env: &Environment) {
        self.required.has_backend |= unit.has_remote_state();
        let Some((source, location)) = unit.remote_source() else {
            return;
        };

        match RemoteModule::of_unit(&source, &root.engine, env) {
            Ok(remote) => {
                let reader = ModuleReader::Unit {
                    engine: root.engine.clone(),
                    dir: root.path.clone(),
                    digest: self.digest(),
                };
                let used = ModuleUse::new(remote, reader, location);
                self.calls.uses.insert(0, used);
            }
            Err(error) => self.calls.unlockable.push((location, error)),
        }

        // The unit's files mean something only together with those of its source, which may also
        // hold the folders that they call.
        self.required.providers.clear();
        self.required
            .gaps
            .retain(|gap| !matches!(gap, ModuleGap::Missing(_)));
    }

    /// A short hash of all that a unit's own and generated files can change about what its source
    /// needs. It is part of the lock's format.
    fn digest(&self) -> String {
        let mut lines = BTreeSet::new();
        for file in &self.module.files {
            if let Some(name) = file.path.file_name() {
                lines.insert(name.to_string_lossy().into_owned());
            }
        }
        for (address, provider) in &self.required.providers {
            lines.insert(format!("{address} {}", provider.combined()));
        }
        for ModuleUse { key, folder, .. } in &self.calls.uses {
            lines.insert(format!("{} {} {folder}", key.address, key.request));
        }

        let lines: Vec<String> = lines.into_iter().collect();
        let hash = hashing::of_bytes(lines.join("\n")).to_string();
        hash[..8].to_owned()
    }
}

/// The module of a root that terragrunt does not assemble, and the gaps in it.
fn module_without_unit(root: &Root) -> Result<(ModuleFiles, Vec<ModuleGap>)> {
    match root.kind {
        RootKind::Module | RootKind::Unit => {
            let module = ModuleFiles::in_dir(&root.files, &root.path, &root.engine)?;
            Ok((module, Vec::new()))
        }
        RootKind::Stack => Ok((ModuleFiles::default(), vec![ModuleGap::Stack])),
        RootKind::Other => Ok((ModuleFiles::default(), Vec::new())),
    }
}
