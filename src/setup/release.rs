//! Fetching and verifying a release of iacup itself.
//!
//! One signature covers the checksum list and a comment that names the version. The list names each archive by
//! version and platform, so no signed file can stand in for another.

use std::io::{self, Cursor, Read};

use flate2::read::GzDecoder;
use iacup_shims::platform::{Header, Os, Platform};
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};

use super::Origin;
use crate::manager::Manager;
use crate::net::Reply;
use crate::verify::checksums::Checksums;
use crate::verify::hashing;

const LARGEST_EXECUTABLE: u64 = 256 << 20;

pub struct OwnRelease {
    pub version: Version,
    /// Everything that was fetched, which is what a mirror needs to serve this update.
    pub files: Vec<Reply>,
    pub executable: Vec<u8>,
}

/// A checksum list whose signature has been checked.
pub struct SignedRelease {
    pub version: Version,
    origin: Origin,
    checksums: Checksums,
    files: Vec<Reply>,
}

/// The newest release if no `version` is given.
pub fn fetch_own_release(manager: &Manager, version: Option<&Version>, platform: Platform) -> Result<OwnRelease> {
    let mut release = SignedRelease::fetch(manager, version)?;
    if version.is_none() {
        // With these too, a mirror also serves those who name the version.
        release.files.extend(SignedRelease::fetch(manager, Some(&release.version))?.files);
    }
    release.download(manager, platform)
}

fn refused(place: &str, problem: impl std::fmt::Display) -> Error {
    Error::new(format!("refusing {place}: {problem}")).help("nothing was changed; tell whoever runs that source")
}

impl SignedRelease {
    pub fn fetch(manager: &Manager, wanted: Option<&Version>) -> Result<Self> {
        let origin = Origin::of_this_build()?;
        let list = manager.fetch_once(&origin.file(wanted, "SHA256SUMS")).map_err(|failure| failure.error)?;
        let signature = manager.fetch_once(&origin.file(wanted, "SHA256SUMS.minisig")).map_err(|failure| {
            if failure.is_absent() { refused(&list.place, "it has no signature") } else { failure.error }
        })?;
        let comment = origin
            .key
            .verify(&list.body, &signature.body)
            .map_err(|cause| refused(&list.place, format!("its signature is not good: {cause}")))?;
        let version: Version = comment
            .strip_prefix("iacup ")
            .and_then(|version| version.parse().ok())
            .ok_or_else(|| refused(&list.place, format!("it is signed as `{comment}`, not as a release of iacup")))?;
        if let Some(wanted) = wanted.filter(|wanted| **wanted != version) {
            return Err(refused(&list.place, format!("it is signed as iacup {version}, not {wanted}")));
        }
        let checksums = Checksums::parse(&list.body, &list.place)?;
        Ok(Self { version, origin, checksums, files: vec![list, signature] })
    }

    pub fn download(self, manager: &Manager, platform: Platform) -> Result<OwnRelease> {
        let Self { version, origin, checksums, mut files } = self;
        let extension = if platform.os == Os::Windows { "zip" } else { "tar.gz" };
        let name = format!("iacup-{version}-{platform}.{extension}");
        let expected = checksums.get(&name).ok_or_else(|| {
            Error::new(format!("iacup {version} has no build for {platform}"))
                .note(format!("{} does not list {name}", files[0].place))
                .help("choose another version")
        })?;
        manager.terminal.step(format!("downloading iacup {version} for {platform}"));
        let archive = manager.network.get(&origin.file(Some(&version), &name)).map_err(|failure| failure.error)?;
        let found = hashing::of_bytes(&archive.body);
        if found != expected {
            return Err(refused(&archive.place, format!("its SHA-256 is {found}, but {expected} was signed")));
        }
        let executable = executable_in(&archive.body, platform.os)
            .map_err(|cause| refused(&archive.place, format!("iacup cannot be unpacked from it ({cause})")))?;
        let header = Header::of(&executable);
        if !header.suits(platform) {
            return Err(refused(&archive.place, format!("the iacup in it is {header}, and {platform} is needed")));
        }
        files.push(archive);
        Ok(OwnRelease { version, files, executable })
    }
}

/// In memory, so that nothing needs a writable home and a kill leaves nothing behind.
fn executable_in(archive: &[u8], os: Os) -> io::Result<Vec<u8>> {
    if os == Os::Windows {
        return read_whole(zip::ZipArchive::new(Cursor::new(archive))?.by_name("iacup.exe")?);
    }
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let entry = entry?;
        if *entry.path_bytes() == *b"iacup" {
            return read_whole(entry);
        }
    }
    Err(io::Error::other("it has no such file"))
}

fn read_whole(file: impl Read) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    file.take(LARGEST_EXECUTABLE + 1).read_to_end(&mut contents)?;
    if contents.len() as u64 > LARGEST_EXECUTABLE { Err(io::Error::other("it is over 256 MiB")) } else { Ok(contents) }
}
