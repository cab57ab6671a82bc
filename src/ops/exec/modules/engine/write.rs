//! Puts the locked modules in a root's data directory, with Terraform's record of them and iacup's.

use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Result, shown};
use iacup_shims::project::{MODULES_MANIFEST, ServedModules};
use serde::Serialize;

use super::calls::Calls;
use super::manifest::Manifest;
use crate::ops::Services;
use crate::ops::exec::call::EngineCall;
use crate::ops::exec::modules::remove_other_code;
use crate::store::InstalledModule;
use crate::sys::{concurrent, files};

/// What becomes of the records that an earlier `init` or `get` wrote.
#[derive(Clone, Copy)]
pub enum EarlierRecords {
    Keep,
    /// Every module is copied or fetched anew.
    Discard,
}

/// Fills `folder`, which is the `modules` folder of the root's data directory.
pub fn write_modules(
    call: &EngineCall<'_>,
    calls: &Calls,
    folder: &Path,
    earlier: EarlierRecords,
) -> Result<()> {
    if folder.is_symlink() {
        let message = format!(
            "{} is a symbolic link, so iacup does not put modules in it",
            shown(folder)
        );
        return Err(Error::new(message).help("remove it, and run init again"));
    }
    let _lock = call.services.store.lock_for_editing(folder);
    files::create_folders(folder)?;

    let data_dir = &call.root.data_dir;
    let served_file = ServedModules::file(data_dir);
    let served_before = match earlier {
        EarlierRecords::Keep => ServedModules::read(data_dir).unwrap_or_default(),
        EarlierRecords::Discard => ServedModules::default(),
    };

    let copies = copies_in(folder, calls, &served_before);
    // Should this process be killed, `plan` finds no record of iacup's, and says to run `init`.
    if copies.iter().any(|copy| !copy.was_served) {
        files::remove(&served_file)?;
    }
    let services = call.services;
    for outcome in concurrent::map(&copies, |copy| copy.write(services)) {
        outcome?;
    }

    let manifest_file = folder.join(MODULES_MANIFEST);
    let mut manifest = match earlier {
        EarlierRecords::Keep => Manifest::read(&manifest_file),
        EarlierRecords::Discard => Manifest::default(),
    };
    manifest.add(&calls.records)?;
    save_json(&manifest_file, &manifest)?;
    save_json(&served_file, &served_after(calls, served_before))
}

/// The copy of a locked module that one call uses.
struct ModuleCopy<'a> {
    module: &'a InstalledModule,
    dir: PathBuf,
    /// Whether iacup's record says that this call was given the same content before.
    was_served: bool,
}

fn copies_in<'a>(folder: &Path, calls: &'a Calls, before: &ServedModules) -> Vec<ModuleCopy<'a>> {
    let mut copies = Vec::new();
    for (terraform_key, supplied) in &calls.locked {
        let module = &supplied.installed;
        let hash_before = before.0.get(terraform_key).and_then(|(_, hash)| *hash);
        copies.push(ModuleCopy {
            module,
            dir: folder.join(terraform_key),
            was_served: hash_before == Some(module.receipt.release.hash),
        });
    }
    copies
}

impl ModuleCopy<'_> {
    /// Makes the copy, or repairs it.
    ///
    /// What a module has written in its own folder stays for as long as its content does, as with
    /// the engine alone.
    fn write(&self, services: &Services) -> Result<()> {
        let Self { module, dir, .. } = self;
        let is_there = self.was_served && dir.exists();
        if !is_there {
            files::remove(dir)?;
            module.copy_into("", dir, &|_| false)?;
            return Ok(());
        }

        let names = module.receipt.files.0.keys().map(String::as_str).collect();
        let restored = module.copy_into("", dir, &|_| false)?;
        let removed = remove_other_code(dir, &names)?;
        if restored + removed > 0 {
            services.terminal.warn(format!(
                "{} had been changed, and is the locked content again",
                shown(dir)
            ));
        }
        Ok(())
    }
}

/// iacup's record as it should be once `calls` are served.
fn served_after(calls: &Calls, before: ServedModules) -> ServedModules {
    // What was served for a call that cannot be read is still there, and `plan` must go on
    // checking it.
    let mut served = if calls.is_partial {
        before
    } else {
        ServedModules::default()
    };

    for (terraform_key, key) in &calls.unlocked {
        served.0.insert(terraform_key.clone(), (key.clone(), None));
    }
    for (terraform_key, supplied) in &calls.locked {
        let hash = supplied.installed.receipt.release.hash;
        let entry = (supplied.key.clone(), Some(hash));
        served.0.insert(terraform_key.clone(), entry);
    }
    served
}

fn save_json(path: &Path, record: &impl Serialize) -> Result<()> {
    let json = files::sorted_json(record)?;
    files::Replacement::begin_over_link(path)?
        .write(json.as_bytes())?
        .commit()
}
