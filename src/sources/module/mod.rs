//! Remote modules, from a registry, Git or a web address.

mod current;
mod download;
mod git;
mod registry;
mod remote;
mod spelling;
mod web;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use download::ModuleDownload;
pub use git::{GitSource, Refs, Target, VersionTag};
use iacup_shims::base::{Error, Result};
use iacup_shims::model::{ModuleKey, ModuleRelease, Timestamp, Tool, Version};
use iacup_shims::project::LockedModule;
pub use remote::{ModuleOrigin, RegistryModule, RemoteModule, spec_names_module};
pub use spelling::clean_folder;
use url::Url;

use super::{Sources, dates};
use crate::net::{Failure, Reply, Secret};
use crate::store::InstalledModule;
use crate::sys::Once;

/// What has been fetched during this run.
#[derive(Default)]
pub struct FetchedModules {
    tokens: Once<(String, Tool), Result<Option<Secret>>>,
    replies: Once<Url, Result<Reply, Failure>>,
    refs: Once<String, Result<Arc<Refs>>>,
    /// The lock entries that were made, by address and by version or request.
    locked: Once<(String, String), Result<LockedModule>>,
    installed: Once<ModuleRelease, Result<Arc<InstalledModule>>>,
}

pub struct ModuleSource<'a> {
    pub(super) sources: &'a Sources,
    pub(super) fetched: &'a FetchedModules,
}

impl ModuleSource<'_> {
    pub fn versions(&self, module: &RegistryModule) -> Result<BTreeSet<Version>> {
        registry::versions(self, module)
    }

    pub fn published_at(
        &self,
        module: &RegistryModule,
        version: &Version,
    ) -> Result<Option<Timestamp>> {
        dates::in_registry(("module", &module.address()), version, &|url| {
            registry::get_once(self, url, None)
        })
    }

    pub fn refs(&self, source: &GitSource) -> Result<Arc<Refs>> {
        self.sources.network.check_may_ask_sources()?;
        self.fetched.refs.get(source.address.clone(), || {
            Refs::fetch(source, &self.sources.settings.env).map(Arc::new)
        })
    }

    /// Calls `install` only the first time that this run asks for `release`. Other threads that
    /// want it wait for that result.
    pub fn install_once(
        &self,
        release: &ModuleRelease,
        install: impl FnOnce() -> Result<Arc<InstalledModule>>,
    ) -> Result<Arc<InstalledModule>> {
        self.fetched.installed.get(release.clone(), install)
    }

    /// Calls `make_entry` only the first time that this run locks a module. Keys that lead to the
    /// same `version` in a registry share the result.
    pub fn lock_once(
        &self,
        key: &ModuleKey,
        version: Option<&Version>,
        make_entry: impl FnOnce() -> Result<LockedModule>,
    ) -> Result<LockedModule> {
        let asked = match version {
            Some(version) => version.to_string(),
            None => key.request.to_string(),
        };
        self.fetched
            .locked
            .get((key.address.clone(), asked), make_entry)
    }

    /// The Git repository or the archive that a registry or a page leads to, with the folder that they add.
    fn locate(&self, module: &RemoteModule, version: Option<&Version>) -> Result<RemoteModule> {
        const MOST_STEPS: usize = 5;
        let mut found = RemoteModule {
            origin: module.origin.clone(),
            folder: String::new(),
        };
        for _ in 0..MOST_STEPS {
            let next = match (&found.origin, version) {
                (ModuleOrigin::Registry(module), Some(version)) => {
                    registry::location(self, module, version)?
                }
                (ModuleOrigin::Registry(_), None) => break,
                (ModuleOrigin::Web(page), _) if page.packing.is_none() => {
                    page.follow(&self.sources.network)?
                }
                _ => return Ok(found),
            };
            found = RemoteModule {
                folder: clean_folder(&format!("{}/{}", next.folder, found.folder))?,
                ..next
            };
        }
        Err(Error::new("its source leads to no repository or archive")
            .help("check the source, and its entry in the lock"))
    }
}
