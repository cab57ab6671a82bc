//! Checks and repairs the stored modules.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Tool, default_registry};
use iacup_shims::project::LockedModule;

use crate::ops::Services;
use crate::sources::RemoteModule;
use crate::store::{MODULES, ModuleReceipt, StoredModule};

pub fn damage_of(stored: &StoredModule) -> Option<String> {
    let check = || {
        let receipt = stored.receipt()?;
        let (expected, found) = (receipt.release.hash, stored.hash_on_disk(&receipt)?);
        let is_its_own = receipt.files.hash() == expected
            && stored
                .folder
                .ends_with(StoredModule::folder_of(&receipt.release));
        Ok(match is_its_own {
            true => (found != expected).then(|| {
                format!("a file was changed, added or removed; it was {expected}, and is {found}")
            }),
            false => Some("its receipt has been changed".to_owned()),
        })
    };
    check().unwrap_or_else(|error: Error| Some(error.message().to_owned()))
}

pub fn repair(
    Services {
        settings, sources, ..
    }: &Services,
    stored: &StoredModule,
) -> Result<()> {
    if !stored
        .folder
        .starts_with(settings.home.root().join(MODULES))
    {
        return Err(Error::new("it is in a read-only home")
            .help("unset IACUP_WRITABLE_HOME to change that home, or build it again"));
    }
    let receipt = stored.receipt().ok().filter(|receipt| {
        stored
            .folder
            .ends_with(StoredModule::folder_of(&receipt.release))
    });
    let ModuleReceipt {
        release,
        commit,
        source,
        ..
    } = receipt.ok_or_else(|| {
        Error::new("it has no sound receipt to say what it is")
            .help("run `iacup install --force` in a project that uses it, or `iacup prune`")
    })?;
    let locked = LockedModule {
        version: release.version.parse().ok(),
        repository: None,
        subdirectory: String::new(),
        commit: commit.map(|commit| commit.parse()).transpose()?,
        hash: release.hash,
        needs: BTreeMap::new(),
    };
    let engine = if release.address.starts_with(default_registry(&Tool::TOFU)) {
        Tool::TOFU
    } else {
        Tool::TERRAFORM
    };
    let remote = RemoteModule::of_module(&source, None, &engine).ok();
    sources
        .modules()
        .install(remote.as_ref(), &release, &locked, true)
        .map(drop)
}
