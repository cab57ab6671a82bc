//! Listing the packages in the store, damaged ones too, and the files in a package.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use iacup_shims::model::{Installed, Platform, RECEIPTS, TreeHash};
use iacup_shims::settings::Home;
use walkdir::WalkDir;

use crate::sys::files;
use crate::trust::hashing;

/// Something below a folder that is not itself a folder.
pub struct FileBelow {
    /// The path from the folder, with `/` between its parts.
    pub name: String,
    pub path: PathBuf,
    /// For a link, the metadata of the link itself.
    pub metadata: fs::Metadata,
}

/// Every package of one layer that has a folder or a receipt. `Home::builds` gives only those that
/// have both.
pub(super) fn in_layer(layer: &Path) -> Vec<Installed> {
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

/// Everything below `folder` but the folders themselves, in an order that depends only on the
/// names. Links are not followed.
pub fn files_below(folder: &Path) -> io::Result<Vec<FileBelow>> {
    let mut below = Vec::new();
    for entry in WalkDir::new(folder).min_depth(1).sort_by_file_name() {
        let entry = entry?;
        if entry.file_type().is_dir() {
            continue;
        }
        let path = entry.path();
        below.push(FileBelow {
            name: files::slashed(path.strip_prefix(folder).unwrap_or(path)),
            path: path.to_owned(),
            metadata: entry.metadata()?,
        });
    }
    Ok(below)
}

/// Terraform's `h1:` of the files below `folder`, which is the `tree` of a package's receipt.
pub fn hash_folder(folder: &Path) -> io::Result<TreeHash> {
    let mut hashes = BTreeMap::new();
    for file in files_below(folder)? {
        hashes.insert(file.name, hashing::of_file(&file.path)?);
    }
    Ok(hashing::of_tree(&hashes))
}
