//! The hashes that a lock records. A package is downloaded only if its source does not publish the hash.

use std::fmt::Display;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Assurance, BuildChoice, Package, Receipt, Sha256};
use iacup_shims::project::{IACUP_LOCK, LockedProvider, Verification};
use iacup_shims::resolve::Dependency;

use crate::plan::{Planned, choose_artifact};
use crate::sources::{Clients, Sources};
use crate::store::{
    Artifact, Expected, Verified, hash_of_download, install_artifact, known_hashes, remember_hashes,
};
use crate::trust::signing_time;

/// All the hashes of a provider's build.
#[derive(Clone)]
pub struct Hashed {
    pub receipt: Receipt,
    /// `None` if its source was not asked.
    pub verification: Option<Verification>,
}

fn verification_of(artifact: &Artifact) -> Verification {
    let Artifact {
        assurance,
        signed_with,
        ..
    } = *artifact;
    let signed_at = artifact.signed_at.and_then(signing_time);
    Verification {
        assurance,
        signer: artifact.signer.clone(),
        signed_with,
        signed_at,
    }
}

/// The hash of a build's archive, or `None` if the release has no such build. Unless `is_upgrade`, it must be the one
/// that is already locked.
pub fn archive_hash(
    sources: &Sources,
    dependency: &Dependency,
    package: &Package,
    is_upgrade: bool,
) -> Result<Option<(Sha256, Verification)>> {
    let (source, locked) = (sources.of(&package.name), dependency.hashes(package));
    let lock = dependency.iacup_lock().filter(|_| !is_upgrade);
    if let Some(url) = source
        .url_without_checksum(package)
        .map_err(|error| error.note(&dependency.pin.origin))?
    {
        dependency.check_assurance(
            &package.version,
            sources.network.with_mirror_signature(Assurance::GivenHash),
        )?;
        sources.network.check_mirror_age(&dependency.policy)?;
        let unverified = |hash| {
            (
                hash,
                Verification {
                    assurance: Assurance::GivenHash,
                    signer: None,
                    signed_with: None,
                    signed_at: None,
                },
            )
        };
        if let Some(hash) = lock.and(locked.first_archive()) {
            return Ok(Some(unverified(hash)));
        }
        let hash = hash_of_download(&sources.network, &sources.terminal, &url)?;
        if hash.is_some() {
            sources.terminal.warn(format!(
                "{package} has no published checksum; locking the hash of today's download"
            ));
        }
        return Ok(hash.map(unverified));
    }
    let Some(artifact) = sources.artifact(dependency, package, &locked)? else {
        return Ok(None);
    };
    let hash = match artifact.expected {
        Expected::Archive(hash) => hash,
        Expected::AnyOf(_) => hash_artifact(sources, &artifact, false)?.sha256,
    };
    lock.map_or(Ok(()), |lock| lock.check(package, hash, "source"))
        .map(|()| Some((hash, verification_of(&artifact))))
}

/// All the hashes of `package`, for `.terraform.lock.hcl`. `locked` is its entry in a full lock, which spares the
/// download. With `keep`, a package that had to be downloaded is installed.
pub fn all_hashes(
    sources: &Sources,
    dependency: &Dependency,
    package: &Package,
    locked: Option<&LockedProvider>,
    is_upgrade: bool,
    keep: bool,
) -> Result<Hashed> {
    let hashes = locked
        .and_then(|locked| locked.hashes.get(&package.platform))
        .copied();
    let from_lock = hashes.map(|(sha256, tree)| {
        let assurance = locked
            .and_then(|locked| locked.verification.as_ref())
            .map_or(Assurance::GivenHash, |it| it.assurance);
        let (
            source,
            signer,
            signed_with,
            signed_at,
            released_at,
            published,
            listed,
            is_incompatible,
        ) = Default::default();
        Receipt {
            sha256,
            tree,
            assurance,
            source,
            signer,
            signed_with,
            signed_at,
            released_at,
            published,
            listed,
            is_incompatible,
        }
    });
    let known = known_hashes(&sources.settings.home, package).next();
    let hashed = match known
        .clone()
        .or(from_lock.clone())
        .filter(|_| !sources.of(&package.name).is_reachable(package))
    {
        Some(receipt) => Hashed {
            receipt,
            verification: None,
        },
        None => {
            let dependency = Dependency {
                build: BuildChoice::default(),
                ..dependency.clone()
            };
            let planned = Planned {
                dependency,
                version: package.version.clone(),
                target: package.platform,
            };
            let artifact = choose_artifact(sources, &planned, None)?;
            let Artifact {
                listed,
                assurance,
                is_incompatible,
                ..
            } = artifact.clone();
            let is_current = |locked: &Receipt| {
                known.is_none()
                    && artifact
                        .expected
                        .is_met_by(locked.sha256, Some(locked.tree))
            };
            let receipt = match (from_lock.filter(is_current), hashes, &artifact.expected) {
                (Some(receipt), ..) => Receipt {
                    listed,
                    assurance,
                    is_incompatible,
                    ..receipt
                },
                (_, Some((locked, _)), Expected::Archive(found))
                    if locked != *found && !is_upgrade =>
                {
                    return Err(republished(package, locked, *found));
                }
                _ => hash_artifact(sources, &artifact, keep)?,
            };
            Hashed {
                receipt,
                verification: Some(verification_of(&artifact)),
            }
        }
    };
    match hashes.filter(|(_, tree)| *tree != hashed.receipt.tree && !is_upgrade) {
        Some((_, tree)) => Err(republished(package, tree, hashed.receipt.tree)),
        None => Ok(hashed),
    }
}

fn republished(package: &Package, locked: impl Display, found: impl Display) -> Error {
    let Package { name, version, .. } = package;
    Error::untrusted(format!("{package} differs from {IACUP_LOCK}"))
        .note(format!("locked: {locked}"))
        .note(format!("found: {found}"))
        .help(format!(
            "if its publisher confirms the change, `iacup lock --upgrade {name}@{version}` accepts the new bytes"
        ))
}

fn hash_artifact(sources: &Sources, artifact: &Artifact, keep: bool) -> Result<Receipt> {
    let (
        Clients {
            store,
            network,
            terminal,
            ..
        },
        package,
    ) = (&**sources, &artifact.package);
    let remembered = || {
        let is_current = |receipt: &Receipt| {
            artifact
                .expected
                .is_met_by(receipt.sha256, Some(receipt.tree))
        };
        let receipt = known_hashes(&store.home, package).find(is_current)?;
        Some(Receipt {
            listed: artifact.listed.clone(),
            assurance: artifact.assurance,
            ..receipt
        })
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
        Verified::fetch(network, terminal, artifact, store.stage(&lock)?.path())?
            .receipt()
            .clone()
    };
    remember_hashes(store, package, &receipt).map(|()| receipt)
}
