//! Copying a verified package into a mirror, with every document that a client needs to verify it again.

use std::fs::File;
use std::io;

use iacup_shims::base::{IoContext, Result};
use iacup_shims::model::{Sha256, TreeHash};

use super::folder::Folder;
use crate::net::manifest;
use crate::ops::Services;
use crate::plan::{Planned, choose_artifact};
use crate::sources::MirrorFiles;
use crate::store::{Artifact, Contents, InstalledModule, Verified, known_hashes, remember_hashes};
use crate::sys::files::TemporaryFolder;
use crate::trust::hashing;

pub fn copy_package(services: &Services, mirror: &Folder, planned: &Planned) -> Result<()> {
    let (
        Services {
            settings, sources, ..
        },
        Planned {
            dependency,
            version,
            ..
        },
    ) = (services, planned);
    let artifact = choose_artifact(sources, planned, None)?;
    let package = &artifact.package;
    dependency.check_locked_mode(&settings.config, version, &[package.platform])?;
    let (archive, sha256, tree) = put_archive(services, mirror, &artifact)?;
    tree.map(|tree| dependency.check_hashes(package, sha256, tree, "found"))
        .transpose()?;

    let MirrorFiles {
        documents,
        provider,
    } = sources
        .of(&package.name)
        .mirror_files(dependency, &artifact, tree)?;
    documents
        .iter()
        .try_for_each(|(path, contents)| mirror.put(path, contents))?;
    let documents = documents.into_iter().map(|(path, _)| path).collect();
    mirror.record(
        manifest::key_of(package),
        manifest::Mirrored {
            archive,
            documents,
            provider,
        },
    );
    Ok(())
}

/// A module needs no documents, since the lock has its hash.
pub fn copy_module(mirror: &Folder, module: &InstalledModule) -> Result<()> {
    let release = &module.receipt.release;
    let folder = TemporaryFolder::create()?;
    let path = folder.path().join("module.tar");
    module.write_tar(
        io::BufWriter::new(File::create(&path).cannot("write", &path)?),
        &path,
    )?;
    mirror.put_file(
        &manifest::module_archive(release.hash),
        hashing::of_file(&path).cannot("read", &path)?,
        &path,
    )?;
    mirror.record_module(release);
    Ok(())
}

/// Downloads the archive unless the mirror already has these bytes. Returns its path there, its hash, and its `h1:` if
/// that is known, as it always is for a provider.
fn put_archive(
    services: &Services,
    mirror: &Folder,
    artifact: &Artifact,
) -> Result<(String, Sha256, Option<TreeHash>)> {
    let Services {
        sources,
        store,
        network,
        terminal,
        ..
    } = services;
    let (package, path) = (
        &artifact.package,
        sources
            .of(&artifact.package.name)
            .mirror_archive(artifact)?,
    );
    let needs_tree = matches!(artifact.contents, Contents::Provider { .. });
    let lock = store.lock_package(package)?;
    if let Some(found) = mirror.hash_of(&path) {
        let recorded = mirror
            .recorded(&manifest::key_of(package))
            .filter(|(_, hash)| *hash == found);
        let remembered = known_hashes(&store.home, package)
            .find(|known| known.sha256 == found)
            .map(|known| known.tree);
        let tree = remembered.or_else(|| recorded?.0.provider?.h1.parse().ok());
        if artifact.expected.is_met_by(found, remembered) && (tree.is_some() || !needs_tree) {
            return mirror.keep(&path, found).map(|()| (path, found, tree));
        }
    }
    let staging = store.stage(&lock)?;
    let verified = Verified::fetch(network, terminal, artifact, staging.path())?;
    let receipt = verified.receipt();
    if needs_tree {
        // Should this run be killed, the next need not download it again only to hash it.
        remember_hashes(store, package, receipt)?;
    }
    mirror
        .put_file(&path, receipt.sha256, &verified.archive)
        .map(|()| (path, receipt.sha256, Some(receipt.tree)))
}
