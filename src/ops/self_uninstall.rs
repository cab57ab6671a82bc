//! `iacup self uninstall`. IACUP_HOME may name a folder that holds other things too, so only what is iacup's goes.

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
    kept: Vec<ReportPath>,
    #[serde(flatten)]
    path: setup::PathChanges,
}

pub fn run(services: &Services) -> Result<Report> {
    let Services {
        settings, terminal, ..
    } = services;
    let (root, bin) = (settings.home.root(), settings.home.bin());
    let (edits, done) = (
        search_path::remove(&settings.env, &bin),
        format!("took {} off PATH in", bin.display()),
    );
    let path = setup::report_edits(terminal, edits, &done);
    let is_home = root.join(MARKER).exists();
    let kept = if is_home {
        empty_home(services)?
    } else {
        Vec::new()
    };
    match is_home {
        true => terminal.step(format!(
            "removed iacup and what it installed from {}",
            root.display()
        )),
        false => terminal.step(format!(
            "{} is not an iacup home, so nothing in it was removed",
            root.display()
        )),
    }
    kept.iter()
        .for_each(|path| terminal.step(format!("kept {}", path.display())));
    let kept = kept.into_iter().map(ReportPath).collect();
    Ok(Report {
        home: ReportPath(root.to_owned()),
        removed: is_home,
        kept,
        path,
    })
}

/// Returns what is left, such as `config.toml`. iacup itself goes last, so that an interrupted run can be repeated.
fn empty_home(services: &Services) -> Result<Vec<PathBuf>> {
    let (store, home) = (
        &services.store,
        Home::at(services.settings.home.root().to_owned()),
    );
    let root = home.root();
    let shim = fs::read(store.program(SHIM)).ok();
    for path in entries(&home.bin()) {
        let is_tool = path != store.program(IACUP) && path != store.program(SHIM);
        if is_tool && shim.as_ref().is_some_and(|shim| has_contents(&path, shim)) {
            remove_program(services, &path)?;
        }
    }
    for installed in home.names().iter().flat_map(|name| home.builds(name)) {
        files::remove(&installed.folder())?;
    }
    StoredModule::in_layer(root)
        .iter()
        .try_for_each(|module| files::remove(&module.folder))?;
    // This fails, as it should, if the user has something there.
    let _ = fs::remove_dir(root.join(MODULES));
    for records in Records::ALL {
        let folder = root.join(records.folder());
        let mut ours = records
            .list(root)
            .map(|(path, _)| path)
            .chain(files::leftovers(&folder));
        ours.try_for_each(|path| files::remove(&path))?;
        // This fails, as it should, if the user has something there.
        let _ = fs::remove_dir(folder);
    }
    files::leftovers(root).try_for_each(|path| files::remove(&path))?;
    remove_program(services, &store.program(SHIM))?;
    remove_program(services, &store.program(IACUP))?;
    files::remove(&root.join(sbom::IN_LAYER))?;
    files::remove(&root.join(MARKER))?;
    for folder in PackageName::SECTIONS
        .iter()
        .map(|(section, _)| root.join(section))
        .chain([home.bin()])
    {
        remove_empty_folders(&folder);
    }
    let _ = fs::remove_dir(root);
    Ok(entries(root))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    paths.sort();
    paths
}

fn has_contents(path: &Path, contents: &[u8]) -> bool {
    fs::symlink_metadata(path).is_ok_and(|file| file.len() == contents.len() as u64)
        && fs::read(path).is_ok_and(|found| found == contents)
}

/// Removes a folder that holds only folders.
fn remove_empty_folders(folder: &Path) {
    if !folder.is_symlink() {
        entries(folder)
            .iter()
            .for_each(|entry| remove_empty_folders(entry));
        let _ = fs::remove_dir(folder);
    }
}

/// Windows cannot delete a running program, but can move it.
fn remove_program(services: &Services, path: &Path) -> Result<()> {
    if !cfg!(windows) || fs::remove_file(path).is_ok() || !path.exists() {
        return files::remove(path);
    }
    let name = format!(
        "{}.removed-{}",
        path.file_name().unwrap_or_default().display(),
        std::process::id()
    );
    let aside = std::env::temp_dir().join(name);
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
