//! A repository's files as a command sees them: the disk, with unsaved edits laid over it.
//!
//! That lets a command work out the locks for a new pin before anything is written, and then save
//! both together.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::{Limit, Result, TextFile, is_absent, list_folder, read_bytes, real_path};

/// Every reader of a repository's files goes through a `Files`. It is cheap to clone.
///
/// An edit writes or removes a file in a folder that exists, so folders are always the disk's.
#[derive(Debug, Clone)]
pub struct Files {
    edits: Option<Arc<Edits>>,
}

/// The edits by file name, and then by the real path of the file's folder. The name comes first
/// because it rules out most paths without the system calls that a real path takes.
type Edits = BTreeMap<OsString, BTreeMap<PathBuf, Unsaved>>;

#[derive(Debug)]
enum Unsaved {
    Written(Vec<u8>),
    Removed,
}

/// A file, a link or a folder, as `Files::entries` lists it.
#[derive(Debug)]
pub struct FolderEntry {
    pub name: OsString,
    /// A link to a folder does not count as a folder.
    pub is_folder: bool,
}

impl Files {
    /// The files as they are saved. This adds no work to any read.
    pub const fn on_disk() -> Self {
        Self { edits: None }
    }

    /// The files as they would be with these contents, where `None` removes a file.
    pub fn with_contents(contents: impl IntoIterator<Item = (PathBuf, Option<Vec<u8>>)>) -> Self {
        let mut edits = Edits::new();
        for (path, bytes) in contents {
            let unsaved = bytes.map_or(Unsaved::Removed, Unsaved::Written);
            let saved_at = match unsaved {
                // Saving writes through a link, but removes the link itself.
                Unsaved::Removed if path.is_symlink() => in_real_folder(&path),
                _ => real_path(&path).or_else(|| in_real_folder(&path)),
            };
            let path = saved_at.unwrap_or(path);
            if let Some(folder) = path.parent()
                && let Some(name) = path.file_name()
            {
                let by_folder = edits.entry(name.to_owned()).or_default();
                by_folder.insert(folder.to_owned(), unsaved);
            }
        }

        if edits.is_empty() {
            return Self::on_disk();
        }
        Self {
            edits: Some(Arc::new(edits)),
        }
    }

    pub fn read_bytes(&self, path: &Path, limit: Limit) -> io::Result<Vec<u8>> {
        match self.edit_behind_links(path) {
            None => read_bytes(path, limit),
            Some(Unsaved::Written(bytes)) => Ok(bytes.clone()),
            Some(Unsaved::Removed) => Err(io::ErrorKind::NotFound.into()),
        }
    }

    pub fn read_text(&self, path: &Path, limit: Limit) -> Result<TextFile> {
        match self.read_bytes(path, limit) {
            Ok(bytes) => TextFile::decode(path, bytes),
            Err(cause) => Err(limit.explain(path, &cause)),
        }
    }

    pub fn read_text_if_present(&self, path: &Path, limit: Limit) -> Result<Option<TextFile>> {
        match self.read_bytes(path, limit) {
            Ok(bytes) => TextFile::decode(path, bytes).map(Some),
            Err(cause) if is_absent(&cause) => Ok(None),
            Err(cause) => Err(limit.explain(path, &cause)),
        }
    }

    /// Whether an edit concerns the file at `path`, so that it must not be read from the disk.
    pub fn is_edited(&self, path: &Path) -> bool {
        self.edit_behind_links(path).is_some()
    }

    /// Whether there is a file, a folder or a link at `path`, even a link that leads nowhere.
    pub fn is_present(&self, path: &Path) -> bool {
        match self.edit_at(path) {
            Some(edit) => edit.leaves_a_file(),
            None => path.symlink_metadata().is_ok(),
        }
    }

    /// Whether `path` leads to a file or a folder.
    pub fn exists(&self, path: &Path) -> bool {
        match self.edit_behind_links(path) {
            Some(edit) => edit.leaves_a_file(),
            None => path.exists(),
        }
    }

