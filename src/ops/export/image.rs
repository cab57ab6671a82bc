//! A ready home for any platform, as a tar whose bytes depend only on what is in it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::model::{Header, Installed, Platform, Receipt, Tool};
use iacup_shims::settings::{BIN, CONFIG, MARKER, MARKER_TEXT};
use walkdir::WalkDir;

use super::programs::Programs;
use super::tarball::{Prefix, Tarball};
use crate::ops::sbom;
use crate::store::{
    FileEntry, IACUP, InstalledModule, SHIM, Store, StoredModule, lock_stored_module,
    render_receipt,
};
use crate::sys::files;
use crate::trust::hashing;

pub struct Image {
    pub platform: Platform,
    pub prefix: Prefix,
    /// Every entry's time, in seconds since 1970.
    pub time: u64,
    pub programs: Programs,
    pub config: String,
    pub sbom: String,
    /// Sorted, and each once.
    pub packages: Vec<Installed>,
    pub modules: Vec<Arc<InstalledModule>>,
}

impl Image {
    /// The file appears whole, or not at all.
    pub fn save(&self, store: &Store, path: &Path) -> Result<()> {
        let mut replacement = files::Replacement::begin(path)?;
        self.write(store, replacement.file(), path)?;
        replacement.commit()
    }

    /// `name` is for messages.
    pub fn write(&self, store: &Store, output: impl Write, name: &Path) -> Result<()> {
        let mut tarball = Tarball::new(BufWriter::new(output), &self.prefix, self.time, name);
        tarball.add(MARKER, 0o644, MARKER_TEXT.as_bytes())?;
        tarball.add(CONFIG, 0o644, self.config.as_bytes())?;
        tarball.add(sbom::IN_LAYER, 0o644, self.sbom.as_bytes())?;

        let program = |name: &str| format!("{BIN}/{name}{}", self.platform.os.executable_suffix());
        tarball.add(&program(IACUP), 0o755, &self.programs.iacup)?;
        tarball.add(&program(SHIM), 0o755, &self.programs.shim)?;
        let mut tools = Tool::ALWAYS_SHIMMED.to_vec();
        tools.extend(
            self.packages
                .iter()
                .filter_map(|installed| installed.package.name.as_tool().cloned()),
        );
        tools.sort();
        tools.dedup();
        tools
            .iter()
            .try_for_each(|tool| tarball.link(&program(tool.name()), &program(SHIM)))?;

        // The file locks keep `install --force` from replacing what is being read. A read-only home needs none.
        for installed in &self.packages {
            let _lock = store.lock_package(&installed.package);
            still_there(&installed.folder(), &installed.package)
                .and_then(|()| add_package(&mut tarball, installed))?;
        }
        for module in &self.modules {
            let _lock = lock_stored_module(store, &module.stored);
            still_there(&module.stored.folder, &module.receipt.release)
                .and_then(|()| add_module(&mut tarball, module))?;
        }
        tarball.finish()
    }
}

fn still_there(folder: &Path, name: &dyn Display) -> Result<()> {
    let error =
        || Error::new(format!("{name} was uninstalled during the export")).help("export again");
    if folder.exists() {
        Ok(())
    } else {
        Err(error())
    }
}

/// The files are hashed again on their way in: the image will trust them as it finds them.
fn add_package(tarball: &mut Tarball<'_, impl Write>, installed: &Installed) -> Result<()> {
    let (package, receipt, folder) = (&installed.package, installed.receipt()?, installed.folder());
    let mut hashes = BTreeMap::new();
    for entry in WalkDir::new(&folder).sort_by_file_name() {
        let path = entry
            .map_err(|cause| {
                Error::new(format!("cannot read {package}: {cause}"))
                    .help("run `iacup verify --repair`")
            })?
            .into_path();
        if !path.is_dir() {
            let name = files::slashed(path.strip_prefix(&folder).unwrap_or(&path));
            // Not from the file's mode, which a store on Windows does not have.
            let is_program = Header::read(&path).cannot("read", &path)? != Header::Other;
            let hash = tarball.add_file(
                &format!("{}/{name}", files::slashed(&package.folder())),
                if is_program { 0o555 } else { 0o444 },
                &path,
            )?;
            hashes.insert(name, hash);
        }
    }
    if hashing::of_tree(&hashes) != receipt.tree {
        return Err(
            Error::new(format!("the installed {package} differs from its receipt"))
                .help("run `iacup verify --repair`, and export again"),
        );
    }
    // The URL would make the image depend on this machine's mirror, and a date that nobody signed on its policy.
    let released_at = receipt.released_at.filter(|_| receipt.signer.is_some());
    tarball.add(
        &files::slashed(&package.receipt_file()),
        0o644,
        render_receipt(&Receipt {
            source: String::new(),
            released_at,
            ..receipt
        })
        .as_bytes(),
    )
}

fn add_module(tarball: &mut Tarball<'_, impl Write>, module: &InstalledModule) -> Result<()> {
    let in_image = StoredModule {
        folder: StoredModule::folder_of(&module.receipt.release),
    };
    for (name, entry) in &module.receipt.files.0 {
        let path = files::slashed(&in_image.files().join(name));
        match entry {
            FileEntry::Folder => tarball.add_folders(&format!("{path}/"))?,
            FileEntry::Link(target) => tarball.symlink(&path, target)?,
            _ => drop(tarball.add_file(&path, 0o444, &module.stored.files().join(name))?),
        }
    }
    tarball.add_folders(&format!("{}/", files::slashed(&in_image.files())))?;
    // The source would make the image depend on how this machine first fetched the module.
    let mut receipt = module.receipt.clone();
    receipt.source.clear();
    tarball.add(
        &files::slashed(&in_image.receipt_file()),
        0o444,
        files::sorted_json(&receipt)?.as_bytes(),
    )
}
