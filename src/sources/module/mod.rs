//! Remote modules, from a registry, Git or a web address. Nobody signs them, so the first fetch decides what the lock
//! says, and every later one must match that.

mod git;
mod install;
mod registry;
mod remote;
mod resolve;
mod spelling;
mod web;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use git::{GitSource, Refs, Target, VersionTag};
use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Commit, ModuleRelease, Timestamp, Tool, Version};
use iacup_shims::project::LockedModule;
pub use remote::{ModuleOrigin, RegistryModule, RemoteModule, spec_names_module};
pub use spelling::clean_folder;
use url::Url;

use super::{Clients, Sources, dates};
use crate::net::{Failure, Reply, Secret};
use crate::store::archive::TarLinks;
use crate::store::{FileList, InstalledModule, Staging, module_tree};
use crate::sys::Once;

/// What has been fetched during this run.
#[derive(Default)]
pub struct FetchedModules {
    tokens: Once<(String, Tool), Result<Option<Secret>>>,
    replies: Once<Url, Result<Reply, Failure>>,
    refs: Once<String, Result<Arc<Refs>>>,
    resolved: Once<(String, String), Result<LockedModule>>,
    installed: Once<ModuleRelease, Result<Arc<InstalledModule>>>,
}

pub struct ModuleSource<'a> {
    pub(super) sources: &'a Sources,
    pub(super) fetched: &'a FetchedModules,
}

/// A module that is unpacked in staging.
struct Unpacked {
    files: FileList,
    commit: Option<Commit>,
    /// Where from, fit to show.
    place: String,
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

    fn unpack(
        &self,
        found: &RemoteModule,
        revision: Option<&str>,
        staging: &Staging<'_>,
    ) -> Result<Unpacked> {
        let Clients {
            settings,
            network,
            terminal,
            ..
        } = &**self.sources;
        network.check_may_ask_sources()?;
        let (tree, commit) = match (&found.origin, revision) {
            (ModuleOrigin::Git(source), Some(revision)) => {
                let mut tree = module_tree(staging, TarLinks::Kept)?;
                let commit =
                    git::unpack(source, revision, &settings.env, staging.path(), &mut tree)?;
                (tree, Some(commit))
            }
            (ModuleOrigin::Web(source), _) => {
                let mut tree = module_tree(staging, TarLinks::Emptied)?;
                source
                    .unpack(network, terminal, staging.path(), &mut tree)
                    .map(|()| (tree, None))?
            }
            _ => {
                return Err(
                    Error::new("it is in Git, and the lock has no commit for it")
                        .help("run `iacup lock --upgrade`"),
                );
            }
        };
        let place = if let ModuleOrigin::Web(source) = &found.origin {
            source.place()
        } else {
            found.key().address
        };
        Ok(Unpacked {
            files: FileList::new(tree.entries())?,
            commit,
            place,
        })
    }
}
