//! A folder for the length of a command.

use std::path::Path;

use iacup_shims::base::{IoContext, Result};
use tempfile::TempDir;

use super::remove_on_interrupt;
use crate::sys::{Delay, OnInterrupt};

/// A folder that only this user can read. It is removed when this is dropped, and on an interrupt.
pub struct TemporaryFolder {
    folder: TempDir,
    _on_interrupt: OnInterrupt,
}

impl TemporaryFolder {
    pub fn create() -> Result<Self> {
        Self::create_in(&std::env::temp_dir())
    }

    pub fn create_in(above: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(".iacup-");
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));

        let _delay = Delay::begin();
        let folder = builder
            .tempdir_in(above)
            .cannot("create a folder in", above)?;
        Ok(Self {
            _on_interrupt: remove_on_interrupt(folder.path()),
            folder,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}
