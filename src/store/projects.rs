//! The directories that have used this home, which is how `prune` knows what is still in use.
//!
//! A directory's record is its device, `tree` or `flat`, its path, and perhaps its data directory,
//! separated by NUL.

use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, IoContext, Result, is_absent};

use super::records::PROJECT_DIGITS;
use super::{Records, Store};
use crate::trust::hashing;

const TREE: &[u8] = b"tree";
const FLAT: &[u8] = b"flat";
const SEPARATOR: u8 = 0;

/// How much of a directory is known to use the home.
#[derive(Clone, Copy)]
pub enum Usage<'a> {
    Alone,
    WithAllBelow,
    /// `init` has put links in this data directory.
    Linked(&'a Path),
}

impl Usage<'_> {
    pub fn of(recursive: bool) -> Self {
        if recursive {
            Self::WithAllBelow
        } else {
            Self::Alone
        }
    }
}

/// A directory that has a record in the home.
pub struct KnownProject {
    pub recursive: bool,
    pub dir: PathBuf,
    /// Where `init` put its links, if it has run in the directory.
    pub data_dir: Option<PathBuf>,
    /// The device that the directory was on, which tells a deleted project from one on a disk that
    /// is not mounted.
    device: u64,
    pub record: PathBuf,
}

/// Whether a known project is still on disk.
pub enum Presence {
    Here,
    Gone,
    /// The project may well exist. The text says why it cannot be read.
    Unreachable(String),
}

impl KnownProject {
    fn parse(contents: &[u8], record: &Path) -> Option<Self> {
        let mut fields = contents.split(|&byte| byte == SEPARATOR);
        let device = str::from_utf8(fields.next()?).ok()?.parse().ok()?;
        let recursive = fields.next()? == TREE;
        let dir = path_of(fields.next()?);
        if !dir.is_absolute() {
            return None;
        }
        Some(Self {
            recursive,
            dir,
            data_dir: fields.next().map(path_of),
            device,
            record: record.to_owned(),
        })
    }

    /// How the project was recorded.
    pub fn usage(&self) -> Usage<'_> {
        match &self.data_dir {
            Some(data_dir) => Usage::Linked(data_dir),
            None => Usage::of(self.recursive),
        }
    }

    pub fn presence(&self) -> Presence {
        let is_on_its_disk = device_of(&self.dir) == Some(self.device);
        match fs::read_dir(&self.dir) {
            Ok(mut entries) => {
                if entries.next().is_some() || is_on_its_disk {
                    return Presence::Here;
                }
            }
            Err(cause) if is_absent(&cause) => {
                if is_on_its_disk {
                    return Presence::Gone;
                }
            }
            Err(cause) => return Presence::Unreachable(format!("cannot be read ({cause})")),
        }
        // An unmounted disk leaves an empty folder, or none, on another device.
        Presence::Unreachable("is on a disk that is not mounted".to_owned())
    }
}

/// Records that `dir` uses the home. A home that cannot be written keeps no record.
pub fn remember_project(store: &Store, dir: &Path, usage: Usage<'_>) {
    let fields = match usage {
        Usage::Alone => vec![FLAT, bytes_of(dir)],
        Usage::WithAllBelow => vec![TREE, bytes_of(dir)],
        Usage::Linked(data_dir) => vec![FLAT, bytes_of(dir), bytes_of(data_dir)],
    };
    let identity = fields.join(&SEPARATOR);
    let device = device_of(dir).unwrap_or_default().to_string();
    let contents = [device.as_bytes(), &identity].join(&SEPARATOR);

    let name = &hashing::of_bytes(&identity).to_string()[..PROJECT_DIGITS];
    let record = record_folder(store).join(name);
    if fs::read(&record).is_ok_and(|on_disk| on_disk == contents) {
        return;
    }
    if let Err(error) = store.write(&record, &contents) {
        store.terminal.detail(error.message());
    }
}

/// Reads every record, in the order of the projects' paths. A record that cannot be read is an
/// error: passing over it would let its project's packages be removed.
pub fn known_projects(store: &Store) -> Result<Vec<KnownProject>> {
    let folder = record_folder(store);
    let entries = match fs::read_dir(&folder) {
        Err(cause) if is_absent(&cause) => return Ok(Vec::new()),
        entries => entries.cannot("read", &folder)?,
    };

    let mut projects = Vec::new();
    for entry in entries {
        let entry = entry.cannot("read", &folder)?;
        if !Records::Projects.owns(&entry.file_name().to_string_lossy()) {
            continue;
        }
        let record = entry.path();
        let contents = match fs::read(&record) {
            Err(cause) if is_absent(&cause) => continue,
            contents => contents.cannot("read", &record)?,
        };
        let Some(project) = KnownProject::parse(&contents, &record) else {
            return Err(damaged_record(&record));
        };
        projects.push(project);
    }
    projects.sort_by(|left, right| left.dir.cmp(&right.dir));
    Ok(projects)
}

fn damaged_record(record: &Path) -> Error {
    let problem = format!("{} is a damaged record of a project", record.display());
    Error::new(problem)
        .help("remove it, and name the folders that hold your projects with `iacup prune DIR`")
}

fn record_folder(store: &Store) -> PathBuf {
    store.home.root().join(Records::Projects.folder())
}

/// The device of `path`, or of its nearest ancestor that exists.
fn device_of(path: &Path) -> Option<u64> {
    let metadata = path.ancestors().find_map(|path| fs::metadata(path).ok())?;
    Some(device_number(&metadata))
}

#[cfg(unix)]
fn device_number(metadata: &fs::Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;

    metadata.dev()
}

/// Every folder gets the same number here. A drive that is not mounted still shows, since no
/// ancestor of a path on it exists.
#[cfg(not(unix))]
fn device_number(metadata: &fs::Metadata) -> u64 {
    u64::from(metadata.is_dir())
}

fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

#[cfg(unix)]
fn path_of(bytes: &[u8]) -> PathBuf {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    PathBuf::from(OsStr::from_bytes(bytes))
}

#[cfg(not(unix))]
fn path_of(bytes: &[u8]) -> PathBuf {
    PathBuf::from(String::from_utf8_lossy(bytes).into_owned())
}
