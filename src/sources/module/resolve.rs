//! What a module's source has today: for a new entry of the lock, or to compare with one.

use std::collections::BTreeMap;
use std::sync::Arc;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Commit, MODULE_PREFIX, ModuleHash, Sha256, Version};
use iacup_shims::project::LockedModule;

use super::{ModuleSource, Unpacked};
use crate::sources::{Clients, GitSource, ModuleOrigin, RemoteModule, Target};
use crate::store::{ModuleReceipt, StoredModule, lock_module, publish_module};

impl ModuleSource<'_> {
    /// Fetches what the source has today for `version`, which is a registry's, and returns its entry for the lock.
    /// `known` spares the download if it is of the same commit.
    pub fn resolve(
        &self,
        module: &RemoteModule,
        version: Option<&Version>,
        known: Option<&LockedModule>,
    ) -> Result<LockedModule> {
        let key = module.key();
        let asked = version.map_or_else(|| key.request.to_string(), Version::to_string);
        let resolve = || {
            self.resolve_now(module, version, known)
                .map_err(|error| error.at(format!("cannot lock {key}")))
        };
        self.fetched
            .resolved
            .get((key.address.clone(), asked), resolve)
    }

    fn resolve_now(
        &self,
        module: &RemoteModule,
        version: Option<&Version>,
        known: Option<&LockedModule>,
    ) -> Result<LockedModule> {
        let (
            Clients {
                store, terminal, ..
            },
            key,
        ) = (&**self.sources, module.key());
        let found = self.locate(module, version)?;
        let git = if let ModuleOrigin::Git(source) = &found.origin {
            Some(source)
        } else {
            None
        };
        let revision = git.map(|source| self.revision(source)).transpose()?;
        let is_indirect = !matches!(module.origin, ModuleOrigin::Git(_));
        let mut entry = LockedModule {
            version: version.cloned(),
            repository: git
                .filter(|source| is_indirect && !source.has_secret())
                .map(GitSource::public_source),
            subdirectory: found.folder.clone(),
            commit: None,
            hash: ModuleHash(Sha256([0; 32])),
            needs: BTreeMap::new(),
        };
        let is_same = |known: &&LockedModule| {
            known
                .commit
                .as_ref()
                .zip(revision.as_ref())
                .is_some_and(|(commit, revision)| commit.as_str().starts_with(revision))
        };
        if let Some(known) = known
            .filter(is_same)
            .filter(|known| StoredModule::find(&store.home, &known.release(&key)).is_some())
        {
            return Ok(LockedModule {
                commit: known.commit.clone(),
                hash: known.hash,
                ..entry
            });
        }
        let label = entry.release(&key).version;
        let lock = lock_module(store, &key.address, &label)?;
        let staging = store.stage(&lock)?;
        terminal.step(format!(
            "downloading {MODULE_PREFIX}{} {label}",
            key.address
        ));
        let Unpacked { files, commit, .. } = self.unpack(&found, revision.as_deref(), &staging)?;
        (entry.hash, entry.commit) = (files.hash(), commit);
        let release = entry.release(&key);
        if StoredModule::find(&store.home, &release).is_none() {
            let receipt = ModuleReceipt::new(
                release.clone(),
                entry.commit.as_ref(),
                module.public_source(),
                files,
            );
            let installed = Arc::new(publish_module(store, &staging, receipt, false)?);
            // A thread that is installing it may be waiting for the file lock.
            drop(staging);
            drop(lock);
            self.fetched.installed.get(release, || Ok(installed))?;
        }
        Ok(entry)
    }

    /// The commit that a source's `ref` names today, or the start of its id.
    fn revision(&self, source: &GitSource) -> Result<String> {
        let name = source.reference.as_deref().unwrap_or("HEAD");
        if let Ok(commit) = name.parse::<Commit>() {
            return Ok(commit.to_string());
        }
        match self.refs(source)?.target(source) {
            Target::Tag(commit) | Target::Branch(commit) | Target::Commit(commit) => {
                Ok(commit.to_string())
            }
            Target::Abbreviated => Ok(name.to_ascii_lowercase()),
            Target::Nothing => Err(Error::unavailable(format!(
                "{} has no tag or branch `{name}`",
                source.address
            ))
            .help("correct the `ref`, or ask its owner whether it was deleted")),
        }
    }

    /// Asks the source whether the tag or the version still names the locked commit, and says so if it does not. A
    /// branch is meant to move. What the mirror holds is not asked about, since its source may be out of reach.
    pub fn moved(&self, module: &RemoteModule, locked: &LockedModule) -> Result<Option<Error>> {
        let (network, key) = (&self.sources.network, module.key());
        let Some(commit) = locked
            .commit
            .as_ref()
            .filter(|_| network.check_may_ask_sources().is_ok())
        else {
            return Ok(None);
        };
        if network.open_module_in_mirror(locked.hash)?.is_some() {
            return Ok(None);
        }
        let release = locked.release(&key);
        let warning = |what: String| {
            let help = format!(
                "the locked commit stays in use; `iacup lock --upgrade {MODULE_PREFIX}{}` takes the new",
                key.address
            );
            Ok(Some(
                Error::new(format!("{release}: {what}"))
                    .note(format!("locked: {commit}"))
                    .help(help),
            ))
        };
        let ModuleOrigin::Git(source) = self.locate(module, locked.version.as_ref())?.origin else {
            return warning("it is no longer in Git".to_owned());
        };
        let name = source.reference.as_deref().unwrap_or("HEAD");
        let target = name
            .parse()
            .map(Target::Commit)
            .or_else(|_| self.refs(&source).map(|refs| refs.target(&source)))?;
        match target {
            Target::Tag(now) if now != *commit => {
                warning(format!("the tag `{name}` has moved to {now}"))
            }
            Target::Commit(now) if now != *commit => {
                warning(format!("its source now names the commit {now}"))
            }
            Target::Nothing => {
                warning(format!("`{name}` has been deleted from {}", source.address))
            }
            _ => Ok(None),
        }
    }
}
