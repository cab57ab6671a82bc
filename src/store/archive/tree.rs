//! The folder that an archive is unpacked into, which takes only safe names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use iacup_shims::base::{IoContext, Result};
use iacup_shims::model::Sha256;

use super::{LARGEST_TREE, damaged, refused, too_large, writer};
use crate::store::FileEntry;
use crate::sys::files;

pub struct Tree {
    root: PathBuf,
    /// By `/`-separated path: each file's hash, and whether it is executable.
    files: BTreeMap<String, (Sha256, bool)>,
    folders: BTreeSet<String>,
    /// The files' paths in lower case, since two that differ only in case collide on macOS and Windows.
    folded: BTreeSet<String>,
    size: u64,
    /// A provider must come to the files that Terraform would hash. So a link becomes a file that holds its target, the
    /// last of two entries with one name wins, and a name need only suit this system.
    pub unzips_like_terraform: bool,
    pub tar_links: TarLinks,
    /// By path, with their targets. They are not on disk, so nothing can be written through one.
    links: BTreeMap<String, String>,
}

/// What becomes of a link in a tar.
#[derive(Clone, Copy, PartialEq)]
pub enum TarLinks {
    Refused,
    /// Terraform makes an empty file of one in a module's archive.
    Emptied,
    /// Git checks one out.
    Kept,
}

/// The name without `.` parts, if it stays inside the tree and means the same on every system.
fn clean(name: &str, only_for_this_system: bool) -> Result<String> {
    let is_strict = cfg!(windows) || !only_for_this_system;
    const DEVICES: [&str; 4] = ["con", "prn", "aux", "nul"];
    let parts: Vec<&str> = name
        .split('/')
        .filter(|part| !part.is_empty() && *part != ".")
        .collect();
    if name.starts_with('/')
        || (is_strict && name.contains(['\\', ':']))
        || name.split(['/', '\\']).any(|part| part == "..")
    {
        return Err(refused(format!(
            "the path `{name}` could lead outside its folder"
        )));
    }
    let is_odd = |part: &&str| {
        part.ends_with(['.', ' '])
            || DEVICES
                .iter()
                .any(|device| part.eq_ignore_ascii_case(device))
    };
    if name.contains(char::is_control)
        || (is_strict && parts.iter().any(is_odd))
        || parts.len() > 32
    {
        return Err(refused(format!("`{name}` is not a usable file name")));
    }
    Ok(parts.join("/"))
}

impl Tree {
    pub fn create(root: PathBuf) -> Result<Self> {
        fs::create_dir(&root).cannot("create", &root)?;
        Ok(Self {
            root,
            files: BTreeMap::new(),
            folders: BTreeSet::new(),
            folded: BTreeSet::new(),
            size: 0,
            unzips_like_terraform: false,
            tar_links: TarLinks::Refused,
            links: BTreeMap::new(),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    pub fn hashes(&self) -> BTreeMap<String, Sha256> {
        self.files
            .iter()
            .map(|(name, (sha256, _))| (name.clone(), *sha256))
            .collect()
    }

    pub fn count(&self) -> usize {
        self.files.len() + self.folders.len() + self.links.len()
    }

    /// Everything in it, as a module's hash covers it.
    pub fn entries(&self) -> BTreeMap<String, FileEntry> {
        let file = |(name, (hash, is_executable)): (&String, &(Sha256, bool))| {
            (
                name.clone(),
                if *is_executable {
                    FileEntry::Executable(*hash)
                } else {
                    FileEntry::File(*hash)
                },
            )
        };
        let links = self
            .links
            .iter()
            .map(|(name, target)| (name.clone(), FileEntry::Link(target.clone())));
        let folders = self
            .folders
            .iter()
            .map(|name| (name.clone(), FileEntry::Folder));
        self.files
            .iter()
            .map(file)
            .chain(links)
            .chain(folders)
            .collect()
    }

    /// Each file, and whether it is executable.
    pub fn files(&self) -> impl Iterator<Item = (PathBuf, bool)> {
        self.files
            .iter()
            .map(|(name, (_, executable))| (self.root.join(name), *executable))
    }

    /// The folders below the root.
    pub fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().map(|name| self.root.join(name))
    }

    pub fn add_folder(&mut self, name: &str) -> Result<()> {
        let name = clean(name, self.unzips_like_terraform)?;
        for end in name
            .match_indices('/')
            .map(|(end, _)| end)
            .chain([name.len()])
            .filter(|&end| end > 0)
        {
            if self.folded.contains(&self.fold(&name[..end])) {
                return Err(refused(format!(
                    "`{}` is both a file and a folder",
                    &name[..end]
                )));
            }
            self.folders.insert(name[..end].to_owned());
        }
        let path = self.root.join(name);
        files::create_folders(&path)
    }

    fn fold(&self, name: &str) -> String {
        if self.unzips_like_terraform {
            name.to_owned()
        } else {
            name.to_lowercase()
        }
    }

    /// Reserves a name and room for a file.
    fn admit(&mut self, name: &str, size: u64) -> Result<String> {
        let name = clean(name, self.unzips_like_terraform)?;
        if self.unzips_like_terraform && self.files.remove(&name).is_some() {
            self.folded.remove(&name);
            files::remove(&self.root.join(&name))?;
        }
        self.size = self
            .size
            .checked_add(size)
            .filter(|total| *total <= LARGEST_TREE)
            .ok_or_else(too_large)?;
        self.add_folder(name.rsplit_once('/').map_or("", |(folder, _)| folder))?;
        if !self.folded.insert(self.fold(&name)) || self.root.join(&name).exists() {
            return Err(refused(format!("it holds `{name}` twice")));
        }
        Ok(name)
    }

    pub fn add_file(
        &mut self,
        name: &str,
        contents: &mut impl Read,
        size: u64,
        executable: bool,
    ) -> Result<()> {
        let name = self.admit(name, size)?;
        let written = writer::write(&self.root.join(&name), &mut contents.take(size + 1))?;
        if written.size != size {
            return Err(damaged(format!(
                "`{name}` is not of the size that it declares"
            )));
        }
        self.files.insert(name, (written.sha256, executable));
        Ok(())
    }

    pub fn add_link(&mut self, name: &str, target: String) -> Result<()> {
        let name = self.admit(name, 0)?;
        self.links.insert(name, target);
        Ok(())
    }

    /// Moves in a file that is already written and hashed.
    pub fn adopt(
        &mut self,
        name: &str,
        from: &Path,
        size: u64,
        sha256: Sha256,
        executable: bool,
    ) -> Result<()> {
        let name = self.admit(name, size)?;
        files::rename(from, &self.root.join(&name))?;
        self.files.insert(name, (sha256, executable));
        Ok(())
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Result<()> {
        match (from != to).then(|| self.files.remove(from)).flatten() {
            Some((sha256, executable)) => {
                self.adopt(to, &self.root.join(from), 0, sha256, executable)
            }
            None => Ok(()),
        }
    }

    /// Zips made on Windows carry no modes, so the executable is marked whatever the archive says.
    pub fn make_executable(&mut self, name: &str) -> PathBuf {
        if let Some((_, executable)) = self.files.get_mut(name) {
            *executable = true;
        }
        self.root.join(name)
    }
}
