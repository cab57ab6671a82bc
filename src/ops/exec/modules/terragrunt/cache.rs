//! Puts a module's files in a folder of terragrunt's. A local state lives there too, and so do the
//! files that hooks, modules and users write, so only iacup's own unchanged files are ever lost.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use iacup_shims::base::{Error, IoContext, Limit, Result, read_bytes, shown};
use iacup_shims::launch::{SourceFolder, SourceRecord, Stamp, Stamps};
use iacup_shims::project::{GENERATED_FOLDERS, LockedModule, is_module_file};
use serde::Serialize;
use walkdir::WalkDir;

use super::source::is_git;
use crate::ops::Services;
use crate::ops::exec::modules::admit::lock_notice;
use crate::ops::exec::modules::edits::with_paths;
use crate::plan::module_folder;
use crate::sources::RemoteModule;
use crate::store::{FileEntry, InstalledModule, StoredModule};
use crate::sys::files;
use crate::trust::hashing;

/// The list of the files that iacup has written in a folder.
const WRITTEN: &str = ".iacup-files.json";
/// Where terragrunt finds this file, it runs `init` before the next command.
const INIT_REQUIRED: &str = ".terragrunt-init-required";
/// Terragrunt's list of the files that it has copied into a folder from the unit.
const COPIES: &str = ".terragrunt-module-manifest";

type FilesByName = BTreeMap<String, FileEntry>;

/// The locked content of one source.
pub struct Content<'a> {
    remote: &'a RemoteModule,
    entry: &'a LockedModule,
    module: &'a InstalledModule,
    /// The folder of the package that a registry names, which is all that terragrunt keeps.
    top: String,
    pub files: FilesByName,
}

/// A file or folder that is on disk.
struct Present {
    name: String,
    path: PathBuf,
    is_folder: bool,
}

impl<'a> Content<'a> {
    pub fn new(
        remote: &'a RemoteModule,
        entry: &'a LockedModule,
        module: &'a InstalledModule,
    ) -> Result<Self> {
        let top = module_folder(module, entry, "")?;
        let files = module.receipt.files.below(&top);
        let files = files.map(|(name, file)| (name.to_owned(), file.clone()));
        Ok(Self {
            remote,
            entry,
            module,
            files: files.collect(),
            top,
        })
    }

    /// Makes a source's folder hold this content, and returns the record for the caller to complete
    /// and save. The caller holds the folder's file lock.
    pub fn fill(&self, services: &Services, folder: &SourceFolder) -> Result<SourceRecord> {
        check_is_no_link(&folder.path)?;
        let mut record = self.record_for(services, folder)?;
        let written = self.written_in(services, folder);
        let edits = self.edits_to_keep(folder, &written);

        // From here on the folder is in between, and must not pass for filled.
        force_download(folder)?;
        if let Some(mut earlier) = folder.record() {
            earlier.key = None;
            save_record(folder, &earlier)?;
        }
        self.replace(services, &folder.path, &written, &edits)?;
        record.code = self.stamp_code(folder);
        record.code.extend(edits);
        Ok(record)
    }

    /// The user's edits that stay in place because only the lock has changed, and terragrunt alone
    /// would download nothing. Each has its stamp from before the edit, so that it is still named.
    fn edits_to_keep(&self, folder: &SourceFolder, written: &FilesByName) -> Stamps {
        let Some(earlier) = folder.record() else {
            return Stamps::new();
        };
        if earlier.key != Some(self.remote.key()) || earlier.hash == self.entry.hash {
            return Stamps::new();
        }
        let mut edits = edited_code(folder, &earlier, written);
        edits.retain(|name, _| self.files.contains_key(name));
        edits
    }

    /// Takes a folder that holds this content for iacup's own, and returns the record as `fill`
    /// does.
    pub fn adopt(&self, services: &Services, folder: &SourceFolder) -> Result<SourceRecord> {
        let mut record = self.record_for(services, folder)?;
        record.code = self.stamp_code(folder);
        let written = self.written_in(services, folder);
        for present in list(&folder.path)? {
            if !self.files.contains_key(&present.name) && present.is_unchanged_in(&written) {
                files::remove(&present.path)?;
            }
        }
        write_json(&folder.path.join(WRITTEN), &self.files)?;
        Ok(record)
    }

