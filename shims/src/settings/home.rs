//! Where iacup keeps things. Nothing here writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::toml::Document;
use crate::base::{Environment, Error, Limit, Result, TextFile, list_folder};
use crate::model::{Installed, Package, PackageName, Version};

/// The file that marks a folder as a home, and gives the home's format.
pub const MARKER: &str = "iacup-home.toml";
pub const MARKER_TEXT: &str = "# This folder is an iacup home.\nformat = 1\n";
const HOME_FORMAT: u32 = 1;
pub const CONFIG: &str = "config.toml";
pub const BIN: &str = "bin";
/// The extension of a new program in `bin/`, while Windows replaces the old one.
pub const INTERIM_EXTENSION: &str = "com";
pub const CACHE: &str = "cache";
/// The folder inside `CACHE` that holds the lists of released versions.
pub const VERSION_LISTS: &str = "versions";

/// The folders that hold iacup's programs, settings and packages. Each is called a layer.
#[derive(Debug, Clone)]
pub struct Home {
    /// The layer that takes writes.
    root: PathBuf,
    /// The read-only layer beneath `root`, when `IACUP_WRITABLE_HOME` is set.
    base: Option<PathBuf>,
}

impl Home {
    pub fn locate(env: &Environment, cwd: &Path, executable: Option<&Path>) -> Result<Self> {
        let main = main_folder(env, cwd, executable)?;
        let Some(writable) = env.path("IACUP_WRITABLE_HOME") else {
            return Ok(Self::at(main));
        };

        let writable = expand_and_check(writable, env, cwd)?;
        if writable == main {
            return Ok(Self::at(main));
        }
        Ok(Self {
            root: writable,
            base: Some(main),
        })
    }

    /// A home whose only layer is `root`.
    pub fn at(root: PathBuf) -> Self {
        Self { root, base: None }
    }

    /// The layer that takes writes.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The home's layers, with the writable one first.
    pub fn layers(&self) -> impl DoubleEndedIterator<Item = &Path> {
        std::iter::once(self.root.as_path()).chain(self.base.as_deref())
    }

    pub fn bin(&self) -> PathBuf {
        self.root.join(BIN)
    }

    /// Finds the program called `name` in the `bin/` of the first layer that has it.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        self.layers()
            .map(|layer| layer.join(BIN).join(&file))
            .find(|path| path.exists())
    }

    /// Finds `package` in the first layer where it is installed. It counts as installed only with
    /// its receipt, so files put there by hand never run.
    pub fn find(&self, package: &Package) -> Option<Installed> {
        for layer in self.layers() {
            let candidate = Installed {
                package: package.clone(),
                layer: layer.to_owned(),
            };
            if candidate.path().exists() && candidate.receipt_file().exists() {
                return Some(candidate);
            }
        }
        None
    }

    /// The versions of `name` that have a folder, oldest first. `find` says whether a build of one
    /// is installed.
    pub fn versions(&self, name: &PackageName) -> BTreeSet<Version> {
        self.list(&name.folder())
            .iter()
            .filter_map(|folder| folder.parse().ok())
            .collect()
    }

    /// Every installed build of `name`.
    pub fn builds(&self, name: &PackageName) -> Vec<Installed> {
        let mut builds = Vec::new();
        for version in self.versions(name) {
            let version_folder = name.folder().join(version.to_string());
            for platform_folder in self.list(&version_folder) {
                if let Ok(platform) = platform_folder.parse()
                    && let Some(installed) = self.find(&name.package(&version, platform))
                {
                    builds.push(installed);
                }
            }
        }
        builds
    }

    /// The name of every package that has a folder.
    pub fn names(&self) -> Vec<PackageName> {
        let mut names = Vec::new();
        for (section, depth) in PackageName::SECTIONS {
            for folder in self.list_at_depth(Path::new(section), depth) {
                if let Ok(name) = PackageName::parse_in(section, &restore_port(folder)) {
                    names.push(name);
                }
            }
        }
        names
    }

    /// Lists the paths that lie exactly `depth` levels below `section`, with `/` between the parts.
    fn list_at_depth(&self, section: &Path, depth: usize) -> Vec<String> {
        let mut paths: Vec<String> = self.list(section).into_iter().collect();
        for _ in 1..depth {
            let mut deeper_paths = Vec::new();
            for parent in &paths {
                for child in self.list(&section.join(parent)) {
                    deeper_paths.push(format!("{parent}/{child}"));
                }
            }
            paths = deeper_paths;
        }
        paths
    }

    /// Lists the names that any layer has in `folder`, which is relative to the home.
    fn list(&self, folder: &Path) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for layer in self.layers() {
            // A folder that cannot be listed has nothing that could be run.
            let _ = list_folder(&layer.join(folder), usize::MAX, &mut |name, _| {
                names.insert(name.to_owned());
            });
        }
        names
    }

    /// The file that caches a tool's releases: a line that names its source, then a version a line.
    pub fn version_list_file(&self, name: &PackageName) -> PathBuf {
        self.root
            .join(CACHE)
            .join(VERSION_LISTS)
            .join(format!("{name}.txt"))
    }

    /// Reads the source and the versions of the cached list, however old it is.
    pub fn cached_versions(&self, name: &PackageName) -> Option<(String, BTreeSet<Version>)> {
        let file = TextFile::read(&self.version_list_file(name), Limit::LOCK).ok()?;
        let (source, list) = file.text.split_once('\n')?;
        let versions: Result<BTreeSet<Version>> = list.lines().map(str::parse).collect();
        Some((source.to_owned(), versions.ok()?))
    }
}

