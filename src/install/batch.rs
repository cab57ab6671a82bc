//! Everything that a command's SPECs, or a repository's directories, come to.

use std::collections::BTreeSet;
use std::path::Path;

use iacup_shims::pins::{Origin, Search};
use iacup_shims::platform::Platform;
use iacup_shims::provider::Source;
use iacup_shims::resolve::{Demand, Query};
use iacup_shims::tool::Tool;
use iacup_shims::version::Request;
use iacup_shims::{Error, Result};

use crate::cli::Spec;
use crate::manager::Manager;
use crate::project::{Directory, Survey};
use crate::providers::constraint::ProviderConstraint;
use crate::providers::{Engine, Want};

/// Tools and providers to get, each once, and what could not be worked out.
#[derive(Default)]
pub struct Batch {
    pub tools: Vec<Demand>,
    pub providers: Vec<(Want, Engine)>,
    pub errors: Vec<Error>,
}

impl Batch {
    pub fn add(&mut self, other: Self) {
        self.tools.extend(other.tools);
        self.providers.extend(other.providers);
        self.errors.extend(other.errors);
    }

    pub fn deduplicated(mut self) -> Self {
        let mut seen = BTreeSet::new();
        self.tools.retain(|demand| {
            seen.insert((demand.key.clone(), demand.build, demand.lock.as_ref().map(|lock| lock.path.clone())))
        });
        let mut seen = BTreeSet::new();
        self.providers.retain(|(want, engine)| {
            let hashes =
                want.version.as_ref().map(|version| want.hashes(&want.product().package(version, engine.platform)));
            seen.insert((want.key(), want.version.clone(), engine.platform, hashes))
        });
        self
    }

    pub fn is_empty(&self) -> bool {
        self.tools.is_empty() && self.providers.is_empty() && self.errors.is_empty()
    }
}

impl Manager {
    /// The engine of `directory` on `machine`, asking the source where its version or its build is not yet known.
    pub fn engine_on(&self, directory: &Directory, machine: Platform) -> Result<Engine> {
        let demand = directory.engine_demand().filter(|demand| demand.deciding_pin().request != Request::System);
        let Some(demand) = demand else {
            return Ok(Engine { tool: directory.engine.clone(), version: None, platform: machine });
        };
        let version = self.version_of(demand)?;
        let installed = if machine == self.context.host { demand.installed(&self.context, &version)? } else { None };
        let is_known = demand.build.candidates(machine).len() == 1
            || demand.locked().is_some_and(|locked| locked.platforms.contains(&machine));
        let platform = match installed {
            Some(installed) => installed.package.platform,
            None if is_known => demand.likely_build(machine),
            None => self.artifact_for(demand, &self.release(&demand.tool, &version)?, machine, None)?.package.platform,
        };
        Ok(Engine { tool: directory.engine.clone(), version: Some(version), platform })
    }

    /// What `directories` need on `machine`.
    pub fn batch_of<'a>(
        &self,
        search: &Search<'_>,
        directories: impl IntoIterator<Item = &'a Directory>,
        machine: Platform,
    ) -> Batch {
        let mut batch = Batch::default();
        for directory in directories {
            batch.tools.extend(directory.needs.iter().filter_map(|need| need.demand.clone().ok()));
            let wants = |engine: &Engine| Want::of_directory(search, &directory.path, engine);
            // Most directories have no providers, and need no engine settled for them.
            let unknown = Engine { tool: directory.engine.clone(), version: None, platform: machine };
            if wants(&unknown).is_ok_and(|wants| wants.is_empty()) {
                continue;
            }
            match self.engine_on(directory, machine).and_then(|engine| Ok((wants(&engine)?, engine))) {
                Ok((mut wants, engine)) => {
                    wants.retain(|want| !self.cli_config(&engine.tool).is_in_own_folder(&want.address, &engine.tool));
                    batch.providers.extend(wants.into_iter().map(|want| (want, engine.clone())));
                }
                Err(error) => batch.errors.push(error),
            }
        }
        batch.deduplicated()
    }

    /// What `specs` mean in the working directory, on `machine`.
    pub fn batch_of_specs(&self, search: &Search<'_>, specs: &[Spec], machine: Platform) -> Batch {
        let (mut batch, dir) = (Batch::default(), &self.context.cwd);
        for spec in specs {
            let outcome = match spec {
                Spec::Tool(tool, request) => self
                    .demand_of_spec(search, Query { request: request.clone(), ..Query::new(tool, dir) })
                    .map(|demand| batch.tools.push(demand)),
                Spec::Provider(source, request) => {
                    self.want_of_spec(search, source, request.as_ref(), machine).map(|want| batch.providers.push(want))
                }
            };
            batch.errors.extend(outcome.err());
        }
        batch.deduplicated()
    }

    /// A provider's SPEC takes the registry and the build of the engine that applies here, and this directory's lock.
    pub fn want_of_spec(
        &self,
        search: &Search<'_>,
        source: &Source,
        request: Option<&ProviderConstraint>,
        machine: Platform,
    ) -> Result<(Want, Engine)> {
        let dir: &Path = &self.context.cwd;
        let directory = Survey::here(search);
        let demand = directory.engine_demand();
        let mut engine = Engine::offline(&self.context, &directory.engine, demand);
        if machine != self.context.host {
            engine.platform = demand.map_or(machine, |demand| demand.likely_build(machine));
        }
        let address = source.for_engine(&engine.tool);
        let fits = |want: &Want| {
            request.is_none_or(|request| want.version.as_ref().is_some_and(|version| request.exact() == Some(version)))
        };
        let pinned =
            Want::of_directory(search, dir, &engine)?.into_iter().find(|want| want.address == address && fits(want));
        Ok((
            pinned.unwrap_or_else(|| Want::new(address, request.cloned().unwrap_or_default(), Origin::CommandLine)),
            engine,
        ))
    }

    /// The tools that `batch` installs, for which shims should exist.
    pub fn ensure_shims(&self, batch: &Batch) -> Result<()> {
        let tools: BTreeSet<&Tool> = batch
            .tools
            .iter()
            .filter(|demand| !self.context.home.builds(demand.product()).is_empty())
            .map(|demand| &demand.tool)
            .collect();
        tools.into_iter().try_for_each(|tool| self.store.ensure_shim(tool).map(drop))
    }
}