    /// Makes the folder of a stack's unit hold this content.
    pub fn fill_stack_part(&self, services: &Services, dir: &Path) -> Result<()> {
        let written = read_written(dir).unwrap_or_default();
        self.replace(services, dir, &written, &Stamps::new())
    }

    /// The record that `folder` will have. Its strays are the code that is there beside this
    /// content, unless that is known to be no part of another release.
    fn record_for(&self, services: &Services, folder: &SourceFolder) -> Result<SourceRecord> {
        let earlier = folder.record();
        let earlier = earlier.filter(|record| folder.is_as_recorded(record));
        let written = self.written_in(services, folder);

        let mut strays = BTreeMap::new();
        for present in list(&folder.path)? {
            if !self.would_be_read_beside(&present) || present.is_unchanged_in(&written) {
                continue;
            }
            let name = present.name;
            let Some(changed_at) = time_of_change(&present.path) else {
                continue;
            };
            let may_be_left_over = earlier.as_ref().is_none_or(|record| {
                written.contains_key(&name)
                    || record.files.contains(&name)
                    || record.strays.get(&name) == Some(&changed_at)
            });
            if may_be_left_over {
                strays.insert(name, changed_at);
            }
        }

        let mut git_source = None;
        if is_git(self.remote) {
            git_source = Some(self.remote.public_source());
        }
        Ok(SourceRecord {
            hash: self.entry.hash,
            key: Some(self.remote.key()),
            git_source,
            version: None,
            checked_out_at: folder.checked_out_at(),
            subfolder: None,
            code: Stamps::new(),
            strays,
            files: Default::default(),
        })
    }

    /// The stamps in `folder` of this content's Terraform files and programs.
    fn stamp_code(&self, folder: &SourceFolder) -> Stamps {
        let mut stamps = Stamps::new();
        for (name, file) in &self.files {
            let is_code = match file {
                FileEntry::File(_) => is_module_file(name.rsplit('/').next().unwrap_or(name)),
                FileEntry::Executable(_) => true,
                FileEntry::Folder | FileEntry::Link(_) => false,
            };
            if is_code {
                stamps.insert(name.clone(), Stamp::of(&folder.path.join(name)));
            }
        }
        stamps
    }

    /// Whether the engine would read a file that this content lacks, with one of its folders.
    fn would_be_read_beside(&self, present: &Present) -> bool {
        let (parent, file_name) = present.name.rsplit_once('/').unwrap_or(("", &present.name));
        let without_json = file_name.trim_end_matches(".json");
        let is_read = is_module_file(file_name)
            || without_json.ends_with(".auto.tfvars")
            || without_json == "terraform.tfvars";
        is_read
            && !present.is_folder
            && !self.files.contains_key(&present.name)
            && (parent.is_empty() || self.files.contains_key(parent))
    }

    /// The files that iacup has written in `folder`. Where the record has only their names, the
    /// store may still have their hashes.
    fn written_in(&self, services: &Services, folder: &SourceFolder) -> FilesByName {
        let Some(record) = folder.record().filter(|record| !record.files.is_empty()) else {
            return read_written(&folder.path).unwrap_or_default();
        };
        let layers = services.settings.home.layers();
        let receipt = layers
            .flat_map(StoredModule::in_layer)
            .filter_map(|stored| stored.receipt().ok())
            .find(|receipt| receipt.release.hash == record.hash);
        let Some(receipt) = receipt else {
            return FilesByName::new();
        };
        let files = receipt.files.below(&self.top);
        files
            .map(|(name, file)| (name.to_owned(), file.clone()))
            .collect()
    }

