//! One unit's folder in terragrunt's cache. A local state lives there too, so the folder is never removed.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, IoContext, Limit, Result, read_bytes, shown};
use iacup_shims::model::ModuleHash;
use iacup_shims::project::{LockedModule, terragrunt_hash};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::fetch::{FetchOptions, WantedModule, fetch_module};
use crate::ops::Services;
use crate::ops::exec::modules::remove_other_code;
use crate::plan::module_folder;
use crate::sources::RemoteModule;
use crate::sys::files;

/// iacup's record, at the top of a folder that it has filled.
const RECORD: &str = ".iacup-module.json";
const VERSION_FILE: &str = ".terragrunt-source-version";

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub hash: ModuleHash,
    files: BTreeSet<String>,
}

pub struct CacheFolder {
    path: PathBuf,
    /// What terragrunt expects in its version file.
    version: String,
    /// The folder of the module that the unit runs.
    folder: String,
    module: WantedModule,
    entry: LockedModule,
}

pub fn read_record(folder: &Path) -> Option<Record> {
    serde_json::from_slice(&read_bytes(&folder.join(RECORD), Limit::RECORD).ok()?).ok()
}

fn is_state(name: &str) -> bool {
    name.split('/')
        .any(|part| part.contains(".tfstate") || part == ".terraform")
}

impl CacheFolder {
    /// `unit` is spelled as terragrunt will spell it.
    pub fn new(
        cache: &Path,
        unit: &Path,
        source: &str,
        folder: String,
        module: WantedModule,
        entry: LockedModule,
    ) -> Self {
        let (url, query) = RemoteModule::terragrunt_names(source);
        let of_unit = cache.join(terragrunt_hash(&unit.to_string_lossy().replace('\\', "/")));
        Self {
            path: of_unit.join(terragrunt_hash(&url)),
            version: terragrunt_hash(&query),
            folder,
            module,
            entry,
        }
    }

    fn is_filled(&self) -> bool {
        read_record(&self.path).is_some_and(|record| record.hash == self.entry.hash)
            && read_bytes(&self.path.join(VERSION_FILE), Limit::PIN)
                .is_ok_and(|found| found == self.version.as_bytes())
            && self.path.join(&self.folder).is_dir()
    }

    /// With `again`, one that is already filled gets the locked files anew.
    pub fn fill(&self, services: &Services, again: bool) -> Result<()> {
        let Self {
            path,
            folder,
            module,
            entry,
            ..
        } = self;
        if !again && self.is_filled() {
            return Ok(());
        }
        let installed = fetch_module(&services.sources, module, entry, FetchOptions::default())?;
        module_folder(&installed, entry, folder)?;
        let _lock = services.store.lock_for_editing(path);
        if !again && self.is_filled() {
            return Ok(());
        }
        if let Some(link) = path.ancestors().take(2).find(|folder| folder.is_symlink()) {
            return Err(Error::new(format!(
                "{} is a symbolic link, so iacup does not put a module in it",
                shown(link)
            ))
            .help("remove it"));
        }
        // Terragrunt keeps only the folder that a registry names.
        let top = module_folder(&installed, entry, "")?;
        let names: BTreeSet<&str> = installed
            .receipt
            .files
            .below(&top)
            .map(|(name, _)| name)
            .collect();
        let was_there = path.exists();
        if was_there {
            self.remove_old_files(&names)?;
        }
        installed.copy_into(&top, path, &is_state)?;
        let write = |path: PathBuf, text: &str| {
            files::Replacement::begin_over_link(&path)?
                .write(text.as_bytes())?
                .commit()
        };
        if was_there {
            write(path.join(folder).join(".terragrunt-init-required"), "")?;
        }
        write(path.join(VERSION_FILE), &self.version)?;
        let record = Record {
            hash: entry.hash,
            files: names.into_iter().map(str::to_owned).collect(),
        };
        write(path.join(RECORD), &files::sorted_json(&record)?)
    }

    /// A repository could commit a record, so it only picks among the files that are found below the folder.
    fn remove_old_files(&self, new: &BTreeSet<&str>) -> Result<()> {
        let old = read_record(&self.path)
            .map(|record| record.files)
            .unwrap_or_default();
        // From here on the folder is in between, and must not pass for filled.
        files::remove(&self.path.join(VERSION_FILE))?;
        for found in WalkDir::new(&self.path) {
            let found = found.map_err(io::Error::from).cannot("read", &self.path)?;
            let name = files::slashed(
                found
                    .path()
                    .strip_prefix(&self.path)
                    .unwrap_or(found.path()),
            );
            if !found.file_type().is_dir()
                && old.contains(&name)
                && !new.contains(&*name)
                && !is_state(&name)
            {
                files::remove(found.path())?;
            }
        }
        files::remove(&self.path.join(RECORD))?;
        remove_other_code(&self.path, new).map(drop)
    }
}