    /// Whether `path` leads to a regular file.
    pub fn is_file(&self, path: &Path) -> bool {
        match self.edit_behind_links(path) {
            Some(edit) => edit.leaves_a_file(),
            None => path.is_file(),
        }
    }

    /// The path without links or `..`, if it leads to a file or a folder.
    pub fn real_path(&self, path: &Path) -> Option<PathBuf> {
        match self.edit_behind_links(path) {
            None => real_path(path),
            Some(Unsaved::Written(_)) => real_path(path).or_else(|| in_real_folder(path)),
            Some(Unsaved::Removed) => None,
        }
    }

    /// Lists `dir` with as little work as the system allows, which the shim needs.
    ///
    /// `visit` gets each name that is UTF-8, and whether it is known to be a regular file. The
    /// result is false if the listing stopped after `most` entries of the disk.
    pub fn list_names(
        &self,
        dir: &Path,
        most: usize,
        visit: &mut dyn FnMut(&str, bool),
    ) -> io::Result<bool> {
        let edits = self.edits_in(dir);
        let is_whole = list_folder(dir, most, &mut |name, is_file| {
            if !edits.contains_key(OsStr::new(name)) {
                visit(name, is_file);
            }
        })?;

        for (name, edit) in edits {
            if edit.leaves_a_file()
                && let Some(name) = name.to_str()
            {
                visit(name, true);
            }
        }
        Ok(is_whole)
    }

    /// Everything in `dir`, in no particular order.
    pub fn entries(&self, dir: &Path) -> io::Result<Vec<FolderEntry>> {
        let edits = self.edits_in(dir);
        let mut entries = Vec::new();
        for entry in fs::read_dir(dir)? {
            let entry = entry?;
            let name = entry.file_name();
            if edits.contains_key(name.as_os_str()) {
                continue;
            }
            let is_folder = match entry.file_type() {
                Ok(kind) => kind.is_dir(),
                // Another program has removed it since it was listed.
                Err(cause) if is_absent(&cause) => continue,
                Err(cause) => return Err(cause),
            };
            entries.push(FolderEntry { name, is_folder });
        }

        for (name, edit) in edits {
            if edit.leaves_a_file() {
                entries.push(FolderEntry {
                    name: name.to_owned(),
                    is_folder: false,
                });
            }
        }
        Ok(entries)
    }

    /// The edit of `path` itself, and not of a file that it links to.
    fn edit_at(&self, path: &Path) -> Option<&Unsaved> {
        let by_folder = self.edits.as_ref()?.get(path.file_name()?)?;
        let folder = path.parent()?;
        by_folder
            .get(folder)
            .or_else(|| by_folder.get(&real_path(folder)?))
    }

    /// The edit of the file that `path` leads to. Folders often share a file through links.
    fn edit_behind_links(&self, path: &Path) -> Option<&Unsaved> {
        self.edits.as_ref()?;
        self.edit_at(path)
            .or_else(|| self.edit_at(&real_path(path)?))
    }

    /// The edits of the files in `dir`, by name.
    fn edits_in(&self, dir: &Path) -> BTreeMap<&OsStr, &Unsaved> {
        let Some(edits) = &self.edits else {
            return BTreeMap::new();
        };
        let Some(dir) = real_path(dir) else {
            return BTreeMap::new();
        };
        edits
            .iter()
            .filter_map(|(name, by_folder)| Some((name.as_os_str(), by_folder.get(&dir)?)))
            .collect()
    }
}

impl Unsaved {
    fn leaves_a_file(&self) -> bool {
        matches!(self, Self::Written(_))
    }
}

/// `path` with its folder's real path, for a file that is not there or a link that is not followed.
fn in_real_folder(path: &Path) -> Option<PathBuf> {
    Some(real_path(path.parent()?)?.join(path.file_name()?))
}
