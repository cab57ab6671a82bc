//! One unit's folder in terragrunt's cache. A local state lives there too, so the folder is never
//! removed.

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
use crate::ops::exec::modules::folders::remove_other_code;
use crate::plan::module_folder;
use crate::sources::RemoteModule;
use crate::store::InstalledModule;
use crate::sys::files;

/// iacup's record, at the top of a folder that it has filled.
const RECORD: &str = ".iacup-module.json";
const VERSION_FILE: &str = ".terragrunt-source-version";
/// Where terragrunt finds this file, it runs `init` before the next command.
const INIT_REQUIRED: &str = ".terragrunt-init-required";

/// What iacup has put in a folder.
#[derive(Serialize, Deserialize)]
pub struct Record {
    pub hash: ModuleHash,
    files: BTreeSet<String>,
}

pub fn read_record(folder: &Path) -> Option<Record> {
    let json = read_bytes(&folder.join(RECORD), Limit::RECORD).ok()?;
    serde_json::from_slice(&json).ok()
}

/// When a folder that has been filled before gets the locked files anew.
#[derive(Clone, Copy, PartialEq)]
pub enum Refill {
    IfStale,
    Always,
}

pub struct CacheFolder {
    path: PathBuf,
    /// The text that terragrunt expects in its version file.
    version: String,
    /// The folder of the module that the unit runs.
    subfolder: String,
    module: WantedModule,
    entry: LockedModule,
}

impl CacheFolder {
    /// The folder below `cache` for a unit's `source`. `unit` is spelled as terragrunt will spell
    /// it.
    pub fn new(
        cache: &Path,
        unit: &Path,
        source: &str,
        subfolder: String,
        module: WantedModule,
        entry: LockedModule,
    ) -> Self {
        let (url, query) = RemoteModule::terragrunt_names(source);
        let unit_hash = terragrunt_hash(&unit.to_string_lossy().replace('\\', "/"));
        Self {
            path: cache.join(unit_hash).join(terragrunt_hash(&url)),
            version: terragrunt_hash(&query),
            subfolder,
            module,
            entry,
        }
    }

    /// Fetches the locked module, and puts its files in the folder.
    pub fn fill(&self, services: &Services, refill: Refill) -> Result<()> {
        if refill == Refill::IfStale && self.is_filled() {
            return Ok(());
        }
        let options = FetchOptions::default();
        let installed = fetch_module(&services.sources, &self.module, &self.entry, options)?;
        // This fails if the module lacks the folder that the unit runs.
        module_folder(&installed, &self.entry, &self.subfolder)?;

        // The process that held the file lock may have filled the folder.
        let _lock = services.store.lock_for_editing(&self.path);
        if refill == Refill::IfStale && self.is_filled() {
            return Ok(());
        }
        self.check_is_no_link()?;
        self.write_files(&installed)
    }

    fn is_filled(&self) -> bool {
        read_record(&self.path).is_some_and(|record| record.hash == self.entry.hash)
            && read_bytes(&self.path.join(VERSION_FILE), Limit::PIN)
                .is_ok_and(|version| version == self.version.as_bytes())
            && self.path.join(&self.subfolder).is_dir()
    }

    /// Fails if the folder, or the unit's folder above it, is a link.
    fn check_is_no_link(&self) -> Result<()> {
        let mut folders = self.path.ancestors().take(2);
        let Some(link) = folders.find(|folder| folder.is_symlink()) else {
            return Ok(());
        };
        let link = shown(link);
        let problem = format!("{link} is a symbolic link, so iacup does not put a module in it");
        Err(Error::new(problem).help("remove it"))
    }

    fn write_files(&self, installed: &InstalledModule) -> Result<()> {
        // Terragrunt keeps only the folder that a registry names.
        let top = module_folder(installed, &self.entry, "")?;
        let modules_files = installed.receipt.files.below(&top);
        let names: BTreeSet<&str> = modules_files.map(|(name, _)| name).collect();

        let was_there = self.path.exists();
        if was_there {
            self.remove_old_files(&names)?;
        }
        installed.copy_into(&top, &self.path, &is_state)?;
        if was_there {
            write(&self.path.join(&self.subfolder).join(INIT_REQUIRED), "")?;
        }

        write(&self.path.join(VERSION_FILE), &self.version)?;
        let record = Record {
            hash: self.entry.hash,
            files: names.into_iter().map(str::to_owned).collect(),
        };
        write(&self.path.join(RECORD), &files::sorted_json(&record)?)
    }

    /// Removes what an earlier module left and the new one lacks. A repository could commit a
    /// record, so the record only picks among the files that are found below the folder.
    fn remove_old_files(&self, new_names: &BTreeSet<&str>) -> Result<()> {
        let record = read_record(&self.path);
        let old_names = record.map(|record| record.files).unwrap_or_default();
        // From here on the folder is in between, and must not pass for filled.
        files::remove(&self.path.join(VERSION_FILE))?;

        for entry in WalkDir::new(&self.path) {
            let entry = entry.map_err(io::Error::from).cannot("read", &self.path)?;
            let path = entry.path();
            let name = files::slashed(path.strip_prefix(&self.path).unwrap_or(path));
            let is_left_over = old_names.contains(&name) && !new_names.contains(name.as_str());
            if is_left_over && !entry.file_type().is_dir() && !is_state(&name) {
                files::remove(path)?;
            }
        }

        files::remove(&self.path.join(RECORD))?;
        remove_other_code(&self.path, new_names)?;
        Ok(())
    }
}

/// Whether a path in the folder is a state, or in the engine's data directory.
fn is_state(name: &str) -> bool {
    name.split('/')
        .any(|part| part.contains(".tfstate") || part == ".terraform")
}

fn write(path: &Path, text: &str) -> Result<()> {
    files::Replacement::begin_over_link(path)?
        .write(text.as_bytes())?
        .commit()
}
