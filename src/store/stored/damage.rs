//! How a package or a module differs from its receipt, in the words that `verify` prints.

use std::io;
use std::path::Path;

use iacup_shims::base::{Result, is_absent, joined};
use iacup_shims::model::{Installed, Receipt};

use crate::store::StoredModule;
use crate::store::contents::{FileBelow, files_below, hash_folder};
use crate::sys::files;

pub fn of_package(installed: &Installed) -> Option<String> {
    let receipt = match installed.receipt() {
        Ok(receipt) => receipt,
        Err(_) if !installed.receipt_file().exists() => {
            return Some("it has no receipt".to_owned());
        }
        Err(error) => return Some(format!("its receipt cannot be read: {}", error.message())),
    };
    match compare_package(installed, &receipt) {
        Ok(damage) => damage,
        Err(cause) if is_absent(&cause) => Some("its files are gone".to_owned()),
        Err(cause) => Some(format!("its files cannot be read: {cause}")),
    }
}

fn compare_package(installed: &Installed, receipt: &Receipt) -> io::Result<Option<String>> {
    let folder = installed.folder();
    let files = files_below(&folder)?;
    // No package holds a link, and reading a named pipe would wait forever.
    if let Some(file) = files.iter().find(|file| !file.metadata.is_file()) {
        return Ok(Some(format!("{} is not a regular file", file.name)));
    }

    if hash_folder(&folder)? != receipt.tree {
        let mut names: Vec<&str> = files.iter().map(|file| file.name.as_str()).collect();
        names.sort_unstable();
        let names = joined(names.iter().take(8));
        let damage = format!("a file was changed, added or removed; it now has: {names}");
        return Ok(Some(damage));
    }

    if !executable_may_run(installed, &files) {
        let damage = "its executable has lost the permission to run";
        return Ok(Some(damage.to_owned()));
    }
    Ok(None)
}

fn executable_may_run(installed: &Installed, files: &[FileBelow]) -> bool {
    if installed.package.name.as_provider().is_none() {
        return may_run(&installed.path());
    }
    files
        .iter()
        .any(|file| file.name.starts_with("terraform-provider-") && may_run(&file.path))
}

fn may_run(path: &Path) -> bool {
    files::mode_of(path).is_some_and(|mode| mode & 0o111 != 0)
}

pub fn of_module(module: &StoredModule) -> Option<String> {
    compare_module(module).unwrap_or_else(|error| Some(error.message().to_owned()))
}

fn compare_module(module: &StoredModule) -> Result<Option<String>> {
    let receipt = module.receipt()?;
    let expected = receipt.release.hash;
    let on_disk = module.hash_on_disk(&receipt)?;
    if receipt.files.hash() != expected || !module.is_folder_of(&receipt.release) {
        return Ok(Some("its receipt has been changed".to_owned()));
    }
    if on_disk != expected {
        return Ok(Some(format!(
            "a file was changed, added or removed; it was {expected}, and is {on_disk}"
        )));
    }
    Ok(None)
}
