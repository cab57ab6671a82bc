//! Emptying the home. IACUP_HOME may name a folder that holds other things too, so only what is iacup's goes.

use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::Result;
use iacup_shims::home::{Home, MARKER, PROVIDERS, TOOLS};

use crate::files;
use crate::manager::Manager;
use crate::store::Records;
use crate::store::shims::{MANAGER, SHIM};

/// Returns what is left, such as `config.toml`. The manager goes last, so that an interrupted run can be repeated.
pub fn empty_home(manager: &Manager) -> Result<Vec<PathBuf>> {
    let (store, home) = (&manager.store, Home::at(manager.context.home.root().to_owned()));
    let root = home.root();
    let shim = fs::read(store.program(SHIM)).ok();
    for path in entries(&home.bin()) {
        let is_tool = path != store.program(MANAGER) && path != store.program(SHIM);
        if is_tool && shim.as_ref().is_some_and(|shim| has_contents(&path, shim)) {
            remove_program(manager, &path)?;
        }
    }
    for installed in home.products().iter().flat_map(|product| home.builds(product)) {
        files::remove(&installed.folder())?;
    }
    for records in Records::ALL {
        let folder = root.join(records.folder());
        let mut ours = records.list(root).map(|(path, _)| path).chain(files::leftovers(&folder));
        ours.try_for_each(|path| files::remove(&path))?;
        // This fails, as it should, if the user has something there.
        let _ = fs::remove_dir(folder);
    }
    files::leftovers(root).try_for_each(|path| files::remove(&path))?;
    remove_program(manager, &store.program(SHIM))?;
    remove_program(manager, &store.program(MANAGER))?;
    files::remove(&root.join(MARKER))?;
    for folder in [root.join(TOOLS), root.join(PROVIDERS), home.bin()] {
        remove_if_hollow(&folder);
    }
    let _ = fs::remove_dir(root);
    Ok(entries(root))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn has_contents(path: &Path, contents: &[u8]) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.len() == contents.len() as u64)
        && fs::read(path).is_ok_and(|found| found == contents)
}

/// Removes a folder that holds only folders.
fn remove_if_hollow(folder: &Path) {
    if !folder.is_symlink() {
        entries(folder).iter().for_each(|entry| remove_if_hollow(entry));
        let _ = fs::remove_dir(folder);
    }
}

/// Windows cannot delete a running program, but can move it.
fn remove_program(manager: &Manager, path: &Path) -> Result<()> {
    if !cfg!(windows) || fs::remove_file(path).is_ok() || !path.exists() {
        return files::remove(path);
    }
    let name = format!("{}.removed-{}", path.file_name().unwrap_or_default().display(), std::process::id());
    let aside = std::env::temp_dir().join(name);
    match files::try_rename(path, &aside) {
        Ok(()) => manager.terminal.step(format!("moved a program that is still running to {}", aside.display())),
        Err(_) => manager.terminal.warn(format!("{} is running; delete it once it has ended", path.display())),
    }
    Ok(())
}
