//! The hashes that a lock records. A package is downloaded only if its source does not publish the hash.

use iacup_shims::base::Result;
use iacup_shims::model::{BuildChoice, Package, Receipt, Sha256};
use iacup_shims::resolve::Dependency;

use crate::plan::{Planned, choose_artifact};
use crate::sources::{Clients, Sources};
use crate::store::{Artifact, Expected, Verified, hash_of_download, install_artifact, known_hashes, remember_hashes};

/// The hash of a build's archive, or `None` if the release has no such build. Unless `is_upgrade`, it must be the one
/// that is already locked.
pub fn archive_hash(
    sources: &Sources,
    dependency: &Dependency,
    package: &Package,
    is_upgrade: bool,
) -> Result<Option<Sha256>> {
    let (source, locked) = (sources.of(&package.name), dependency.hashes(package));
    let lock = dependency.iacup_lock().filter(|_| !is_upgrade);
    if let Some(url) = source.url_without_checksum(package).map_err(|error| error.note(&dependency.pin.origin))? {
        if let Some(hash) = lock.and(locked.first_archive()) {
            return Ok(Some(hash));
        }
        let hash = hash_of_download(&sources.network, &sources.terminal, &url)?;
        if hash.is_some() {
            sources.terminal.warn(format!("{package} has no published checksum; locking the hash of today's download"));
        }
        return Ok(hash);
    }
    let Some(artifact) = source.artifact(dependency, package, &locked)? else { return Ok(None) };
    let hash = match artifact.expected {
        Expected::Archive(hash) => hash,
        Expected::AnyOf(_) => hash_artifact(sources, &artifact, false)?.sha256,
    };
    lock.map_or(Ok(()), |lock| lock.check(package, hash, "source")).map(|()| Some(hash))
}

/// All the hashes of `package`, for `.terraform.lock.hcl`. With `keep`, a package that had to be downloaded is installed.
pub fn all_hashes(sources: &Sources, dependency: &Dependency, package: &Package, keep: bool) -> Result<Receipt> {
    let source = sources.of(&package.name);
    if let Some(receipt) =
        known_hashes(&sources.settings.home, package).next().filter(|_| !source.is_reachable(package))
    {
        return Ok(receipt);
    }
    let dependency = Dependency { build: BuildChoice::default(), ..dependency.clone() };
    let planned = Planned { dependency, version: package.version.clone(), target: package.platform };
    hash_artifact(sources, &choose_artifact(sources, &planned, None)?, keep)
}

fn hash_artifact(sources: &Sources, artifact: &Artifact, keep: bool) -> Result<Receipt> {
    let (Clients { store, network, terminal, .. }, package) = (&**sources, &artifact.package);
    let remembered = || {
        let is_current = |receipt: &Receipt| artifact.expected.is_met_by(receipt.sha256, Some(receipt.tree));
        let receipt = known_hashes(&store.home, package).find(is_current)?;
        Some(Receipt { listed: artifact.listed.clone(), assurance: artifact.assurance, ..receipt })
    };
    if let Some(receipt) = remembered() {
        return Ok(receipt);
    }
    let lock = store.lock_package(package)?;
    if let Some(receipt) = remembered() {
        return Ok(receipt);
    }
    let receipt = if keep && store.home.find(package).is_none() {
        install_artifact(store, network, artifact, &lock, false)?.receipt()?
    } else {
        Verified::fetch(network, terminal, artifact, store.stage(&lock)?.path())?.receipt().clone()
    };
    remember_hashes(store, package, &receipt).map(|()| receipt)
}
