//! The hashes of packages that were downloaded for a lock or a mirror and not kept, so that none is downloaded twice.

use std::path::{Path, PathBuf};

use iacup_shims::base::Result;
use iacup_shims::model::{Package, Receipt};
use iacup_shims::settings::Home;

use super::{Records, Store, render_receipt};

/// Relative to the home.
fn file_of(package: &Package) -> PathBuf {
    Path::new(Records::Cache.folder()).join(package.receipt_file())
}

/// The receipts that this machine has of `package`, installed or only hashed.
pub fn known_hashes(home: &Home, package: &Package) -> impl Iterator<Item = Receipt> {
    let remembered = home
        .layers()
        .filter_map(|layer| Receipt::read(&layer.join(file_of(package))).ok());
    home.find(package)
        .and_then(|installed| installed.receipt().ok())
        .into_iter()
        .chain(remembered)
}

pub fn remember_hashes(store: &Store, package: &Package, receipt: &Receipt) -> Result<()> {
    store.write(&file_of(package), render_receipt(receipt).as_bytes())
}