    /// Removes the unchanged files among `written`, and copies in all of this content but `edits`.
    fn replace(
        &self,
        services: &Services,
        dir: &Path,
        written: &FilesByName,
        edits: &Stamps,
    ) -> Result<()> {
        // A folder comes after the files in it, so that it can be removed once it is empty.
        for present in list(dir)?.iter().rev() {
            if !edits.contains_key(&present.name) {
                self.make_way(services, present, written)?;
            }
        }
        files::create_folders(dir)?;
        write_json(&dir.join(WRITTEN), &self.files)?;
        let stays = |name: &str| is_tools_data(name) || edits.contains_key(name);
        self.module.copy_into(&self.top, dir, &stays)?;
        Ok(())
    }

    fn make_way(
        &self,
        services: &Services,
        present: &Present,
        written: &FilesByName,
    ) -> Result<()> {
        let path = &present.path;
        let wanted = self.files.get(&present.name);
        let earlier = written.get(&present.name);

        if present.is_folder {
            if wanted == Some(&FileEntry::Folder) {
                return Ok(());
            }
            let is_removed = earlier.is_some() && fs::remove_dir(path).is_ok();
            if wanted.is_some() && !is_removed {
                return set_aside(services, path);
            }
            return Ok(());
        }

        if wanted != earlier && present.is_unchanged_in(written) {
            return files::remove(path);
        }
        if wanted.is_none_or(|wanted| holds(path, wanted)) || is_made_anew_by_terragrunt(path) {
            return Ok(());
        }
        set_aside(services, path)
    }
}

impl Present {
    fn is_unchanged_in(&self, written: &FilesByName) -> bool {
        let file = written.get(&self.name);
        !self.is_folder && file.is_some_and(|file| holds(&self.path, file))
    }
}

/// The files of code that the user has edited in `folder`, with their stamps in `record`.
fn edited_code(folder: &SourceFolder, record: &SourceRecord, written: &FilesByName) -> Stamps {
    let mut edits = Stamps::new();
    for name in folder.touched_code(record) {
        let path = folder.path.join(&name);
        let is_as_written = written.get(&name).is_some_and(|file| holds(&path, file));
        if path.is_file() && !is_as_written && !is_made_anew_by_terragrunt(&path) {
            let stamp = record.code[&name];
            edits.insert(name, stamp);
        }
    }
    edits
}

/// Fails if the user has edited code in `folder`, which a download of terragrunt's would overwrite.
pub fn check_has_no_edits(folder: &SourceFolder) -> Result<()> {
    let Some(record) = folder.record() else {
        return Ok(());
    };
    let written = read_written(&folder.path).unwrap_or_default();
    let edits = edited_code(folder, &record, &written);
    if edits.is_empty() {
        return Ok(());
    }

    let paths = edits.keys().map(|name| shown(&folder.path.join(name)));
    let error = Error::new("terragrunt must download a source again, over files that you edited");
    Err(with_paths(error, &paths.collect())
        .help("move or delete those files, and run `terragrunt init`"))
}

/// What is below `dir`, apart from the tools' data. No link is followed, so a list of files that a
/// repository has committed cannot lead out of the folder.
fn list(dir: &Path) -> Result<Vec<Present>> {
    let mut all = Vec::new();
    if !dir.exists() {
        return Ok(all);
    }
    let entries = WalkDir::new(dir).min_depth(1).into_iter();
    for entry in entries.filter_entry(|entry| !is_tools_data(&entry.file_name().to_string_lossy()))
    {
        let entry = entry.map_err(io::Error::from).cannot("read", dir)?;
        let path = entry.path();
        all.push(Present {
            name: files::slashed(path.strip_prefix(dir).unwrap_or(path)),
            path: path.to_owned(),
            is_folder: entry.file_type().is_dir(),
        });
    }
    Ok(all)
}

/// Whether a path in the folder is a state, or in a folder that the tools fill themselves.
pub fn is_tools_data(name: &str) -> bool {
    name.split('/')
        .any(|part| part.contains(".tfstate") || GENERATED_FOLDERS.contains(&part))
}

