//! `iacup prune`.

mod running;
mod wanted;

use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::error::IoContext;
use iacup_shims::home::Package;
use iacup_shims::text::shown;
use iacup_shims::{Error, Result, real_path};
use indicatif::HumanBytes;
use serde_json::json;
use wanted::Wanted;

use super::holdings;
use crate::cli::upkeep::Prune;
use crate::commands::list::describe;
use crate::commands::{Failures, counted, summaries};
use crate::files;
use crate::manager::Manager;
use crate::store::projects::{KnownProject, Presence, Scope};
use crate::terminal::{Table, print, print_json};

pub fn run(manager: &Manager, arguments: &Prune, json: bool) -> Result<Failures> {
    // Listed before the projects are read, so that what is installed meanwhile is not a candidate.
    let builds = holdings::in_layer(manager.context.home.root());
    let wanted = gather(manager, arguments)?;
    wanted.doubts.iter().for_each(|doubt| manager.terminal.warn(doubt));

    let (mut removed, mut kept, mut failures) = (Vec::new(), Vec::new(), Failures::new());
    let (mut table, mut freed) = (Table::new(&["NAME", "VERSION", "PLATFORM", "SIZE"]), 0);
    for build in &builds {
        let mut report = describe(build);
        if let Some(reason) = wanted.reason_to_keep(build) {
            manager.terminal.detail(format!("keeping {}: {reason}", build.package));
            report["reason"] = reason.into();
            kept.push(report);
            continue;
        }
        let files = holdings::files_below(&build.folder()).unwrap_or_default();
        let bytes: u64 = files.iter().map(|(_, metadata)| metadata.len()).sum();
        if let Some(Err(error)) = (!arguments.dry_run).then(|| manager.store.remove(build)) {
            failures.push(error);
            continue;
        }
        let Package { product, version, platform } = &build.package;
        table.row([product.to_string(), version.to_string(), platform.to_string(), HumanBytes(bytes).to_string()]);
        report["bytes"] = bytes.into();
        removed.push(report);
        freed += bytes;
    }

    if json {
        print_json(&json!({
            "dry_run": arguments.dry_run,
            "removed": removed,
            "kept": kept,
            "freed_bytes": freed,
            "warnings": wanted.doubts,
            "errors": summaries(&failures),
        }))?;
    } else if table.is_empty() {
        print(format!("nothing was removed; {} kept\n", counted(kept.len(), "package")))?;
    } else {
        let (remove, free) = if arguments.dry_run { ("would remove", "free") } else { ("removed", "freed") };
        let (count, size) = (counted(removed.len(), "package"), HumanBytes(freed));
        print(format!("{}\n{remove} {count} and {free} {size}; {} kept\n", table.render(), kept.len()))?;
    }
    Ok(failures)
}

/// Reads every known project, and brings the list of them up to date.
fn gather(manager: &Manager, arguments: &Prune) -> Result<Wanted> {
    let (store, cwd) = (&manager.store, &manager.context.cwd);
    let named: Vec<PathBuf> =
        arguments.directories.iter().map(|dir| existing(&cwd.join(dir))).collect::<Result<_>>()?;
    let known = store.known_projects()?;
    let mut forgotten = Vec::new();
    for dir in &arguments.forget {
        let dir = real_path(dir).unwrap_or_else(|| cwd.join(dir));
        if !known.iter().any(|project| project.dir.starts_with(&dir)) {
            return Err(Error::new(format!("no known project is at or below {}", shown(&dir)))
                .help("nothing was removed; give the path as `iacup prune --dry-run --verbose` shows it"));
        }
        forgotten.push(dir);
    }

    let mut reader = wanted::Reader::new(&manager.context);
    let mut obsolete: Vec<&KnownProject> = Vec::new();
    for project in &known {
        let is_forgotten = forgotten.iter().any(|dir| project.dir.starts_with(dir));
        match if is_forgotten { Presence::Gone } else { project.presence() } {
            Presence::Here => {
                manager.terminal.detail(format!("reading the project {}", project.dir.display()));
                reader.add_project(&project.dir, project.recursive, project.data_dir.as_deref());
                if !arguments.dry_run {
                    // A restart can renumber the disks, after which a deleted project would look unmounted.
                    let scope = project.data_dir.as_deref().map_or(Scope::of(project.recursive), Scope::Linked);
                    store.remember_project(&project.dir, scope);
                }
            }
            Presence::Unreachable(why) => reader.add_unreachable(&project.dir, &why),
            Presence::Gone => obsolete.push(project),
        }
    }
    named.iter().for_each(|dir| reader.add_project(dir, true, None));
    if !arguments.dry_run {
        obsolete.iter().try_for_each(|project| files::remove(&project.record))?;
        named.iter().for_each(|dir| store.remember_project(dir, Scope::WithAllBelow));
    }
    Ok(reader.finish())
}

/// A mistyped DIR must stop the command, or the packages that it was meant to protect would go.
fn existing(dir: &Path) -> Result<PathBuf> {
    fs::read_dir(dir).cannot("read", dir)?;
    Ok(real_path(dir).unwrap_or_else(|| dir.to_owned()))
}
