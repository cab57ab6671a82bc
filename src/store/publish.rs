//! Putting a verified package into the store.

use std::fs;
use std::path::Path;

use iacup_shims::base::{IoContext, Result};
use iacup_shims::model::{Assurance, Installed, Provenance, Receipt};
use iacup_shims::settings::Home;
use toml_edit::{Array, DocumentMut, value};

use super::removal::move_out;
use super::{Artifact, FileLock, IfPresent, Staging, Store, Verified, reserve};
use crate::net::Network;
use crate::sys::{Delay, files};

/// Downloads, verifies and publishes a package of any kind.
pub fn install_artifact(
    store: &Store,
    network: &Network,
    artifact: &Artifact,
    lock: &FileLock,
    if_present: IfPresent,
) -> Result<Installed> {
    let staging = store.stage(lock)?;
    let verified = Verified::fetch(network, &store.terminal, artifact, staging.path())?;
    publish_and_say(store, &verified, &staging, if_present)
}

pub(super) fn publish_and_say(
    store: &Store,
    verified: &Verified,
    staging: &Staging<'_>,
    if_present: IfPresent,
) -> Result<Installed> {
    let receipt = receipt_to_publish(store, verified, if_present)?;
    let replace = if_present != IfPresent::Keep;
    let installed = publish(store, verified, &receipt.bytes, staging, replace)?;

    let how = describe(&receipt.provenance);
    let message = format!("installed {}, {how}", installed.package);
    store.terminal.step(message);
    Ok(installed)
}

/// The contents of a receipt's file, and the provenance that they record.
struct ReceiptFile {
    bytes: Vec<u8>,
    provenance: Provenance,
}

/// The receipt of this download, or the one in the store if the download only restores the files
/// that it describes.
fn receipt_to_publish(
    store: &Store,
    verified: &Verified,
    if_present: IfPresent,
) -> Result<ReceiptFile> {
    let fresh = verified.receipt();
    let path = store.home.root().join(verified.package().receipt_file());
    if if_present == IfPresent::Restore
        && let Ok(stored) = Receipt::read(&path)
        && stored.tree == fresh.tree
    {
        return Ok(ReceiptFile {
            bytes: fs::read(&path).cannot("read", &path)?,
            provenance: stored.provenance,
        });
    }
    Ok(ReceiptFile {
        bytes: render_receipt(fresh).into_bytes(),
        provenance: fresh.provenance.clone(),
    })
}

/// How a package was verified, in the words that follow "installed NAME,".
fn describe(provenance: &Provenance) -> String {
    let Some(signer) = &provenance.signer else {
        let how = match provenance.assurance {
            Assurance::GivenHash => "matching the given hash",
            Assurance::MirrorKey => "covered by the mirror's signature",
            _ => "matching an unsigned checksum",
        };
        return how.to_owned();
    };
    if provenance.assurance == Assurance::RegistryKey {
        return format!("signed with the registry's own key {signer}");
    }
    match provenance.describe_sigstore() {
        Some(form) => format!("signed by {signer}, in {form}"),
        None => format!("signed by {signer}"),
    }
}

/// A package is installed once both its folder and its receipt are there. The receipt goes first, and is never
/// left beside another build's files, so a kill at any point leaves a whole package or none.
fn publish(
    store: &Store,
    verified: &Verified,
    receipt: &[u8],
    staging: &Staging<'_>,
    replace: bool,
) -> Result<Installed> {
    let (package, tree) = (verified.package(), verified.tree());
    let installed = Installed {
        package: package.clone(),
        layer: store.home.root().to_owned(),
    };
    let destination = installed.folder();
    // Terraform can unzip through a project's link, so a provider's folders are read-only too.
    let folder_mode = if package.name.as_provider().is_some() {
        store.folder_mode() & !0o200
    } else {
        store.folder_mode()
    };
    // Some file systems have no permissions to set.
    for (path, executable) in tree.files() {
        let _ = files::set_mode(&path, if executable { 0o555 } else { 0o444 });
        files::sync_file(&path)?;
    }
    for path in tree.folders() {
        let _ = files::set_mode(&path, folder_mode);
        files::sync_folder(&path);
    }
    let _ = files::set_mode(tree.root(), store.folder_mode());
    files::sync_folder(tree.root());
    let staged_receipt = staging.path().join("receipt");
    fs::write(&staged_receipt, receipt).cannot("write", &staged_receipt)?;
    let _ = files::set_mode(&staged_receipt, 0o644);
    files::sync_file(&staged_receipt)?;

    reserve(store, &package.folder());
    // An interrupt removes the staging folder, and must not do so from under these renames.
    let _delay = Delay::begin();
    let is_published = || Home::at(installed.layer.clone()).find(package).is_some();
    // Without locks, another process may have published the same package first.
    if !replace && is_published() {
        return Ok(installed);
    }
    if replace || (destination.exists() && !is_published()) {
        move_out(&destination, Some(&installed.receipt_file()), Some(staging))?;
    }
    move_in(store, &staged_receipt, &package.receipt_file())?;
    match move_in(store, tree.root(), &package.folder()) {
        Err(_) if is_published() => return Ok(installed),
        outcome => outcome?,
    }
    // macOS refuses to move a read-only folder, so this comes last.
    let _ = files::set_mode(&destination, folder_mode);
    Ok(installed)
}

/// Renames `staged` to a path relative to the home, durably.
fn move_in(store: &Store, staged: &Path, relative: &Path) -> Result<()> {
    let (destination, mut attempts) = (store.home.root().join(relative), 0);
    loop {
        attempts += 1;
        let moved = store
            .folder(parent(relative))
            .and_then(|folder| files::rename(staged, &destination).map(|()| folder));
        match moved {
            // Removing the version's last other build has just taken its empty folder away.
            Err(_) if attempts < 3 && !destination.exists() => {}
            moved => return moved.map(|folder| files::sync_folder(&folder)),
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

pub fn render_receipt(receipt: &Receipt) -> String {
    let mut document = DocumentMut::new();
    document["format"] = value(i64::from(Receipt::FORMAT));
    document["source"] = value(&receipt.source);
    document["sha256"] = value(receipt.sha256.to_string());
    document["tree"] = value(receipt.tree.to_string());
    let provenance = &receipt.provenance;
    document["verified"] = value(provenance.assurance.name());
    if let Some(signer) = &provenance.signer {
        document["signer"] = value(signer);
    }
    if let Some(form) = provenance.signed_with
        && let Some(time) = &provenance.signed_at
    {
        document["signed_with"] = value(form.name());
        document["signed_at"] = value(time.to_string());
    }
    if let Some(time) = receipt.released_at {
        document["released_at"] = value(time.to_string());
    }
    document["published"] = value(
        receipt
            .published
            .iter()
            .map(ToString::to_string)
            .collect::<Array>(),
    );
    if !receipt.listed.is_empty() {
        document["listed"] = value(
            receipt
                .listed
                .iter()
                .map(ToString::to_string)
                .collect::<Array>(),
        );
    }
    if receipt.is_incompatible {
        document["incompatible"] = value(true);
    }
    document.to_string()
}
