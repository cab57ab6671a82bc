//! Edits that are planned and not yet saved. While they are in force, the readers of pins and modules see them in place
//! of the files. So the locks can be worked out for a new pin before anything is written, and both saved together.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use super::real_path;

/// `None` is a file that is to be removed.
type Files = BTreeMap<PathBuf, Option<Vec<u8>>>;

/// It stands in for the file system, and so belongs to the whole process as that does.
static FILES: RwLock<Files> = RwLock::new(BTreeMap::new());

fn files() -> RwLockReadGuard<'static, Files> {
    FILES.read().unwrap_or_else(PoisonError::into_inner)
}

/// Calls `work` with `edits` in force. Use a new `ProjectReader` there, since an old one remembers what it has read.
pub fn as_if_saved<T>(
    edits: impl IntoIterator<Item = (PathBuf, Option<Vec<u8>>)>,
    work: impl FnOnce() -> T,
) -> T {
    let by_real_path = edits
        .into_iter()
        .map(|(path, contents)| (real_path(&path).unwrap_or(path), contents));
    let swap = |new| {
        std::mem::replace(
            &mut *FILES.write().unwrap_or_else(PoisonError::into_inner),
            new,
        )
    };
    let before = swap(by_real_path.collect());
    let outcome = work();
    swap(before);
    outcome
}

/// `None` if no edit concerns `path`. Other directories may reach an edited file through links.
pub fn contents(path: &Path) -> Option<Option<Vec<u8>>> {
    let files = Some(files()).filter(|files| !files.is_empty())?;
    files
        .get(path)
        .or_else(|| files.get(&real_path(path)?))
        .cloned()
}

/// Whether there is a file, a folder or a link at `path`, even one that leads nowhere.
pub fn is_present(path: &Path) -> bool {
    files()
        .get(path)
        .map_or_else(|| path.symlink_metadata().is_ok(), Option::is_some)
}

/// The names in `dir` that an edit concerns.
pub fn names_in(dir: &Path) -> Vec<OsString> {
    files()
        .keys()
        .filter(|path| path.parent() == Some(dir))
        .filter_map(|path| Some(path.file_name()?.into()))
        .collect()
}
