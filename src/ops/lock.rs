//! `iacup lock`.

use iacup_shims::base::{Error, Result, shown};
use iacup_shims::project::ProjectReader;
use serde::Serialize;

use super::{Completed, LockOptions, ReportPath, Services};
use crate::plan::{Change, GapsFor, gaps_of, is_ignored_here, lock_file_for, plan_locks, team_inventory};
use crate::store::{Usage, remember_project};
use crate::sys::files;

#[derive(Serialize)]
pub struct Report {
    written: bool,
    pub changes: Vec<ChangedFile>,
    #[serde(skip)]
    pub is_dry_run: bool,
}

#[derive(Serialize)]
pub struct ChangedFile {
    pub file: ReportPath,
    pub details: Vec<String>,
}

pub fn run(services: &Services, options: &LockOptions) -> Completed<Report> {
    let Services { settings, sources, store, terminal, .. } = services;
    let (writes, check, recursive) = (options.writes, options.check, options.prune_below.is_some());
    let found = ProjectReader::new(settings, settings.host).lock_path(&settings.cwd);
    let _lock = writes.then(|| store.lock_for_editing(&lock_file_for(settings, found)));
    // Read only now, since whoever held the file lock may have written `iacup.lock` meanwhile.
    let inventory = team_inventory(settings, recursive, &options.platforms);
    let plan = plan_locks(sources, &inventory, options);
    let mut errors = [inventory.problems(), plan.errors].concat();
    // A mistyped name would otherwise pass for an upgrade with nothing to do.
    for spec in options.upgrade.iter().flatten().filter(|_| errors.is_empty()) {
        if !plan.names.iter().any(|name| spec.names(name)) {
            terminal.warn(format!("nothing here uses {}, so it is not upgraded", spec.name));
        }
    }

    if writes {
        remember_project(store, &settings.cwd, Usage::of(recursive));
        errors.extend(plan.changes.iter().filter_map(|change| apply(services, change).err()));
    }
    for Change { path, details, .. } in plan.changes.iter().filter(|_| check) {
        let error = details.iter().fold(Error::new(format!("{} is out of date", shown(path))), Error::note);
        let flag = if recursive { " --recursive" } else { "" };
        errors.push(error.help(format!("run `iacup lock{flag}`, and commit the result")));
    }
    let gaps = [gaps_of(sources, &inventory, GapsFor::Locking), plan.gaps].concat();
    if plan.changes.is_empty() && errors.is_empty() {
        terminal.step(match inventory.roots.iter().any(|root| root.runs_engine() || !root.tools.is_empty()) {
            _ if !gaps.is_empty() => "nothing to change in what iacup can see, but the locks may be incomplete",
            true => "the locks are up to date",
            false if recursive => "nothing is pinned here or below",
            false => "nothing is pinned here; --recursive looks below too",
        });
    }
    let changes =
        plan.changes.into_iter().map(|change| ChangedFile { file: ReportPath(change.path), details: change.details });
    Completed {
        report: Report { written: writes, changes: changes.collect(), is_dry_run: !writes && !check },
        errors,
        gaps,
    }
}

pub(super) fn apply(services: &Services, change: &Change) -> Result<()> {
    files::replace(&change.path, &change.contents)?;
    services.terminal.step(format!("updated {}", shown(&change.path)));
    change.details.iter().for_each(|detail| services.terminal.step(format!("  {detail}")));
    if is_ignored_here(&change.path) {
        services.terminal.warn(format!("Git ignores {}, so teammates and CI will not get it", shown(&change.path)));
    }
    Ok(())
}
