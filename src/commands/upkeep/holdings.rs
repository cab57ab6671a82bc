//! What the store holds, whole or not.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use iacup_shims::home::{Home, Installed, RECEIPTS};
use iacup_shims::platform::Platform;

/// Every package of one layer that has a folder or a receipt. `Home::builds` gives only those that have both.
pub fn in_layer(layer: &Path) -> Vec<Installed> {
    let mut packages = BTreeSet::new();
    // The receipts' folders are laid out as the packages' are.
    for tree in [layer.to_owned(), layer.join(RECEIPTS)].map(Home::at) {
        for product in tree.products() {
            for version in tree.versions(&product) {
                packages.extend(Platform::ALL.map(|platform| product.package(&version, platform)));
            }
        }
    }
    let builds = packages.into_iter().map(|package| Installed { package, layer: layer.to_owned() });
    builds.filter(|build| build.folder().exists() || has_receipt(build)).collect()
}

pub fn has_receipt(build: &Installed) -> bool {
    build.layer.join(build.package.receipt_file()).exists()
}

/// Everything below `folder` but the folders themselves. Links are not followed.
pub fn files_below(folder: &Path) -> io::Result<Vec<(PathBuf, fs::Metadata)>> {
    let (mut pending, mut files) = (vec![folder.to_owned()], Vec::new());
    while let Some(folder) = pending.pop() {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            match entry.metadata()? {
                metadata if metadata.is_dir() => pending.push(entry.path()),
                metadata => files.push((entry.path(), metadata)),
            }
        }
    }
    Ok(files)
}
