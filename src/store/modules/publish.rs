//! Putting a module into the store.

use std::fs;
use std::path::PathBuf;

use iacup_shims::base::{ErrorKind, IoContext, Result};
use iacup_shims::model::MODULE_PREFIX;

use super::{FILES, FileEntry, InstalledModule, MODULES, ModuleReceipt, StoredModule};
use crate::store::archive::{TarLinks, Tree};
use crate::store::removal::move_out;
use crate::store::{FileLock, IfPresent, Staging, Store, reserve};
use crate::sys::{Delay, concurrent, files};

/// Inside a staging folder.
const STAGED: &str = "module";

/// The folder to unpack a module into.
pub fn module_tree(staging: &Staging<'_>, links: TarLinks) -> Result<Tree> {
    let folder = staging.path().join(STAGED);
    fs::create_dir(&folder).cannot("create", &folder)?;
    let mut tree = Tree::create(folder.join(FILES))?;
    (tree.unzips_like_terraform, tree.tar_links) = (true, links);
    Ok(tree)
}

/// For every content of that version, since its hash may not be known until it is fetched.
pub fn lock_module(store: &Store, address: &str, version: &str) -> Result<FileLock> {
    store.lock(&subject_of(address, version))
}

fn subject_of(address: &str, version: &str) -> String {
    format!("{MODULE_PREFIX}{address} {version}")
}

impl StoredModule {
    pub(in crate::store) fn lock_subject(&self) -> Result<String> {
        match self.receipt() {
            Ok(ModuleReceipt { release, .. }) => Ok(subject_of(&release.address, &release.version)),
            Err(error) if error.kind() == ErrorKind::Unsupported => Err(error),
            Err(_) => Ok(self.folder.display().to_string()),
        }
    }
}

/// Publishes the `module_tree` in `staging`, whose files `receipt` lists.
pub fn publish_module(
    store: &Store,
    staging: &Staging<'_>,
    receipt: ModuleReceipt,
    if_present: IfPresent,
) -> Result<InstalledModule> {
    let stored = StoredModule {
        folder: store
            .home
            .root()
            .join(StoredModule::folder_of(&receipt.release)),
    };
    let receipt_bytes = receipt_to_publish(&stored, &receipt, if_present)?;
    let staged = StoredModule {
        folder: staging.path().join(STAGED),
    };
    let module = InstalledModule {
        stored: staged,
        receipt,
        is_new: true,
    };
    let (staged, entries) = (&module.stored, Vec::from_iter(&module.receipt.files.0));
    fs::write(staged.receipt_file(), receipt_bytes).cannot("write", &staged.receipt_file())?;
    for (name, entry) in entries
        .iter()
        .filter(|(_, entry)| matches!(entry, FileEntry::Link(_)))
    {
        module.write(name, entry, &staged.files().join(name))?;
    }
    let of_module = entries
        .iter()
        .filter(|(_, entry)| !matches!(entry, FileEntry::Link(_)));
    let paths = of_module.map(|(name, _)| staged.files().join(name));
    let paths =
        Vec::from_iter(paths.chain([staged.receipt_file(), staged.files(), staged.folder.clone()]));
    let make_durable = |path: &PathBuf| {
        // Some file systems have no permissions to set.
        let _ = files::set_mode(
            path,
            if path.is_dir() {
                store.folder_mode()
            } else {
                0o444
            },
        );
        if path.is_dir() {
            files::sync_folder(path);
            return Ok(());
        }
        files::sync_file(path)
    };
    concurrent::map(&paths, make_durable)
        .into_iter()
        .collect::<Result<()>>()?;

    let above = store.folder(MODULES)?;
    reserve(store, &StoredModule::folder_of(&module.receipt.release));
    // An interrupt removes the staging folder, and must not do so from under these renames.
    let _delay = Delay::begin();
    if if_present != IfPresent::Keep {
        move_out(&stored.folder, None, Some(staging))?;
    }
    match files::rename(&staged.folder, &stored.folder) {
        // Without file locks, another process may have published it first.
        Err(_) if stored.folder.exists() => return stored.check(&module.receipt.release),
        outcome => outcome?,
    }
    files::sync_folder(&above);
    Ok(InstalledModule { stored, ..module })
}

/// The bytes of the `fresh` receipt, or those of the one in the store if the download only restores
/// the files that it describes.
fn receipt_to_publish(
    stored: &StoredModule,
    fresh: &ModuleReceipt,
    if_present: IfPresent,
) -> Result<Vec<u8>> {
    if if_present == IfPresent::Restore
        && let Ok(receipt) = stored.receipt()
        && receipt.release == fresh.release
        && receipt.files.hash() == fresh.release.hash
    {
        let path = stored.receipt_file();
        return fs::read(&path).cannot("read", &path);
    }
    Ok(files::sorted_json(fresh)?.into_bytes())
}
