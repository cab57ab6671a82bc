//! The iacup and the shim that go into an image.

use std::fs;
use std::path::Path;

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::model::{Header, Os, Platform, Version};

use crate::fetch::{WantedPackage, fetch_executable};
use crate::ops::{Services, self_update, setup};
use crate::store::{IACUP, SHIM, archive, carried_shim};
use crate::sys::files::TemporaryFolder;

pub struct Programs {
    pub iacup: Vec<u8>,
    pub shim: Vec<u8>,
}

impl Programs {
    /// From `given`, an executable or a release archive; else the running iacup if it is for `platform`; else the
    /// release of the same version.
    pub fn find(services: &Services, given: Option<&Path>, platform: Platform) -> Result<Self> {
        let own = setup::running_program(&services.settings)
            .ok()
            .filter(|own| Header::read(own).is_ok_and(|header| header.suits(platform)));
        let programs = match given.or(own) {
            Some(path)
                if archive::Packing::of(&path.to_string_lossy()) == archive::Packing::Bare =>
            {
                Self::of_executable(path, platform)?
            }
            Some(path) => Self::of_archive(services, path, platform)?,
            None => {
                let (version, staging) = (Version::of_iacup(), TemporaryFolder::create()?);
                let wanted = WantedPackage::new(
                    &self_update::release_of_iacup(Some(version.clone())),
                    version,
                    platform,
                );
                let program = fetch_executable(&services.sources, &wanted, staging.path());
                let help = "or give that platform's iacup with --with-iacup FILE";
                Self::of_bytes(
                    program.map_err(|error| {
                        error
                            .at(format!("cannot get iacup for {platform}"))
                            .help(help)
                    })?,
                    None,
                )
            }
        };
        // A dynamic executable names its loader in its first page.
        if platform.os == Os::Linux
            && memchr::memmem::find(&programs.iacup[..programs.iacup.len().min(4096)], b"/ld-")
                .is_some()
        {
            services
                .terminal
                .warn("this iacup needs a libc in the image; a release build, given with --with-iacup, needs none");
        }
        Ok(programs)
    }

    fn of_bytes(iacup: Vec<u8>, beside: Option<Vec<u8>>) -> Self {
        // With neither, the shims are copies of iacup.
        Self {
            shim: carried_shim(&iacup)
                .map(<[u8]>::to_vec)
                .or(beside)
                .unwrap_or_else(|| iacup.clone()),
            iacup,
        }
    }

    fn of_executable(path: &Path, platform: Platform) -> Result<Self> {
        let header = Header::read(path).cannot("read", path)?;
        if !header.suits(platform) {
            return Err(Error::new(format!(
                "{} is {header}, and the export is for {platform}",
                path.display()
            ))
            .help("give that platform's iacup"));
        }
        let beside = path.with_file_name(format!("{SHIM}{}", platform.os.executable_suffix()));
        let shim = Header::read(&beside)
            .is_ok_and(|header| header.suits(platform))
            .then(|| fs::read(&beside).ok())
            .flatten();
        Ok(Self::of_bytes(fs::read(path).cannot("read", path)?, shim))
    }

    fn of_archive(services: &Services, path: &Path, platform: Platform) -> Result<Self> {
        let lock = services.store.lock(&path.display().to_string())?;
        let staging = services.store.stage(&lock)?;
        let mut tree = archive::Tree::create(staging.path().join("release"))?;
        archive::unpack(
            archive::Packing::of(&path.to_string_lossy()),
            path,
            &mut tree,
            Default::default(),
        )
        .map_err(|error| error.at(path.display()))?;
        let name = format!("{IACUP}{}", platform.os.executable_suffix());
        let found = tree
            .files()
            .map(|(file, _)| file)
            .find(|file| file.ends_with(&name));
        let found = found.ok_or_else(|| {
            Error::new(format!("{} holds no {name}", path.display()))
                .help("give a release archive of iacup")
        })?;
        Self::of_executable(&found, platform).map_err(|error| error.at(path.display()))
    }
}
