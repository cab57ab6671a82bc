//! Remote modules in the home. `modules/NAME-ID/` holds `files/` and `receipt.json`, so one rename publishes both.

mod copy;
mod file_list;
mod publish;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use copy::append_symlink;
pub use file_list::{FileEntry, FileList};
use iacup_shims::base::{Error, ErrorKind, IoContext, Limit, Result, read_bytes, shown};
use iacup_shims::model::{Commit, ModuleHash, ModuleRelease};
use iacup_shims::settings::Home;
pub use publish::{lock_module, module_tree, publish_module};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::sys::files;
use crate::trust::hashing;

pub const MODULES: &str = "modules";
const FILES: &str = "files";
const RECEIPT: &str = "receipt.json";
const ID_DIGITS: usize = 16;

/// A module's folder in the home, which may be damaged.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredModule {
    pub folder: PathBuf,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ModuleReceipt {
    format: u32,
    pub release: ModuleRelease,
    pub commit: Option<String>,
    /// Its source without any login, for `verify --repair`.
    pub source: String,
    pub files: FileList,
}

/// A stored module whose files have been checked against its hash.
#[derive(Debug)]
pub struct InstalledModule {
    pub stored: StoredModule,
    pub receipt: ModuleReceipt,
    /// This run fetched it.
    pub is_new: bool,
}

impl ModuleReceipt {
    const FORMAT: u32 = 1;

    pub fn new(
        release: ModuleRelease,
        commit: Option<&Commit>,
        source: String,
        files: FileList,
    ) -> Self {
        Self {
            format: Self::FORMAT,
            release,
            commit: commit.map(Commit::to_string),
            source,
            files,
        }
    }
}

impl StoredModule {
    /// Relative to the home. The name is for people, and is short for Windows' limit on the length of a path.
    pub fn folder_of(
        ModuleRelease {
            address,
            version,
            hash,
        }: &ModuleRelease,
    ) -> PathBuf {
        let words = address
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty());
        let name = Vec::from_iter(words).join("-").to_ascii_lowercase();
        let name = name[name.len().saturating_sub(24)..].trim_start_matches('-');
        let id = hashing::of_bytes(format!("{address}\n{version}\n{hash}")).to_string();
        Path::new(MODULES).join(format!("{name}.{}", &id[..ID_DIGITS]))
    }

    pub fn find(home: &Home, release: &ModuleRelease) -> Option<Self> {
        let mut folders = home
            .layers()
            .map(|layer| layer.join(Self::folder_of(release)));
        folders
            .find(|folder| folder.exists())
            .map(|folder| Self { folder })
    }

    /// The home may share its folder with a `modules/` of the user's, so a module is known by its name.
    pub fn in_layer(layer: &Path) -> Vec<Self> {
        let is_id =
            |id: &str| id.len() == ID_DIGITS && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let folders = fs::read_dir(layer.join(MODULES))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let ours = folders.filter(|folder| {
            folder
                .extension()
                .and_then(OsStr::to_str)
                .is_some_and(is_id)
        });
        BTreeSet::from_iter(ours)
            .into_iter()
            .map(|folder| Self { folder })
            .collect()
    }

    /// Whether this is the folder in which `release` belongs.
    pub fn is_folder_of(&self, release: &ModuleRelease) -> bool {
        self.folder.ends_with(Self::folder_of(release))
    }

    /// The top of the layer of the home that holds this module.
    pub fn layer(&self) -> &Path {
        self.folder.ancestors().nth(2).unwrap_or(&self.folder)
    }

    pub fn files(&self) -> PathBuf {
        self.folder.join(FILES)
    }

    pub fn receipt_file(&self) -> PathBuf {
        self.folder.join(RECEIPT)
    }

    /// A receipt in a newer format gives `ErrorKind::Unsupported`, and must be left alone.
    pub fn receipt(&self) -> Result<ModuleReceipt> {
        let path = self.receipt_file();
        let damaged =
            |cause: serde_json::Error| Error::new(format!("{} is damaged: {cause}", shown(&path)));
        let value: serde_json::Value =
            serde_json::from_slice(&read_bytes(&path, Limit::RECORD).cannot("read", &path)?)
                .map_err(damaged)?;
        if value["format"].as_u64() > Some(ModuleReceipt::FORMAT.into()) {
            let message = format!(
                "{} has format {}, which is newer than this iacup understands",
                shown(&path),
                value["format"]
            );
            return Err(Error::of_kind(ErrorKind::Unsupported, message)
                .help("update iacup; nothing was changed"));
        }
        serde_json::from_value(value).map_err(damaged)
    }

    /// The hash of the files that are there now. The receipt stands in for what a file system may be unable to hold.
    pub fn hash_on_disk(&self, receipt: &ModuleReceipt) -> Result<ModuleHash> {
        let (top, mut found) = (self.files(), BTreeMap::new());
        let mut walk = WalkDir::new(&top).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.map_err(io::Error::from).cannot("read", &top)?;
            let (path, kind) = (entry.path(), entry.file_type());
            let name = files::slashed(path.strip_prefix(&top).unwrap_or(path));
            let is = match receipt.files.0.get(&name) {
                _ if kind.is_symlink() => FileEntry::Link(
                    fs::read_link(path)
                        .cannot("read", path)?
                        .to_string_lossy()
                        .into_owned(),
                ),
                // It is a copy of its target, which no root is served from.
                Some(link @ FileEntry::Link(_)) => {
                    if kind.is_dir() {
                        walk.skip_current_dir();
                    }
                    link.clone()
                }
                _ if kind.is_dir() => FileEntry::Folder,
                // Reading a named pipe would wait forever.
                _ if !kind.is_file() => FileEntry::Link(String::new()),
                Some(FileEntry::Executable(_)) => {
                    FileEntry::Executable(hashing::of_file(path).cannot("read", path)?)
                }
                _ => FileEntry::File(hashing::of_file(path).cannot("read", path)?),
            };
            found.insert(name, is);
        }
        // A link that leads to nothing has no copy.
        for (name, link) in receipt
            .files
            .0
            .iter()
            .filter(|(_, entry)| matches!(entry, FileEntry::Link(_)))
        {
            if receipt
                .files
                .resolve(name)
                .is_none_or(|real| !receipt.files.0.contains_key(&real))
            {
                found.entry(name.clone()).or_insert_with(|| link.clone());
            }
        }
        Ok(FileList(found).hash())
    }

    /// Refuses a module that differs from `release`.
    pub fn check(self, release: &ModuleRelease) -> Result<InstalledModule> {
        let mend = |error: Error| {
            error.help("`iacup install --force` or `iacup verify --repair` fetches it again")
        };
        let receipt = self.receipt().map_err(|error| {
            if error.kind() == ErrorKind::Unsupported {
                error
            } else {
                mend(error)
            }
        })?;
        let hashes = [
            self.hash_on_disk(&receipt).map_err(mend)?,
            receipt.files.hash(),
        ];
        if let Some(found) = hashes.iter().find(|found| **found != release.hash) {
            let error = Error::untrusted(format!(
                "{release} has been changed in {}",
                shown(&self.folder)
            ));
            return Err(mend(
                error
                    .note(format!("locked: {}", release.hash))
                    .note(format!("found: {found}")),
            ));
        }
        Ok(InstalledModule {
            stored: self,
            receipt,
            is_new: false,
        })
    }
}
