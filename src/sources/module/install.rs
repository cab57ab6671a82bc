//! Gets the content that the lock has for a module, and refuses any other.

use std::sync::Arc;
use std::{fs, io};

use iacup_shims::base::{Error, ErrorKind, IoContext, Result};
use iacup_shims::model::{Commit, MODULE_PREFIX, ModuleRelease, Tool};
use iacup_shims::project::{IACUP_LOCK, LockedModule};
use iacup_shims::settings::Policy;

use super::{ModuleSource, Unpacked};
use crate::sources::{Clients, RemoteModule};
use crate::store::archive::{self, TarLinks};
use crate::store::{
    FileList, InstalledModule, ModuleReceipt, Staging, StoredModule, lock_module, module_tree,
    publish_module, reserve, save_download,
};

impl ModuleSource<'_> {
    /// Refuses a mirror that is too old for `policy`, if `release` would have to come from there.
    pub fn check_mirror_for(&self, release: &ModuleRelease, policy: &Policy) -> Result<()> {
        match StoredModule::find(&self.sources.store.home, release) {
            Some(_) => Ok(()),
            None => self.sources.network.check_mirror_age(policy),
        }
    }

    /// The locked content, from the store, or else from the mirror, or else from its source if that is known.
    pub fn install(
        &self,
        module: Option<&RemoteModule>,
        release: &ModuleRelease,
        locked: &LockedModule,
        replace: bool,
    ) -> Result<Arc<InstalledModule>> {
        let store = &self.sources.store;
        let stored = || {
            StoredModule::find(&store.home, release)
                .filter(|_| !replace)
                .map(|stored| stored.check(release))
        };
        let install = || {
            reserve(store, &StoredModule::folder_of(release));
            let fetch = || {
                let lock = lock_module(store, &release.address, &release.version)?;
                stored().unwrap_or_else(|| {
                    self.download(module, release, locked, &store.stage(&lock)?, replace)
                })
            };
            let at_module = |error: Error| match error.kind() {
                ErrorKind::Untrusted => error,
                _ => error.at(format!("cannot get {release}")),
            };
            stored()
                .unwrap_or_else(|| fetch().map_err(at_module))
                .map(Arc::new)
        };
        self.fetched.installed.get(release.clone(), install)
    }

    fn download(
        &self,
        module: Option<&RemoteModule>,
        release: &ModuleRelease,
        locked: &LockedModule,
        staging: &Staging<'_>,
        replace: bool,
    ) -> Result<InstalledModule> {
        let Clients {
            store,
            network,
            terminal,
            ..
        } = &**self.sources;
        let Unpacked { files, place, .. } = match network.open_module_in_mirror(release.hash)? {
            Some(download) => {
                terminal.step(format!("downloading {release}"));
                let (path, place) = (staging.path().join("download"), download.place.clone());
                let mut tree = module_tree(staging, TarLinks::Kept)?;
                save_download(download, terminal, &path)?;
                let tar = io::BufReader::new(fs::File::open(&path).cannot("read", &path)?);
                archive::untar(tar, "", &mut tree)
                    .map_err(|error| error.note(format!("the archive is {place}")))?;
                Unpacked {
                    files: FileList::new(tree.entries())?,
                    commit: None,
                    place,
                }
            }
            None => {
                let from_source = || {
                    network.check_may_ask_sources()?;
                    let found = match (&locked.repository, module) {
                        (Some(repository), _) => {
                            RemoteModule::of_module(repository, None, &Tool::TERRAFORM)?
                        }
                        (None, Some(module)) => self.locate(module, locked.version.as_ref())?,
                        (None, None) => {
                            return Err(Error::unavailable("its source is not known here")
                                .help("run `iacup install --force` in a project that uses it"));
                        }
                    };
                    terminal.step(format!("downloading {release}"));
                    self.unpack(&found, locked.commit.as_ref().map(Commit::as_str), staging)
                };
                from_source().map_err(|error| {
                    if network.has_mirror() {
                        error.note("the mirror does not have it")
                    } else {
                        error
                    }
                })?
            }
        };
        if files.hash() != release.hash {
            let upgrade = format!("iacup lock --upgrade {MODULE_PREFIX}{}", release.address);
            return Err(Error::untrusted(format!("{release} from {place} differs from {IACUP_LOCK}"))
                .note(format!("locked: {}", release.hash))
                .note(format!("found: {}", files.hash()))
                .help(format!(
                    "nothing was installed. Find out why it has changed; `{upgrade}` accepts the new content"
                )));
        }
        let source = module.map(RemoteModule::public_source).unwrap_or_default();
        let receipt = ModuleReceipt::new(release.clone(), locked.commit.as_ref(), source, files);
        let installed = publish_module(store, staging, receipt, replace)?;
        terminal.step(format!("installed {release}, matching its locked hash"));
        Ok(installed)
    }
}