/// Chooses the home's folder, leaving `IACUP_WRITABLE_HOME` aside. It is `IACUP_HOME`, or else the
/// home in whose `bin/` the running program lies, or else the system's usual place.
fn main_folder(env: &Environment, cwd: &Path, executable: Option<&Path>) -> Result<PathBuf> {
    if let Some(folder) = env.path("IACUP_HOME") {
        return expand_and_check(folder, env, cwd);
    }
    if let Some(bin) = executable.and_then(Path::parent)
        && let Some(folder) = bin.parent()
        && is_marked(folder)?
    {
        return Ok(folder.to_owned());
    }
    expand_and_check(default_folder(env)?, env, cwd)
}

/// Makes the path of a home absolute, and refuses a home in a format that this iacup does not know.
fn expand_and_check(folder: PathBuf, env: &Environment, cwd: &Path) -> Result<PathBuf> {
    // Dockerfiles and CI files set variables with no shell to expand a `~`.
    let folder = env.expand(folder, cwd);
    // A folder with no marker is fine, since it may be a home that is yet to be made.
    is_marked(&folder)?;
    Ok(folder)
}

/// Whether `folder` is marked as a home. A format that this iacup does not know is an error.
fn is_marked(folder: &Path) -> Result<bool> {
    let Some(marker) = TextFile::read_if_present(&folder.join(MARKER), Limit::PIN)? else {
        return Ok(false);
    };
    // The usual text is known to be valid, which saves the shim from parsing it.
    if marker.text != MARKER_TEXT {
        Document::parse(&marker)?.root().check_format(HOME_FORMAT)?;
    }
    Ok(true)
}

fn default_folder(env: &Environment) -> Result<PathBuf> {
    let Some(data_folder) = user_data_folder(env) else {
        let message = "cannot tell where this user's home directory is";
        return Err(Error::new(message).help("set IACUP_HOME"));
    };
    Ok(data_folder.join("iacup"))
}

/// The folder in which the system expects programs to keep this user's data.
fn user_data_folder(env: &Environment) -> Option<PathBuf> {
    if cfg!(windows) {
        return env.path("LOCALAPPDATA").or_else(dirs::data_local_dir);
    }
    if let Some(folder) = env.path("XDG_DATA_HOME")
        && folder.is_absolute()
    {
        return Some(folder);
    }
    Some(env.user_folder()?.join(".local/share"))
}

/// Turns the path of a package's folder back into its name. The first of several folders is a
/// host, whose port follows `_` in place of `:`.
fn restore_port(folder: String) -> String {
    match folder.split_once('/') {
        Some((host, rest)) => format!("{}/{rest}", host.replace('_', ":")),
        None => folder,
    }
}
