//! The providers that a root module needs, with those of every module that it calls.

mod fetched;
pub(super) mod module;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

pub use fetched::{Fetched as FetchedModule, read as fetched_modules};
pub use module::Call;
use module::Module;
use walk::Walk;

use super::{ModuleFiles, Unit};
use crate::base::{Error, Files, Location, Result};
use crate::model::{Origin, ProviderAddress, ProviderConstraint, Request, Tool, Version};

/// Each constraint on one provider, and where it is written.
#[derive(Debug, Clone, Default)]
pub struct RequiredProvider(pub Vec<(ProviderConstraint, Location)>);

impl RequiredProvider {
    pub fn combined(&self) -> ProviderConstraint {
        ProviderConstraint::all_of(self.0.iter().map(|(constraint, _)| constraint))
    }

    pub fn origin(&self) -> Origin {
        self.0.first().map_or(Origin::Path, |(_, location)| {
            Origin::Module(location.clone())
        })
    }

    /// What the modules together ask for.
    pub fn request(&self) -> Request {
        Request::Provider(self.combined())
    }

    /// Adds to `error` the constraints that `version` breaks, or with no version, all of them.
    pub fn explain(&self, error: Error, version: Option<&Version>) -> Error {
        let blocking = self
            .0
            .iter()
            .filter(|(constraint, _)| version.is_none_or(|version| !constraint.holds_for(version)));
        blocking.fold(error, |error, (constraint, location)| {
            error.note(format!("{location} requires {constraint}"))
        })
    }
}

/// Why a root may need more providers than were found.
#[derive(Debug, Clone, PartialEq)]
pub enum ModuleGap {
    /// A call of a remote module.
    NotFetched(Location),
    /// A call of a local module, or a terragrunt `source`, whose folder is not there.
    Missing(Location),
    /// A terragrunt `source` that is not a folder on this machine.
    RemoteSource(Location),
    /// A terragrunt `include`, `source` or `generate`, by that word, which iacup cannot evaluate.
    NotEvaluated(&'static str, Location),
    Stack,
    /// A remote module that a full lock does not have.
    NotLocked(Location),
    /// A source that iacup leaves to the tool, and why.
    CannotLock(Location, Error),
    Unreadable(Error),
    /// `init -upgrade` or `-from-module` is about to replace the modules.
    AboutToChange,
}

#[derive(Debug, Clone, Default)]
pub struct RequiredProviders {
    pub providers: BTreeMap<ProviderAddress, RequiredProvider>,
    pub gaps: Vec<ModuleGap>,
    /// Each call of a remote module, fetched or not.
    pub remote_calls: BTreeSet<Call>,
    /// The state is kept by a backend, so it may need providers that no module names.
    pub has_backend: bool,
    /// The folders of the modules that it calls, however deep.
    pub modules: BTreeSet<PathBuf>,
    /// The folders of the local modules that only its tests call.
    pub test_modules: BTreeSet<PathBuf>,
}

impl RequiredProviders {
    /// For callers that go on, and leave the error for Terraform to report.
    pub fn unreadable(error: Error) -> Self {
        Self {
            gaps: vec![ModuleGap::Unreadable(error)],
            ..Self::default()
        }
    }

    /// Adds the providers of another root that shares this one's lock file.
    pub fn add(&mut self, other: Self) {
        for (address, required) in other.providers {
            self.providers
                .entry(address)
                .or_default()
                .0
                .extend(required.0);
        }
        self.gaps.extend(other.gaps);
        self.has_backend |= other.has_backend;
    }

    /// Those of the module in `dir`, as the engine reads it. Remote modules are read from `data_dir` if they were
    /// fetched for today's `source` and `version`; `just_fetched` skips that check.
    pub fn read(
        files: &Files,
        dir: &Path,
        engine: &Tool,
        data_dir: &Path,
        just_fetched: bool,
    ) -> Result<Self> {
        let module = ModuleFiles::in_dir(files, dir, engine)?;
        Walk::new(files, dir, engine, fetched::read(data_dir), just_fetched).root(&module, true)
    }

    /// Those of the module that terragrunt assembles for `unit`.
    pub fn of_unit(files: &Files, unit: &Unit<'_>, engine: &Tool, data_dir: &Path) -> Result<Self> {
        let (module, gaps) = unit.module(engine)?;
        let walk = Walk::new(files, unit.dir(), engine, fetched::read(data_dir), false);
        let mut required = walk.root(&module, true)?;
        required.gaps.splice(..0, gaps);
        required.has_backend |= unit.has_remote_state();
        Ok(required)
    }

    /// The providers of `module` and of the local modules that it calls. No remote module is read,
    /// and none is a gap.
    pub fn without_remote_modules(
        files: &Files,
        module: &ModuleFiles,
        engine: &Tool,
        with_tests: bool,
    ) -> Result<Self> {
        let walk = Walk::new(files, Path::new(""), engine, Vec::new(), false);
        let mut required = walk.root(module, with_tests)?;
        required
            .gaps
            .retain(|gap| !matches!(gap, ModuleGap::NotFetched(_)));
        Ok(required)
    }

    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
    }
}

/// The calls of the module in `dir`, by the names in Terraform's keys. A root's include those of its tests.
pub fn calls_of(
    files: &Files,
    dir: &Path,
    engine: &Tool,
    is_root: bool,
) -> Result<BTreeMap<String, Call>> {
    let module = ModuleFiles::in_dir(files, dir, engine)?;
    let mut calls = Module::read(files, &module)?.calls;
    if is_root {
        calls.extend(Module::of_tests(files, &module.dirs, engine)?.calls);
    }
    Ok(calls)
}
