//! The directories that have used this home, which is how `prune` knows what is still in use.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, IoContext, Result, is_absent};

use super::records::PROJECT_DIGITS;
use super::{Records, Store};
use crate::trust::hashing;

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

pub struct KnownProject {
    pub recursive: bool,
    pub dir: PathBuf,
    /// Where `init` put its links, if it has run there.
    pub data_dir: Option<PathBuf>,
    /// The device that the directory was on, which tells a deleted project from one on a disk that is not mounted.
    device: u64,
    pub record: PathBuf,
}

/// The device of `path`, or of its nearest ancestor that exists.
fn device_of(path: &Path) -> Option<u64> {
    let metadata = path.ancestors().find_map(|path| fs::metadata(path).ok())?;
    #[cfg(unix)]
    return Some(std::os::unix::fs::MetadataExt::dev(&metadata));
    #[cfg(not(unix))]
    Some(u64::from(metadata.is_dir()))
}

fn path_of(bytes: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes.to_vec()).into();
    #[cfg(not(unix))]
    OsString::from(String::from_utf8_lossy(bytes).into_owned()).into()
}

/// A record is the device, the usage and the paths, separated by NUL. A home that cannot be written keeps none.
pub fn remember_project(store: &Store, dir: &Path, usage: Usage<'_>) {
    let mut fields = vec![
        if matches!(usage, Usage::WithAllBelow) {
            b"tree"
        } else {
            b"flat"
        },
        dir.as_os_str().as_encoded_bytes(),
    ];
    if let Usage::Linked(data_dir) = usage {
        fields.push(data_dir.as_os_str().as_encoded_bytes());
    }
    let paths = fields.join(&0);
    let contents = [
        device_of(dir).unwrap_or_default().to_string().as_bytes(),
        &paths,
    ]
    .join(&0);
    let name = &hashing::of_bytes(&paths).to_string()[..PROJECT_DIGITS];
    let record = store
        .home
        .root()
        .join(Records::Projects.folder())
        .join(name);
    if fs::read(&record).is_ok_and(|found| found == contents) {
        return;
    }
    if let Err(error) = store.write(&record, &contents) {
        store.terminal.detail(error.message());
    }
}

/// A record that cannot be read is an error: passing over it would let its project's packages be removed.
pub fn known_projects(store: &Store) -> Result<Vec<KnownProject>> {
    let folder = store.home.root().join(Records::Projects.folder());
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
        projects.push(KnownProject::parse(&contents, &record).ok_or_else(|| {
            Error::new(format!(
                "{} is a damaged record of a project",
                record.display()
            ))
            .help("remove it, and name the folders that hold your projects with `iacup prune DIR`")
        })?);
    }
    projects.sort_by(|left, right| left.dir.cmp(&right.dir));
    Ok(projects)
}

pub enum Presence {
    Here,
    Gone,
    /// It may well exist. The text says why it cannot be read.
    Unreachable(String),
}

impl KnownProject {
    fn parse(contents: &[u8], record: &Path) -> Option<Self> {
        let mut fields = contents.split(|&byte| byte == 0);
        Some(Self {
            device: str::from_utf8(fields.next()?).ok()?.parse().ok()?,
            recursive: fields.next()? == b"tree",
            dir: Some(path_of(fields.next()?)).filter(|dir| dir.is_absolute())?,
            data_dir: fields.next().map(path_of),
            record: record.to_owned(),
        })
    }

    pub fn presence(&self) -> Presence {
        let is_on_its_disk = device_of(&self.dir) == Some(self.device);
        // An unmounted disk leaves an empty folder, or none, on another device.
        match fs::read_dir(&self.dir).map(|mut entries| entries.next().is_some()) {
            Ok(has_entries) if has_entries || is_on_its_disk => Presence::Here,
            Err(cause) if !is_absent(&cause) => {
                Presence::Unreachable(format!("cannot be read ({cause})"))
            }
            Err(_) if is_on_its_disk => Presence::Gone,
            _ => Presence::Unreachable("is on a disk that is not mounted".to_owned()),
        }
    }
}
