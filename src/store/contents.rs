//! Everything in the store, damaged packages too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use iacup_shims::model::{Installed, Platform, RECEIPTS};
use iacup_shims::settings::Home;
use walkdir::WalkDir;

/// Every package of one layer that has a folder or a receipt. `Home::builds` gives only those that have both.
pub fn in_layer(layer: &Path) -> Vec<Installed> {
    let mut packages = BTreeSet::new();
    // The receipts' folders are laid out as the packages' are.
    for tree in [layer.to_owned(), layer.join(RECEIPTS)].map(Home::at) {
        for name in tree.names() {
            for version in tree.versions(&name) {
                packages.extend(Platform::ALL.map(|platform| name.package(&version, platform)));
            }
        }
    }
    let builds = packages.into_iter().map(|package| Installed {
        package,
        layer: layer.to_owned(),
    });
    builds
        .filter(|build| build.folder().exists() || build.receipt_file().exists())
        .collect()
}

/// Everything below `folder` but the folders themselves. Links are not followed.
pub fn files_below(folder: &Path) -> io::Result<Vec<(PathBuf, fs::Metadata)>> {
    let entries = WalkDir::new(folder).min_depth(1).into_iter();
    let files =
        entries.filter(|entry| !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir()));
    files
        .map(|entry| Ok(entry.and_then(|entry| Ok((entry.path().to_owned(), entry.metadata()?)))?))
        .collect()
}
