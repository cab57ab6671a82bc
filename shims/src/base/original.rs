//! What a file held when it was read, so that a later write can tell if someone has changed it.

use std::path::Path;
use std::sync::Arc;

use super::{Error, ErrorKind, Limit, Result, TextFile, read_bytes_if_present, shown};

/// A file's bytes as they were read from the disk. The default is for a file that was not there.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Original(Option<Arc<[u8]>>);

impl Original {
    pub fn read(path: &Path, limit: Limit) -> Result<Self> {
        let bytes = read_bytes_if_present(path, limit)?;
        Ok(Self(bytes.map(Arc::from)))
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }

    pub fn decode(&self, path: &Path) -> Result<Option<TextFile>> {
        let Some(bytes) = self.bytes() else {
            return Ok(None);
        };
        Ok(Some(TextFile::decode(path, bytes.to_vec())?))
    }

    /// Fails with `ErrorKind::FileChanged` if the file on the disk differs from this.
    pub fn check_unchanged(&self, path: &Path) -> Result<()> {
        if Self::read(path, Limit::SOURCE)? == *self {
            return Ok(());
        }
        let path = shown(path);
        let message = format!("another program changed {path} while iacup was working on it");
        let error = Error::of_kind(ErrorKind::FileChanged, message);
        Err(error.help("that change was kept; run the command again"))
    }
}
