//! Checking a mirror's files against its manifest, and the manifest against its signature.

use std::path::Path;

use iacup_shims::base::{Error, Result, shown};
use iacup_shims::model::Sha256;
use serde::Serialize;

use super::folder::Folder;
use crate::net::manifest::{MANIFEST, SIGNATURE};
use crate::ops::{Completed, Services};
use crate::sys::concurrent;
use crate::trust::MinisignKey;

#[derive(Serialize)]
pub struct VerifyReport {
    checked: usize,
}

pub fn verify(services: &Services, dir: &Path) -> Result<Completed<VerifyReport>> {
    let root = services.settings.cwd.join(dir);
    let key = services.network.mirror_key();
    let mut completed = check_mirror(&root, key)?;
    // Another command may be in the middle of writing the mirror.
    if !completed.errors.is_empty()
        && let Ok(_lock) = Folder::lock(&services.store, &root)
    {
        completed = check_mirror(&root, key)?;
    }

    let checked = completed.report.checked;
    let signature = match key {
        Some(_) => "and its signature",
        None => "but not its signature, as no mirror_key is set",
    };
    let message = format!("checked the {checked} files of the manifest, {signature}");
    services.terminal.step(message);
    Ok(completed)
}

fn check_mirror(root: &Path, key: Option<&MinisignKey>) -> Result<Completed<VerifyReport>> {
    let mirror = Folder::open(root)?;
    let place = shown(&mirror.path(MANIFEST));
    let Some(manifest) = mirror.manifest_as_read() else {
        let error = Error::new(format!("there is no {place}"));
        return Err(error.help("make the mirror with `iacup mirror`"));
    };

    let mut errors = Vec::new();
    if let Some(key) = key {
        let signature = mirror.read(SIGNATURE)?.unwrap_or_default();
        if let Err(cause) = key.verify(manifest, &signature) {
            let error = Error::untrusted(format!("bad signature on {place}: {cause}"));
            errors.push(error.help("if the change is yours, sign it with `minisign -Sm`"));
        }
    }

    let files = mirror.listed_files();
    let outcomes = concurrent::map(&files, |(relative, listed)| {
        check_file(&mirror, relative, *listed)
    });
    errors.extend(outcomes.into_iter().filter_map(Result::err));
    Ok(Completed {
        report: VerifyReport {
            checked: files.len(),
        },
        errors,
        gaps: Vec::new(),
    })
}

fn check_file(mirror: &Folder, relative: &str, listed: Sha256) -> Result<()> {
    let on_disk = mirror.hash_of(relative);
    if on_disk == Some(listed) {
        return Ok(());
    }

    let place = shown(&mirror.path(relative));
    let error = match on_disk {
        Some(on_disk) => Error::untrusted(format!("{place} differs from the manifest"))
            .note(format!("listed: {listed}"))
            .note(format!("found: {on_disk}")),
        None => Error::new(format!("{place} is missing or cannot be read")),
    };
    Err(error.help("running `iacup mirror` again, for what needs it, fetches it anew"))
}
