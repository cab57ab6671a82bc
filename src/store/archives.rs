//! Providers' archives that Terraform's own installer has asked for. Terraform checks the signed
//! hash of the zip itself, so the unpacked package in the store is of no use to it. Without this
//! cache, the next root would need another download.

use std::fs::File;
use std::path::{Path, PathBuf};

use iacup_shims::base::{IoContext, Result};

use super::publish::publish_and_say;
use super::records::ARCHIVES;
use super::{Artifact, IfPresent, Records, Store, Verified, reserve};
use crate::net::Network;
use crate::sys::files;
use crate::trust::hashing;

/// The folder of cached archives, relative to the home. `prune` removes all of it.
pub fn archive_cache() -> PathBuf {
    Path::new(Records::Cache.folder()).join(ARCHIVES)
}

/// Opens the verified archive of `artifact`. With `keep`, the package is installed and its archive
/// is cached.
pub fn open_archive(
    store: &Store,
    network: &Network,
    artifact: &Artifact,
    keep: bool,
) -> Result<File> {
    let package = &artifact.package;
    reserve(store, &package.folder());
    reserve(store, &archive_cache());
    let lock = store.lock_package(package)?;

    let name = format!("{}.zip", hashing::of_bytes(package.to_string()));
    let cached = store.home.root().join(archive_cache()).join(&name);
    let is_installed = store.home.find(package).is_some();
    if is_installed && is_archive_of(artifact, &cached) {
        return File::open(&cached).cannot("read", &cached);
    }

    let staging = store.stage(&lock)?;
    let verified = Verified::fetch(network, &store.terminal, artifact, staging.path())?;
    let archive = File::open(&verified.archive).cannot("read", &verified.archive)?;
    if keep {
        if !is_installed {
            publish_and_say(store, &verified, &staging, IfPresent::Keep)?;
        }
        let cache = store.folder(archive_cache())?;
        files::rename(&verified.archive, &cache.join(name))?;
    }
    Ok(archive)
}

fn is_archive_of(artifact: &Artifact, file: &Path) -> bool {
    hashing::of_file(file).is_ok_and(|hash| artifact.expected.is_met_by(hash, None))
}
