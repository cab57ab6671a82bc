//! The home's `bin/`: the manager, the shim, and the shim again under each tool's name.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::Result;
use iacup_shims::error::IoContext;
use iacup_shims::home::BIN;
use iacup_shims::tool::Tool;

use super::records::RETIRED_PREFIX;
use super::{Records, Staging, Store};
use crate::files;

pub const MANAGER: &str = "iacup";
pub const SHIM: &str = "iacup-shim";

impl Store {
    pub fn program(&self, name: &str) -> PathBuf {
        self.home.bin().join(format!("{name}{EXE_SUFFIX}"))
    }

    /// Puts the two programs in `bin/`, with a shim for each of `tools`. Returns the names that changed.
    pub fn place_programs(&self, manager: &[u8], shim: &[u8], tools: &[Tool]) -> Result<Vec<String>> {
        let lock = self.lock("the shims")?;
        let staging = self.stage(&lock)?;
        self.folder(BIN)?;
        let is_current =
            |name: &str, contents: &[u8]| fs::read(self.program(name)).is_ok_and(|found| found == contents);
        let place = |name: &str, contents: &[u8]| {
            if is_current(name, contents) {
                return Ok(None);
            }
            let staged = staging.path().join(name);
            fs::write(&staged, contents).and_then(|()| files::set_mode(&staged, 0o755)).cannot("write", &staged)?;
            files::sync_file(&staged)?;
            self.swap_in(&staged, &self.program(name)).map(|()| Some(name.to_owned()))
        };
        let mut changed = Vec::from_iter(place(SHIM, shim)?);
        for tool in tools.iter().filter(|tool| !is_current(tool.name(), shim)) {
            self.link_shim(&self.program(SHIM), tool, &staging)?;
            changed.push(tool.to_string());
        }
        // Last, so that after an interrupted update the old manager sees that there is still one to do.
        changed.splice(..0, place(MANAGER, manager)?);
        files::sync_folder(&self.home.bin());
        self.clear_retired();
        Ok(changed)
    }

    /// Adds a shim for `tool` if the home has been set up. Returns whether it is new.
    pub fn ensure_shim(&self, tool: &Tool) -> Result<bool> {
        let (None, Some(shim)) = (self.home.find_program(tool.name()), self.home.find_program(SHIM)) else {
            return Ok(false);
        };
        let lock = self.lock("the shims")?;
        self.folder(BIN)?;
        self.link_shim(&shim, tool, &self.stage(&lock)?).map(|()| true)
    }

    /// A hard link needs no privilege on Windows, and keeps the tool's name for callers that resolve symbolic ones.
    fn link_shim(&self, shim: &Path, tool: &Tool, staging: &Staging<'_>) -> Result<()> {
        let staged = staging.path().join(tool.name());
        if fs::hard_link(shim, &staged).is_err() {
            fs::copy(shim, &staged).cannot("copy", shim)?;
            files::sync_file(&staged)?;
        }
        self.swap_in(&staged, &self.program(tool.name()))
    }

    /// Replaces a program that may be running. Windows lets such a one be moved but not overwritten.
    fn swap_in(&self, staged: &Path, destination: &Path) -> Result<()> {
        if !cfg!(windows) || !destination.exists() {
            return files::rename(staged, destination);
        }
        if fs::rename(staged, destination).is_ok() {
            return Ok(());
        }
        let retired = self.folder(Records::Retired.folder())?;
        let own = tempfile::Builder::new().prefix(RETIRED_PREFIX).tempdir_in(&retired);
        let own = own.cannot("create a folder in", &retired)?.keep();
        let aside = own.join(destination.file_name().unwrap_or_default());
        files::rename(destination, &aside)?;
        files::rename(staged, destination).inspect_err(|_| drop(files::rename(&aside, destination)))
    }

    /// One attempt, with no waiting: what is still running stays until the next time.
    fn clear_retired(&self) {
        for (path, _) in Records::Retired.list(self.home.root()) {
            let _ = fs::remove_dir_all(path);
        }
    }
}
