//! `iacup self uninstall`. IACUP_HOME may name a folder that holds other things too, so only what
//! is iacup's goes.

use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::Result;
use iacup_shims::model::PackageName;
use iacup_shims::settings::{Home, MARKER};
use serde::Serialize;

use super::{ReportPath, Services, sbom, setup};
use crate::store::{IACUP, MODULES, Records, SHIM, StoredModule};
use crate::sys::{files, search_path};

#[derive(Serialize)]
pub struct Report {
    home: ReportPath,
    removed: bool,
    /// What is left in the home, such as `config.toml`.
    kept: Vec<ReportPath>,
    #[serde(flatten)]
    path: setup::PathChanges,
}

pub fn run(services: &Services) -> Result<Report> {
    let settings = &services.settings;
    let terminal = &services.terminal;

    let bin = settings.home.bin();
    let edits = search_path::remove(&settings.env, &bin);
    let done = format!("took {} off PATH in", bin.display());
    let path_changes = setup::report_edits(terminal, edits, &done);

    let root = settings.home.root();
    let is_home = root.join(MARKER).exists();
    let mut kept = Vec::new();
    if is_home {
        empty_home(services)?;
        terminal.step(format!(
            "removed iacup and what it installed from {}",
            root.display()
        ));
        for path in entries(root) {
            terminal.step(format!("kept {}", path.display()));
            kept.push(ReportPath(path));
        }
    } else {
        terminal.step(format!(
            "{} is not an iacup home, so nothing in it was removed",
            root.display()
        ));
    }

    Ok(Report {
        home: ReportPath(root.to_owned()),
        removed: is_home,
        kept,
        path: path_changes,
    })
}

/// Removes iacup's files from the home's writable layer. iacup itself goes last, so that an
/// interrupted run can be repeated.
fn empty_home(services: &Services) -> Result<()> {
    let root = services.settings.home.root();
    let layer = Home::at(root.to_owned());

    remove_shims_of_tools(services, &layer)?;
    remove_packages_and_modules(&layer)?;
    remove_records(root)?;
    for path in files::leftovers(root) {
        files::remove(&path)?;
    }

    remove_program(services, &services.store.program(SHIM))?;
    remove_program(services, &services.store.program(IACUP))?;
    files::remove(&root.join(sbom::IN_LAYER))?;
    files::remove(&root.join(MARKER))?;

    for (section, _) in PackageName::SECTIONS {
        remove_empty_folders(&root.join(section));
    }
    remove_empty_folders(&layer.bin());
    remove_if_empty(root);
    Ok(())
}

/// A tool's shim is known by its contents, since `bin` may hold the user's programs too.
fn remove_shims_of_tools(services: &Services, layer: &Home) -> Result<()> {
    let iacup = services.store.program(IACUP);
    let shim = services.store.program(SHIM);
    let Ok(shim_contents) = fs::read(&shim) else {
        return Ok(());
    };

    for path in entries(&layer.bin()) {
        if path != iacup && path != shim && has_contents(&path, &shim_contents) {
            remove_program(services, &path)?;
        }
    }
    Ok(())
}

fn remove_packages_and_modules(layer: &Home) -> Result<()> {
    for name in layer.names() {
        for installed in layer.builds(&name) {
            files::remove(&installed.folder())?;
        }
    }

    for module in StoredModule::in_layer(layer.root()) {
        files::remove(&module.folder)?;
    }
    remove_if_empty(&layer.root().join(MODULES));
    Ok(())
}

fn remove_records(root: &Path) -> Result<()> {
    for records in Records::ALL {
        let folder = root.join(records.folder());
        let paths = records.list(root).map(|(path, _)| path);
        for path in paths.chain(files::leftovers(&folder)) {
            files::remove(&path)?;
        }
        remove_if_empty(&folder);
    }
    Ok(())
}

/// The paths in `folder`, in order. A folder that cannot be read has none.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else {
        return Vec::new();
    };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn has_contents(path: &Path, expected: &[u8]) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.len() == expected.len() as u64)
        && fs::read(path).is_ok_and(|contents| contents == expected)
}

fn remove_if_empty(folder: &Path) {
    // The removal fails, as it should, if the user has something there.
    let _ = fs::remove_dir(folder);
}

/// Removes `folder` and those below it, as far as they hold only folders. No link is followed.
fn remove_empty_folders(folder: &Path) {
    if folder.is_symlink() {
        return;
    }
    for entry in entries(folder) {
        remove_empty_folders(&entry);
    }
    remove_if_empty(folder);
}

/// Removes a program. Windows cannot delete one that is running, but can move it.
fn remove_program(services: &Services, path: &Path) -> Result<()> {
    if !cfg!(windows) || fs::remove_file(path).is_ok() || !path.exists() {
        return files::remove(path);
    }

    let name = path.file_name().unwrap_or_default().display();
    let aside = std::env::temp_dir().join(format!("{name}.removed-{}", std::process::id()));
    match files::try_rename(path, &aside) {
        Ok(()) => services.terminal.step(format!(
            "moved a program that is still running to {}",
            aside.display()
        )),
        Err(_) => services.terminal.warn(format!(
            "{} is running; delete it once it has ended",
            path.display()
        )),
    }
    Ok(())
}
