//! Copies a module out of the store. Modules write into their own folders, so a root never gets a link to the store.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use iacup_shims::base::{IoContext, Result};

use super::{FileEntry, InstalledModule};
use crate::sys::files;
use crate::trust::hashing;

impl InstalledModule {
    /// Makes `destination` hold the module's `folder` as Git would check it out. Other files there stay, and so does
    /// an existing one for which `keeps` holds. Returns how many files it wrote.
    pub fn copy_into(
        &self,
        folder: &str,
        destination: &Path,
        keeps: &dyn Fn(&str) -> bool,
    ) -> Result<usize> {
        let (mut written, prefix) = (
            0,
            if folder.is_empty() {
                String::new()
            } else {
                format!("{folder}/")
            },
        );
        make_folder(destination)?;
        for (name, entry) in self.receipt.files.below(folder) {
            let (path, source) = (destination.join(name), format!("{prefix}{name}"));
            let found = path.symlink_metadata().ok();
            let is_right = match entry {
                FileEntry::Folder => found.is_some_and(|found| found.is_dir()),
                _ if found.is_some() && keeps(name) => true,
                FileEntry::Link(target) => {
                    fs::read_link(&path).is_ok_and(|found| found == Path::new(target))
                }
                _ => {
                    found.is_some_and(|found| found.is_file())
                        && hashing::of_file(&path).ok() == entry.contents()
                }
            };
            if !is_right {
                self.write(&source, entry, &path)?;
                written += 1;
            }
        }
        Ok(written)
    }

    pub(super) fn write(&self, name: &str, entry: &FileEntry, path: &Path) -> Result<()> {
        match entry {
            FileEntry::Folder => make_folder(path),
            FileEntry::Link(target) if files::link(Path::new(target), path).is_ok() => Ok(()),
            // Where there can be no link, what it leads to is copied, without the links in that.
            FileEntry::Link(_) => {
                let files = &self.receipt.files;
                let Some((real, entry)) = files
                    .resolve(name)
                    .and_then(|real| files.0.get_key_value(&real))
                else {
                    return Ok(());
                };
                self.write(real, entry, path)?;
                let mut inside = files
                    .below(real)
                    .filter(|(_, entry)| !matches!(entry, FileEntry::Link(_)));
                inside.try_for_each(|(name, entry)| {
                    self.write(&format!("{real}/{name}"), entry, &path.join(name))
                })
            }
            FileEntry::File(_) | FileEntry::Executable(_) => {
                let mut options = File::options();
                #[cfg(unix)]
                std::os::unix::fs::OpenOptionsExt::mode(
                    &mut options,
                    if matches!(entry, FileEntry::Executable(_)) {
                        0o777
                    } else {
                        0o666
                    },
                );
                files::remove(path)?;
                let mut copy = options
                    .write(true)
                    .create_new(true)
                    .open(path)
                    .cannot("create", path)?;
                io::copy(&mut self.open(name)?, &mut copy)
                    .map(drop)
                    .cannot("write", path)
            }
        }
    }

    pub fn open(&self, name: &str) -> Result<File> {
        let path = self.stored.files().join(name);
        File::open(&path).cannot("read", &path)
    }

    /// Writes the module as a tar whose bytes depend only on its hash. `name` is for messages.
    pub fn write_tar(&self, output: impl Write, name: &Path) -> Result<()> {
        let mut tar = tar::Builder::new(output);
        for (path, entry) in &self.receipt.files.0 {
            let mut header = tar::Header::new_gnu();
            header.set_mode(if matches!(entry, FileEntry::File(_)) {
                0o644
            } else {
                0o755
            });
            header.set_size(0);
            match entry {
                FileEntry::Folder => {
                    header.set_entry_type(tar::EntryType::Directory);
                    tar.append_data(&mut header, path, io::empty())
                }
                FileEntry::Link(target) => {
                    header.set_entry_type(tar::EntryType::Symlink);
                    append_symlink(&mut tar, header, path, target)
                }
                _ => {
                    let file = self.open(path)?;
                    let size = file
                        .metadata()
                        .cannot("read", &self.stored.files().join(path))?
                        .len();
                    header.set_size(size);
                    tar.append_data(&mut header, path, file.take(size))
                }
            }
            .cannot("write", name)?;
        }
        tar.into_inner()
            .and_then(|mut output| output.flush())
            .cannot("write", name)
    }
}

/// The `tar` crate would tidy a short target such as `./a//b`, and the module's hash covers it as it is written.
pub fn append_symlink(
    tar: &mut tar::Builder<impl Write>,
    mut header: tar::Header,
    path: &str,
    target: &str,
) -> io::Result<()> {
    match header.set_link_name_literal(target) {
        Ok(()) => tar.append_data(&mut header, path, io::empty()),
        Err(_) => tar.append_link(&mut header, path, target),
    }
}

/// A link in its place could lead anywhere, so it is replaced.
fn make_folder(path: &Path) -> Result<()> {
    if !path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        files::remove(path)?;
    }
    files::create_folders(path)
}