/// Whether what is at `path` is `file`.
pub fn holds(path: &Path, file: &FileEntry) -> bool {
    let Ok(metadata) = path.symlink_metadata() else {
        return false;
    };
    match file {
        FileEntry::Folder => metadata.is_dir(),
        FileEntry::Link(target) => fs::read_link(path).is_ok_and(|led| led == Path::new(target)),
        FileEntry::File(hash) | FileEntry::Executable(hash) => {
            metadata.is_file() && hashing::of_file(path).is_ok_and(|on_disk| on_disk == *hash)
        }
    }
}

/// Whether a file is one that terragrunt writes at every run: a copy of a unit's file, the values
/// of a stack's unit, or a generated file with its signature.
fn is_made_anew_by_terragrunt(path: &Path) -> bool {
    const SIGNATURE: &str = "Generated by Terragrunt. Sig: ";

    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // The list is in Go's binary format, where a zero follows each file's path.
    let copies = text_in(&path.with_file_name(COPIES)).replace('\\', "/");
    if copies.contains(&format!("/{name}\0")) || name == "terragrunt.values.hcl" {
        return true;
    }
    let text = text_in(path);
    text.lines().take(1).any(|line| line.contains(SIGNATURE))
}

fn text_in(path: &Path) -> String {
    let bytes = read_bytes(path, Limit::RECORD).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Gives what stands in the way of a locked file a name that no tool reads, and says so.
fn set_aside(services: &Services, path: &Path) -> Result<()> {
    let mut kept = path.with_added_extension("kept");
    let mut number = 1;
    while kept.symlink_metadata().is_ok() {
        number += 1;
        kept = path.with_added_extension(format!("kept-{number}"));
    }
    files::rename(path, &kept)?;

    let message = format!(
        "{} differed from the locked module, and is kept as {}",
        shown(path),
        kept.file_name().unwrap_or_default().display()
    );
    lock_notice(services, &Error::new(message));
    Ok(())
}

/// Fails if the folder, or the unit's folder above it, is a link.
fn check_is_no_link(dir: &Path) -> Result<()> {
    let Some(link) = dir.ancestors().take(2).find(|folder| folder.is_symlink()) else {
        return Ok(());
    };
    let link = shown(link);
    let problem = format!("{link} is a symbolic link, so iacup does not put a module in it");
    Err(Error::new(problem).help("remove it"))
}

/// Has terragrunt download the source at its next run, with its hooks and an `init`. Removing the
/// version file would skip that `init`, so it gets other text of the same length.
pub fn force_download(folder: &SourceFolder) -> Result<()> {
    check_is_no_link(&folder.path)?;
    let Some(version) = folder.version() else {
        return Ok(());
    };
    let other_text = "-".repeat(version.len());
    let record = folder.record();
    if let Some(mut record) = record.filter(|record| folder.is_as_recorded(record)) {
        record.version = Some(other_text.clone());
        save_record(folder, &record)?;
    }
    write(&folder.version_file(), other_text.as_bytes())
}

/// Completes `record` for a folder that terragrunt is to take as downloaded at `version`.
pub fn mark_downloaded(
    folder: &SourceFolder,
    mut record: SourceRecord,
    version: &str,
    subfolder: &str,
) -> Result<()> {
    let working_dir = folder.path.join(subfolder);
    if folder.version().is_some() && working_dir.is_dir() {
        write(&working_dir.join(INIT_REQUIRED), b"")?;
    }
    record.version = Some(version.to_owned());
    record.subfolder = Some(subfolder.to_owned());
    save_record(folder, &record)?;
    write(&folder.version_file(), version.as_bytes())
}

pub fn time_of_change(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}

pub fn save_record(folder: &SourceFolder, record: &SourceRecord) -> Result<()> {
    write_json(&folder.record_file(), record)
}

pub fn read_written(dir: &Path) -> Option<FilesByName> {
    serde_json::from_slice(&read_bytes(&dir.join(WRITTEN), Limit::RECORD).ok()?).ok()
}

fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, &serde_json::to_vec(value).map_err(Error::new)?)
}

/// Writes a small file at once, and never through a link. It is not synced, since losing it costs
/// only another download.
fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let staged = path.with_added_extension(std::process::id().to_string());
    files::remove(&staged)?;
    fs::write(&staged, contents).cannot("write", path)?;
    files::rename(&staged, path)
}
