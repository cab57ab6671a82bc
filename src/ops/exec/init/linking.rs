//! The root's links into the store, before and after the engine runs.

use std::path::Path;
use std::process::ExitStatus;

use iacup_shims::base::{Result, real_path};
use iacup_shims::model::Installed;
use iacup_shims::project::{TerraformLock, TerraformLockEntry};

use super::supply::Supply;
use crate::ops::exec::call::EngineCall;
use crate::ops::exec::on_demand::Requests;
use crate::ops::exec::undo::Undo;
use crate::ops::save;
use crate::sys::files::Edit;

/// Removes each link that dangles, or that the engine might unzip through, into the store.
pub fn remove_unsafe_links(call: &EngineCall<'_>, supply: &Supply, undo: &Undo) -> Result<()> {
    let links = call.links();
    let platform = call.engine.platform.to_string();
    for link in links.ours() {
        if !link.ends_with(&platform) {
            continue;
        }
        // The engine does not unzip what comes from a folder, nor what is installed and locked.
        let is_supplied = supply.packages.iter().any(|supplied| {
            link.starts_with(links.provider_folder(&supplied.installed.package.name))
        });
        let is_safe = is_supplied || leads_to_locked_package(call, &link);
        if !link.exists() {
            undo.will_remove_link(&link)?;
            links.remove(&link)?;
        } else if !is_safe {
            undo.will_hide_link(&link)?;
            links.remove(&link)?;
        }
    }
    Ok(())
}

/// Whether `link` is where a locked provider belongs, and leads to a package with the locked hash.
fn leads_to_locked_package(call: &EngineCall<'_>, link: &Path) -> bool {
    let Some(lock) = call.lock_file() else {
        return false;
    };
    for (address, entry) in &lock.entries {
        let package = call.package(address, &entry.version);
        if call.links().place_of(&package) == link
            && let Some(installed) = call.services.settings.home.find(&package)
            && leads_to(link, &installed)
            && has_hash_of(entry, &installed)
        {
            return true;
        }
    }
    false
}

fn leads_to(link: &Path, installed: &Installed) -> bool {
    real_path(link) == real_path(&installed.folder())
}

/// Whether a lock entry has the `h1:` of an installed package.
fn has_hash_of(entry: &TerraformLockEntry, installed: &Installed) -> bool {
    let receipt = installed.receipt();
    receipt.is_ok_and(|receipt| entry.hashes.has_tree(receipt.tree))
}

/// Links the supplied packages where the engine would install them. Returns whether the engine will
/// find them all in place.
pub fn link_supplied(call: &EngineCall<'_>, supply: &Supply, undo: &Undo) -> bool {
    let links = call.links();
    let mut is_all_in_place = true;
    for supplied in &supply.packages {
        if !supplied.is_linked {
            is_all_in_place = false;
            continue;
        }
        let installed = &supplied.installed;
        let place = links.place_of(&installed.package);

        // A copy of the engine's own is replaced only once `init` has succeeded.
        let is_vacant = place.symlink_metadata().is_err();
        if is_vacant && links.is_inside(&place) {
            if !links.marker().exists() {
                undo.will_make(&links.marker());
            }
            undo.will_make(&place);
            // Where there can be no link, the engine makes a copy.
            if links.replace(&place, &installed.folder()).is_ok() {
                let _ = links.mark();
            }
        }
        if !leads_to(&place, installed) {
            is_all_in_place = false;
        }
    }
    is_all_in_place
}

/// Puts links to the store in place of the engine's links to the private folder and, if the engine
/// has succeeded, of its own copies.
pub fn link_installed(
    call: &EngineCall<'_>,
    supply: &Supply,
    requests: &Requests,
    status: ExitStatus,
) -> Result<()> {
    let new_lock = if status.success() {
        TerraformLock::read(&call.root.files, &call.root.path).unwrap_or_default()
    } else {
        None
    };

    for supplied in &supply.packages {
        link_to_store(call, &supplied.installed, new_lock.as_ref());
    }
    for package in &requests.packages {
        if let Some(installed) = call.services.settings.home.find(package) {
            link_to_store(call, &installed, new_lock.as_ref());
        }
    }

    let links = call.links();
    if status.success() && !links.ours().is_empty() {
        links.mark()?;
        links.remove_unused_mirror()?;
    }
    if let Some(lock) = new_lock
        && call.services.network.has_no_source()
    {
        add_signed_hashes(call, lock)?;
    }
    Ok(())
}

/// Links straight to a package if its place leads there already, or holds a copy that `lock` shows
/// to be the same.
fn link_to_store(call: &EngineCall<'_>, installed: &Installed, lock: Option<&TerraformLock>) {
    let links = call.links();
    let place = links.place_of(&installed.package);
    let is_locked = lock.is_some_and(|lock| is_locked_in(lock, installed));
    if leads_to(&place, installed) || (is_locked && place.exists()) {
        // Where there can be no link, the copy stays.
        let _ = links.replace(&place, &installed.folder());
    }
}

fn is_locked_in(lock: &TerraformLock, installed: &Installed) -> bool {
    let address = installed.package.name.as_provider();
    let entry = address.and_then(|address| lock.entries.get(address));
    entry.is_some_and(|entry| has_hash_of(entry, installed))
}

/// Completes the entries that the engine has just added to `lock`. From the store as a folder it
/// has recorded one hash, where from the registry it would have recorded all.
fn add_signed_hashes(call: &EngineCall<'_>, mut lock: TerraformLock) -> Result<()> {
    let home = &call.services.settings.home;
    let old_lock = call.lock_file();
    let engines_entries = lock.entries.clone();

    for (address, entry) in &mut lock.entries {
        let old_entry = old_lock.and_then(|old_lock| old_lock.entries.get(address));
        if old_entry.is_some_and(|old_entry| old_entry.version == entry.version) {
            continue;
        }
        let Some(installed) = home.find(&call.package(address, &entry.version)) else {
            continue;
        };
        let receipt = installed.receipt()?;
        if entry.hashes.has_tree(receipt.tree) {
            entry.hashes.add(&receipt);
        }
    }
    if lock.entries == engines_entries {
        return Ok(());
    }

    let edit = Edit {
        path: call.lock_file_path(),
        contents: Some(lock.render()),
        original: lock.original,
    };
    save::all(call.services, &[edit], || Ok(()))
}
