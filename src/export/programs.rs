//! The iacup and the shim that go into an image.

use std::fs;
use std::path::Path;

use iacup_shims::error::IoContext;
use iacup_shims::platform::{Header, Os, Platform};
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};

use crate::archive::{self, Packing, Tree};
use crate::manager::Manager;
use crate::setup::{carried_shim, fetch_own_release, running_program};
use crate::store::shims::{MANAGER, SHIM};

pub struct Programs {
    pub manager: Vec<u8>,
    pub shim: Vec<u8>,
}

impl Programs {
    /// From `given`, an executable or a release archive; else the running iacup if it is for `platform`; else the
    /// release of the same version.
    pub fn find(manager: &Manager, given: Option<&Path>, platform: Platform) -> Result<Self> {
        let own =
            running_program(manager).ok().filter(|own| Header::read(own).is_ok_and(|header| header.suits(platform)));
        let programs = match given.or(own) {
            Some(path) if Packing::of(&path.to_string_lossy()) == Packing::Bare => Self::of_executable(path, platform)?,
            Some(path) => Self::of_archive(manager, path, platform)?,
            None => {
                let release = fetch_own_release(manager, Some(&Version::of_iacup()), platform).map_err(|error| {
                    error
                        .within(format!("cannot get iacup for {platform}"))
                        .help("or give that platform's iacup with --with-iacup FILE")
                })?;
                Self::of_bytes(release.executable, None)
            }
        };
        // A dynamic executable names its loader in its first page.
        if platform.os == Os::Linux
            && memchr::memmem::find(&programs.manager[..programs.manager.len().min(4096)], b"/ld-").is_some()
        {
            manager
                .terminal
                .warn("this iacup needs a libc in the image; a release build, given with --with-iacup, needs none");
        }
        Ok(programs)
    }

    fn of_bytes(manager: Vec<u8>, beside: Option<Vec<u8>>) -> Self {
        // With neither, iacup serves as its own shim.
        Self { shim: carried_shim(&manager).map(<[u8]>::to_vec).or(beside).unwrap_or_else(|| manager.clone()), manager }
    }

    fn of_executable(path: &Path, platform: Platform) -> Result<Self> {
        let header = Header::read(path).cannot("read", path)?;
        if !header.suits(platform) {
            return Err(Error::new(format!("{} is {header}, and the export is for {platform}", path.display()))
                .help("give that platform's iacup"));
        }
        let beside = path.with_file_name(format!("{SHIM}{}", platform.os.executable_suffix()));
        let shim =
            Header::read(&beside).is_ok_and(|header| header.suits(platform)).then(|| fs::read(&beside).ok()).flatten();
        Ok(Self::of_bytes(fs::read(path).cannot("read", path)?, shim))
    }

    fn of_archive(manager: &Manager, path: &Path, platform: Platform) -> Result<Self> {
        let lock = manager.store.lock(&path.display().to_string())?;
        let staging = manager.store.stage(&lock)?;
        let mut tree = Tree::create(staging.path().join("release"))?;
        archive::unpack(Packing::of(&path.to_string_lossy()), path, &mut tree, Default::default())
            .map_err(|error| error.within(path.display()))?;
        let name = format!("{MANAGER}{}", platform.os.executable_suffix());
        let found = tree.files().map(|(file, _)| file).find(|file| file.ends_with(&name));
        let found = found.ok_or_else(|| {
            Error::new(format!("{} holds no {name}", path.display())).help("give a release archive of iacup")
        })?;
        Self::of_executable(&found, platform).map_err(|error| error.within(path.display()))
    }
}
