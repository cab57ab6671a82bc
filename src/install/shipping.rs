//! What a mirror or an image must hold. Unlike an install, it does not depend on what this machine happens to have.

use iacup_shims::Result;
use iacup_shims::launch::data_dir;
use iacup_shims::pins::Search;
use iacup_shims::platform::Platform;
use iacup_shims::resolve::Demand;
use iacup_shims::text::{joined, shown};
use iacup_shims::version::{Request, Version};

use super::Batch;
use crate::manager::Manager;
use crate::project::Directory;
use crate::providers::{Configuration, Engine, Want, lock_file};

impl Manager {
    /// The locked version, else the newest published. `None` for a program on PATH.
    pub fn version_to_ship(&self, demand: &Demand) -> Result<Option<Version>> {
        if demand.deciding_pin().request == Request::System && demand.locked().is_none() {
            return Ok(None);
        }
        match demand.fixed_version()?.map_or_else(|| self.settle(demand, false), Ok) {
            Err(_) if self.context.config.offline => self.version_of(demand).map(Some),
            version => version.map(Some),
        }
    }

    /// Like `batch_of`, with the providers that no lock names yet, and without the roots that exclude `machine`.
    pub fn batch_to_ship<'a>(
        &self,
        search: &Search<'_>,
        directories: impl IntoIterator<Item = &'a Directory>,
        machine: Platform,
    ) -> Batch {
        let is_included = |directory: &&Directory| {
            let manifests = search.manifests(&directory.path).unwrap_or_default();
            let excluding = manifests
                .iter()
                .find_map(|manifest| manifest.platforms.as_ref())
                .filter(|platforms| !platforms.contains(&machine));
            excluding
                .inspect(|platforms| {
                    self.terminal.warn(format!(
                        "skipping {} for {machine}: its platforms are {}",
                        shown(&directory.path),
                        joined(*platforms)
                    ))
                })
                .is_none()
        };
        let directories: Vec<&Directory> = directories.into_iter().filter(is_included).collect();
        let mut batch = self.batch_of(search, directories.iter().copied(), machine);
        for directory in directories.into_iter().filter(|directory| directory.is_module) {
            match self.unlocked_providers(search, directory, machine) {
                Ok(wants) => batch.providers.extend(wants),
                Err(error) => batch.errors.push(error),
            }
        }
        batch.deduplicated()
    }

    fn unlocked_providers(
        &self,
        search: &Search<'_>,
        directory: &Directory,
        machine: Platform,
    ) -> Result<Vec<(Want, Engine)>> {
        let (dir, tool) = (&directory.path, &directory.engine);
        let engine = self.engine_on(directory, machine)?;
        let pinned = Want::of_directory(search, dir, &engine)?;
        let has_lock_file = !engine.is_legacy() && dir.join(lock_file::FILE_NAME).exists();
        let configuration = match Configuration::read(dir, tool, &data_dir(dir, &self.context.env), false) {
            Err(error) if has_lock_file || engine.is_legacy() => {
                Configuration { gaps: vec![error.summary()], ..Configuration::default() }
            }
            configuration => configuration?,
        };
        if let Some(gap) = configuration.gaps.first().filter(|_| !has_lock_file) {
            self.terminal.warn(format!("{} may need more providers than are known: {gap}", shown(dir)));
        }
        let mut wants = Vec::new();
        for (address, required) in configuration.providers {
            let constraint = required.combined();
            let serves = |want: &Want| match engine.is_before(13) {
                true => want.address.name() == address.name(),
                false => {
                    want.address == address
                        && (engine.is_legacy()
                            || want.version.as_ref().is_some_and(|version| constraint.holds_for(version)))
                }
            };
            if !pinned.iter().any(serves) && !self.cli_config(tool).is_in_own_folder(&address, tool) {
                wants.push((Want::new(address, constraint, required.origin()), engine.clone()));
            }
        }
        Ok(wants)
    }
}
