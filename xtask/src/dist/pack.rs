//! The files of a release. Nothing in them depends on when, where or by whom they were made.

use std::fs;
use std::io::{Cursor, Write};

use anyhow::{Context, Result};
use clap::CommandFactory;
use flate2::Compression;
use flate2::write::GzEncoder;
use iacup_shims::model::{Os, Platform, Version};
use zip::write::SimpleFileOptions;

use super::signing::ReleaseOrigin;
use crate::workspace;

/// The start of 1980, which is the earliest that zip can say. Some tools warn of 1970.
const MODIFIED: u64 = 315_532_800;

#[derive(Clone)]
pub struct NamedFile {
    pub name: String,
    pub contents: Vec<u8>,
}

fn from_checkout(folder: &str, name: &str) -> Result<NamedFile> {
    let path = workspace::root().join(folder).join(name);
    let contents = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(NamedFile {
        name: name.to_owned(),
        contents,
    })
}

/// The licences, the README and a manual page for each command.
pub fn documents() -> Result<Vec<NamedFile>> {
    let folder = tempfile::tempdir()?;
    clap_mangen::generate_to(iacup::Cli::command(), folder.path())?;
    let mut files = Vec::new();
    for name in ["LICENSE-APACHE", "LICENSE-MIT", "README.md"] {
        files.push(from_checkout("", name)?);
    }
    for page in fs::read_dir(folder.path())? {
        let page = page?;
        let name = format!("man/man1/{}", page.file_name().display());
        files.push(NamedFile {
            name,
            contents: fs::read(page.path())?,
        });
    }
    files.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(files)
}

pub fn archive_name(version: &Version, platform: Platform) -> String {
    format!(
        "iacup-{version}-{platform}.{}",
        if platform.os == Os::Windows {
            "zip"
        } else {
            "tar.gz"
        }
    )
}

pub fn archive(
    version: &Version,
    platform: Platform,
    executable: &[u8],
    documents: &[NamedFile],
) -> Result<NamedFile> {
    let program = format!("iacup{}", platform.os.executable_suffix());
    let documents = documents
        .iter()
        .map(|file| (file.name.as_str(), file.contents.as_slice(), 0o644));
    let members = std::iter::once((program.as_str(), executable, 0o755)).chain(documents);
    let contents = if platform.os == Os::Windows {
        zip(members)
    } else {
        tar_gz(members)
    }?;
    Ok(NamedFile {
        name: archive_name(version, platform),
        contents,
    })
}

fn tar_gz<'a>(members: impl Iterator<Item = (&'a str, &'a [u8], u32)>) -> Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (name, contents, mode) in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(contents.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(MODIFIED);
        tar.append_data(&mut header, name, contents)?;
    }
    Ok(tar.into_inner()?.finish()?)
}

fn zip<'a>(members: impl Iterator<Item = (&'a str, &'a [u8], u32)>) -> Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents, mode) in members {
        let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
        zip.start_file(name, options.unix_permissions(mode))?;
        zip.write_all(contents)?;
    }
    Ok(zip.finish()?.into_inner())
}

/// The install scripts, with the release's URL and key filled in if it has them.
pub fn install_scripts(origin: Option<&ReleaseOrigin>) -> Result<Vec<NamedFile>> {
    let fill = |name: &str| {
        let mut script = from_checkout("dist", name)?;
        let Some(ReleaseOrigin { url, key }) = origin else {
            return Ok(script);
        };
        let text = String::from_utf8(script.contents)?;
        script.contents = text
            .replace("@RELEASE_URL@", url)
            .replace("@RELEASE_KEY@", key)
            .into();
        Ok(script)
    };
    ["install.ps1", "install.sh"]
        .into_iter()
        .map(fill)
        .collect()
}
