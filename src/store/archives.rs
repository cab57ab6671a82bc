//! Providers' archives that Terraform's own installer has asked for. It checks the signed hash of the zip itself, so the
//! unpacked package in the store is of no use to it, and the next root would need another download.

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

/// Opens the verified archive of `artifact`. With `keep`, the package is installed and its archive cached.
pub fn open_archive(
    store: &Store,
    network: &Network,
    artifact: &Artifact,
    keep: bool,
) -> Result<File> {
    [artifact.package.folder(), archive_cache()]
        .iter()
        .for_each(|folder| reserve(store, folder));
    let lock = store.lock_package(&artifact.package)?;
    let name = format!("{}.zip", hashing::of_bytes(artifact.package.to_string()));
    let cached = store.home.root().join(archive_cache()).join(&name);
    let is_current =
        || hashing::of_file(&cached).is_ok_and(|hash| artifact.expected.is_met_by(hash, None));
    let is_installed = store.home.find(&artifact.package).is_some();
    if is_installed && is_current() {
        return File::open(&cached).cannot("read", &cached);
    }
    let staging = store.stage(&lock)?;
    let verified = Verified::fetch(network, &store.terminal, artifact, staging.path())?;
    let archive = File::open(&verified.archive).cannot("read", &verified.archive)?;
    if keep {
        if !is_installed {
            publish_and_say(store, &verified, &staging, IfPresent::Keep)?;
        }
        files::rename(
            &verified.archive,
            &store.folder(archive_cache())?.join(name),
        )?;
    }
    Ok(archive)
}
