//! The root's links into the store, before and after the engine runs.

use std::path::Path;

use iacup_shims::base::{Result, real_path};
use iacup_shims::model::{PackageName, ProviderAddress};
use iacup_shims::project::{TERRAFORM_LOCK, TerraformLock, TerraformLockEntry};

use super::{EngineCall, Requests, Supply, Undo};
use crate::ops::{Services, save};
use crate::sys::files::Edit;

/// Links what is supplied, and removes each other link that the engine might unzip through. Returns whether the engine
/// will find all that is supplied in place.
pub fn link_supplied(call: &EngineCall<'_>, supply: &Supply, undo: &Undo) -> Result<bool> {
    let (links, home) = (call.links(), &call.services.settings.home);
    let lock = call.lock_file();
    let is_locked = |address: &ProviderAddress, entry: &TerraformLockEntry, link: &Path| {
        let package =
            PackageName::Provider(address.clone()).package(&entry.version, call.engine.platform);
        let installed = home
            .find(&package)
            .filter(|installed| real_path(link) == real_path(&installed.folder()));
        links.place_of(&package) == link
            && installed
                .is_some_and(|it| it.receipt().is_ok_and(|it| entry.hashes.has_tree(it.tree)))
    };
    for link in links
        .ours()
        .into_iter()
        .filter(|link| link.ends_with(call.engine.platform.to_string()))
    {
        // The engine does not unzip what comes from a folder, nor what is installed and locked.
        let is_supplied = supply
            .packages
            .iter()
            .any(|it| link.starts_with(links.provider_folder(&it.installed.package.name)));
        let mut entries = lock.iter().flat_map(|lock| &lock.entries);
        let is_safe =
            is_supplied || entries.any(|(address, entry)| is_locked(address, entry, &link));
        if !is_safe || !link.exists() {
            undo.will_remove_link(&link)?;
            links.remove(&link)?;
        }
    }
    let mut is_all_in_place = true;
    for supplied in &supply.packages {
        let (place, target) = (
            links.place_of(&supplied.installed.package),
            supplied.installed.folder(),
        );
        // A copy of the engine's own is replaced only once `init` has succeeded.
        if supplied.is_linked && place.symlink_metadata().is_err() && links.is_inside(&place) {
            if !links.marker().exists() {
                undo.will_make(&links.marker());
            }
            undo.will_make(&place);
            // Where there can be no link, the engine makes a copy.
            let _ = links.replace(&place, &target).and_then(|()| links.mark());
        }
        is_all_in_place &= supplied.is_linked && real_path(&place) == real_path(&target);
    }
    Ok(is_all_in_place)
}

/// Puts links to the store in place of the engine's own copies, and of its links to the private folder.
pub fn link_installed(
    call: &EngineCall<'_>,
    supply: &Supply,
    requests: &Requests,
    succeeded: bool,
) -> Result<()> {
    let (
        links,
        Services {
            settings, network, ..
        },
    ) = (call.links(), call.services);
    let lock = TerraformLock::read(&call.root.files, &call.root.path)
        .ok()
        .flatten()
        .filter(|_| succeeded);
    let supplied = supply
        .packages
        .iter()
        .map(|supplied| supplied.installed.clone());
    for installed in supplied.chain(
        requests
            .packages
            .iter()
            .filter_map(|package| settings.home.find(package)),
    ) {
        let (place, package) = (links.place_of(&installed.package), &installed.package);
        let entry = package
            .name
            .as_provider()
            .and_then(|address| lock.as_ref()?.entries.get(address));
        let is_locked = entry.is_some_and(|entry| {
            installed
                .receipt()
                .is_ok_and(|receipt| entry.hashes.has_tree(receipt.tree))
        });
        if real_path(&place) == real_path(&installed.folder()) || (is_locked && place.exists()) {
            // Where there can be no link, the copy stays.
            let _ = links.replace(&place, &installed.folder());
        }
    }
    if succeeded && !links.ours().is_empty() {
        links.mark()?;
        links.remove_unused_mirror()?;
    }
    lock.filter(|_| network.has_no_source())
        .map_or(Ok(()), |lock| add_signed_hashes(call, lock))
}

/// From the store as a folder the engine has recorded one hash, and from the registry it would have recorded all.
fn add_signed_hashes(call: &EngineCall<'_>, mut lock: TerraformLock) -> Result<()> {
    let settings = &call.services.settings;
    let (before, unchanged) = (call.lock_file(), lock.entries.clone());
    for (address, entry) in &mut lock.entries {
        let is_new = before
            .and_then(|lock| lock.entries.get(address))
            .is_none_or(|old| old.version != entry.version);
        let installed = settings.home.find(
            &PackageName::Provider(address.clone()).package(&entry.version, call.engine.platform),
        );
        let receipt = installed
            .filter(|_| is_new)
            .map(|installed| installed.receipt())
            .transpose()?;
        if let Some(receipt) = receipt.filter(|receipt| entry.hashes.has_tree(receipt.tree)) {
            entry.hashes.add(&receipt);
        }
    }
    if lock.entries == unchanged {
        return Ok(());
    }
    let edit = Edit {
        path: call.root.path.join(TERRAFORM_LOCK),
        contents: Some(lock.render()),
        original: lock.original,
    };
    save::all(call.services, &[edit], || Ok(()))
}
