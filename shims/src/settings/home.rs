//! Where iacup keeps things. Nothing here writes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::toml::Document;
use crate::base::{Environment, Error, Limit, Result, TextFile, list_folder};
use crate::model::{Installed, Package, PackageName, Version};

pub const MARKER: &str = "iacup-home.toml";
pub const MARKER_TEXT: &str = "# This folder is an iacup home.\nformat = 1\n";
const HOME_FORMAT: u32 = 1;
pub const CONFIG: &str = "config.toml";
pub const BIN: &str = "bin";
/// The ending of a new program in `bin/`, while Windows replaces the old one.
pub const INTERIM_EXTENSION: &str = "com";
pub const CACHE: &str = "cache";
/// Inside the cache.
pub const VERSION_LISTS: &str = "versions";

#[derive(Debug, Clone)]
pub struct Home {
    /// The folder that takes writes.
    root: PathBuf,
    /// The read-only home beneath it, when `IACUP_WRITABLE_HOME` is set.
    base: Option<PathBuf>,
}

/// Whether `folder` is marked as a home. A format that this iacup does not know is an error.
fn is_marked(folder: &Path) -> Result<bool> {
    let Some(file) = TextFile::read_if_present(&folder.join(MARKER), Limit::PIN)? else {
        return Ok(false);
    };
    if file.text != MARKER_TEXT {
        Document::parse(&file)?.root().check_format(HOME_FORMAT)?;
    }
    Ok(true)
}

fn default_location(env: &Environment) -> Result<PathBuf> {
    let data = if cfg!(windows) {
        env.path("LOCALAPPDATA").or_else(dirs::data_local_dir)
    } else {
        let xdg = env.path("XDG_DATA_HOME").filter(|path| path.is_absolute());
        xdg.or_else(|| Some(env.user_folder()?.join(".local/share")))
    };
    data.map(|data| data.join("iacup")).ok_or_else(|| {
        Error::new("cannot tell where this user's home directory is").help("set IACUP_HOME")
    })
}

impl Home {
    pub fn locate(env: &Environment, cwd: &Path, executable: Option<&Path>) -> Result<Self> {
        let checked = |folder: PathBuf| {
            // Dockerfiles and CI files set variables with no shell to expand a `~`.
            let folder = env.expand(folder, cwd);
            is_marked(&folder).map(|_| folder)
        };
        let main = match (
            env.path("IACUP_HOME"),
            executable.and_then(|path| path.parent()?.parent()),
        ) {
            (Some(chosen), _) => checked(chosen)?,
            (None, Some(above)) if is_marked(above)? => above.to_owned(),
            _ => checked(default_location(env)?)?,
        };
        Ok(
            match env
                .path("IACUP_WRITABLE_HOME")
                .map(checked)
                .transpose()?
                .filter(|upper| *upper != main)
            {
                Some(upper) => Self {
                    root: upper,
                    base: Some(main),
                },
                None => Self::at(main),
            },
        )
    }

    pub fn at(root: PathBuf) -> Self {
        Self { root, base: None }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The writable layer first.
    pub fn layers(&self) -> impl DoubleEndedIterator<Item = &Path> {
        std::iter::once(self.root.as_path()).chain(self.base.as_deref())
    }

    pub fn bin(&self) -> PathBuf {
        self.root.join(BIN)
    }

    /// The program called `name` in the `bin/` of the first layer that has it.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        self.layers()
            .map(|layer| layer.join(BIN).join(&file))
            .find(|path| path.exists())
    }

    /// A package counts as installed only with its receipt, so files put there by hand never run.
    pub fn find(&self, package: &Package) -> Option<Installed> {
        self.layers().find_map(|layer| {
            let installed = Installed {
                package: package.clone(),
                layer: layer.to_owned(),
            };
            (installed.path().exists() && installed.receipt_file().exists()).then_some(installed)
        })
    }

    /// The versions that have a folder, oldest first. `find` says whether a build of one is installed.
    pub fn versions(&self, name: &PackageName) -> BTreeSet<Version> {
        self.names_in(&name.folder())
            .iter()
            .filter_map(|name| name.parse().ok())
            .collect()
    }

    /// Every installed build of `name`.
    pub fn builds(&self, name: &PackageName) -> Vec<Installed> {
        let mut builds = Vec::new();
        for version in self.versions(name) {
            let folders = self.names_in(&name.folder().join(version.to_string()));
            let platforms = folders.iter().filter_map(|folder| folder.parse().ok());
            builds.extend(
                platforms.filter_map(|platform| self.find(&name.package(&version, platform))),
            );
        }
        builds
    }

    /// Every name that has a folder.
    pub fn names(&self) -> Vec<PackageName> {
        let mut names = Vec::new();
        for (section, depth) in PackageName::SECTIONS {
            // The first of several folders is a host, whose port follows `_` in place of `:`.
            let host = |name: String| {
                if depth > 1 {
                    name.replace('_', ":")
                } else {
                    name
                }
            };
            let mut found: Vec<_> = self
                .names_in(section.as_ref())
                .into_iter()
                .map(|top| (top.clone(), host(top)))
                .collect();
            for _ in 1..depth {
                let below = |(folder, name): (String, String)| {
                    let parts = self.names_in(&Path::new(section).join(&folder)).into_iter();
                    parts.map(move |part| (format!("{folder}/{part}"), format!("{name}/{part}")))
                };
                found = found.into_iter().flat_map(below).collect();
            }
            names.extend(
                found
                    .iter()
                    .filter_map(|(_, name)| PackageName::parse_in(section, name).ok()),
            );
        }
        names
    }

    fn names_in(&self, relative: &Path) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for layer in self.layers() {
            // A folder that cannot be listed has nothing that could be run.
            let _ = list_folder(&layer.join(relative), usize::MAX, &mut |name, _| {
                names.extend([name.to_owned()])
            });
        }
        names
    }

    /// The cached list of a tool's releases: a line that names its source, then a version a line.
    pub fn version_list_file(&self, name: &PackageName) -> PathBuf {
        self.root
            .join(CACHE)
            .join(VERSION_LISTS)
            .join(format!("{name}.txt"))
    }

    /// The cached list's source and versions, however old.
    pub fn cached_versions(&self, name: &PackageName) -> Option<(String, BTreeSet<Version>)> {
        let file = TextFile::read(&self.version_list_file(name), Limit::LOCK).ok()?;
        let (source, versions) = file.text.split_once('\n')?;
        Some((
            source.to_owned(),
            versions
                .lines()
                .map(|line| line.parse().ok())
                .collect::<Option<_>>()?,
        ))
    }
}
