//! `iacup prune`.

mod in_use;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, IoContext, Result, real_path, shown};
use in_use::{InUse, UsageReader};
use serde::Serialize;

use super::{Completed, InstalledPackage, Services};
use crate::store::{
    IfBusy, KnownProject, Presence, Stored, Usage, archive_cache, contents, known_projects,
    remember_project, reserved_by_others,
};
use crate::sys::files;

#[derive(Default, Serialize)]
pub struct Report {
    pub dry_run: bool,
    pub removed: Vec<Removed>,
    pub kept: Vec<Kept>,
    pub freed_bytes: u64,
    warnings: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct Removed {
    #[serde(flatten)]
    pub installed: InstalledPackage,
    pub bytes: u64,
}

#[derive(Serialize)]
pub struct Kept {
    #[serde(flatten)]
    installed: InstalledPackage,
    reason: String,
}

/// Every project below `dirs` becomes known, and those at or below `forget` no longer are.
pub fn run(
    services: &Services,
    dirs: &[PathBuf],
    forget: &[PathBuf],
    dry_run: bool,
) -> Result<Completed<Report>> {
    let Services {
        settings,
        store,
        terminal,
        ..
    } = services;
    let home = settings.home.root();
    let reserved = reserved_by_others(store, !dry_run)?;
    // The candidates are listed before the projects are read, so that what is installed meanwhile
    // is not among them.
    let candidates = Stored::in_layer(home);
    let in_use = read_projects(services, dirs, forget, dry_run)?;
    for warning in &in_use.warnings {
        terminal.warn(warning);
    }

    let mut report = Report {
        dry_run,
        warnings: in_use.warnings.clone(),
        ..Report::default()
    };
    let mut errors = Vec::new();
    for stored in &candidates {
        let installed = InstalledPackage::of(stored);
        let reason = in_use.reason_to_keep(stored);
        let folder = stored.folder();
        let is_reserved = folder
            .strip_prefix(home)
            .is_ok_and(|folder| reserved.contains(folder));

        if reason.is_none() && !is_reserved {
            let bytes = folder_size(&folder);
            let outcome = if dry_run {
                Ok(true)
            } else {
                stored.remove(store, IfBusy::Keep)
            };
            match outcome {
                Ok(true) => {
                    report.removed.push(Removed { installed, bytes });
                    continue;
                }
                Err(error) => {
                    errors.push(error);
                    continue;
                }
                Ok(false) => {}
            }
        }
        let reason = reason.unwrap_or("a running command uses it").to_owned();
        terminal.detail(format!("keeping {stored}: {reason}"));
        report.kept.push(Kept { installed, reason });
    }

    if !dry_run && !reserved.contains(&archive_cache()) {
        errors.extend(files::remove(&home.join(archive_cache())).err());
    }
    report.freed_bytes = report.removed.iter().map(|removed| removed.bytes).sum();
    Ok(Completed {
        report,
        errors,
        gaps: Vec::new(),
    })
}

/// The bytes in the files below `folder`, or 0 if it cannot be read.
fn folder_size(folder: &Path) -> u64 {
    let files = contents::files_below(folder).unwrap_or_default();
    files.iter().map(|file| file.metadata.len()).sum()
}

/// Reads every known project, and brings the list of them up to date.
fn read_projects(
    services: &Services,
    dirs: &[PathBuf],
    forget: &[PathBuf],
    dry_run: bool,
) -> Result<InUse> {
    let (store, cwd) = (&services.store, &services.settings.cwd);
    let named: Vec<PathBuf> = dirs
        .iter()
        .map(|dir| existing(&cwd.join(dir)))
        .collect::<Result<_>>()?;
    let known = known_projects(store)?;
    let mut forgotten = Vec::new();
    for dir in forget {
        let dir = real_path(dir).unwrap_or_else(|| cwd.join(dir));
        if !known.iter().any(|project| project.dir.starts_with(&dir)) {
            return Err(Error::new(format!("no known project is at or below {}", shown(&dir)))
                .help("nothing was removed; give the path as `iacup prune --dry-run --verbose` shows it"));
        }
        forgotten.push(dir);
    }

    let mut reader = UsageReader::new(&services.settings);
    let mut obsolete: Vec<&KnownProject> = Vec::new();
    for project in &known {
        let is_forgotten = forgotten.iter().any(|dir| project.dir.starts_with(dir));
        match if is_forgotten {
            Presence::Gone
        } else {
            project.presence()
        } {
            Presence::Here => {
                services
                    .terminal
                    .detail(format!("reading the project {}", project.dir.display()));
                reader.add_project(&project.dir, project.recursive, project.data_dir.as_deref());
                if !dry_run {
                    // A restart can renumber the disks, after which a deleted project would look unmounted.
                    let usage = project
                        .data_dir
                        .as_deref()
                        .map_or(Usage::of(project.recursive), Usage::Linked);
                    remember_project(store, &project.dir, usage);
                }
            }
            Presence::Unreachable(why) => reader.add_unreachable(&project.dir, &why),
            Presence::Gone => obsolete.push(project),
        }
    }
    named
        .iter()
        .for_each(|dir| reader.add_project(dir, true, None));
    if !dry_run {
        obsolete
            .iter()
            .try_for_each(|project| files::remove(&project.record))?;
        named
            .iter()
            .for_each(|dir| remember_project(store, dir, Usage::WithAllBelow));
    }
    Ok(reader.finish())
}

/// A mistyped DIR must stop the command, or the packages that it was meant to protect would go.
fn existing(dir: &Path) -> Result<PathBuf> {
    fs::read_dir(dir).cannot("read", dir)?;
    Ok(real_path(dir).unwrap_or_else(|| dir.to_owned()))
}
