//! Putting a module into the store, and taking one out.

use std::path::PathBuf;
use std::{fs, io};

use iacup_shims::base::{Error, ErrorKind, IoContext, Result, is_absent};
use iacup_shims::model::MODULE_PREFIX;

use super::{FILES, FileEntry, InstalledModule, MODULES, ModuleReceipt, StoredModule};
use crate::store::archive::{TarLinks, Tree};
use crate::store::{FileLock, Staging, Store};
use crate::sys::{concurrent, files};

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
    store.lock(&format!("{MODULE_PREFIX}{address} {version}"))
}

/// Publishes the `module_tree` in `staging`, whose files `receipt` lists.
pub fn publish_module(
    store: &Store,
    staging: &Staging<'_>,
    receipt: ModuleReceipt,
    replace: bool,
) -> Result<InstalledModule> {
    let folder = store.home.root().join(StoredModule::folder_of(&receipt.release));
    let staged = StoredModule { folder: staging.path().join(STAGED) };
    let module = InstalledModule { stored: staged, receipt, is_new: true };
    let (staged, entries) = (&module.stored, Vec::from_iter(&module.receipt.files.0));
    fs::write(staged.receipt_file(), files::sorted_json(&module.receipt)?).cannot("write", &staged.receipt_file())?;
    for (name, entry) in entries.iter().filter(|(_, entry)| matches!(entry, FileEntry::Link(_))) {
        module.write(name, entry, &staged.files().join(name))?;
    }
    let of_module = entries.iter().filter(|(_, entry)| !matches!(entry, FileEntry::Link(_)));
    let paths = of_module.map(|(name, _)| staged.files().join(name));
    let paths = Vec::from_iter(paths.chain([staged.receipt_file(), staged.files(), staged.folder.clone()]));
    let make_durable = |path: &PathBuf| {
        // Some file systems have no permissions to set.
        let _ = files::set_mode(path, if path.is_dir() { store.folder_mode() } else { 0o444 });
        if path.is_dir() {
            files::sync_folder(path);
            return Ok(());
        }
        files::sync_file(path)
    };
    concurrent::map(&paths, make_durable).into_iter().collect::<Result<()>>()?;

    let (above, stored) = (store.folder(MODULES)?, StoredModule { folder });
    if replace {
        move_out(&stored, staging)?;
    }
    match files::rename(&staged.folder, &stored.folder) {
        // Without file locks, another process may have published it first.
        Err(_) if stored.folder.exists() => return stored.check(&module.receipt.release),
        outcome => outcome?,
    }
    files::sync_folder(&above);
    Ok(InstalledModule { stored, ..module })
}

pub fn remove_module(store: &Store, stored: &StoredModule) -> Result<()> {
    if stored.folder.parent() != Some(&store.home.root().join(MODULES)) {
        return Err(Error::new(format!("{} is in a read-only home", stored.folder.display()))
            .help("unset IACUP_WRITABLE_HOME to change that home"));
    }
    let lock = match stored.receipt() {
        Ok(ModuleReceipt { release, .. }) => lock_module(store, &release.address, &release.version)?,
        Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
        Err(_) => store.lock(&stored.folder.display().to_string())?,
    };
    move_out(stored, &store.stage(&lock)?)
}

/// In one step, so that nobody sees half of it.
fn move_out(StoredModule { folder }: &StoredModule, staging: &Staging<'_>) -> Result<()> {
    match files::try_rename(folder, &staging.path().join("removed")) {
        Err(error) if is_absent(&error) => Ok(()),
        // A folder from a lower layer of an image cannot be renamed.
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => files::remove(folder),
        outcome => outcome.cannot("remove", folder),
    }
}
