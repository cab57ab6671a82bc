//! `iacup lock`.

use iacup_shims::base::{Environment, Error, Result, shown};
use iacup_shims::project::ProjectReader;
use serde::Serialize;

use super::{Completed, LockOptions, ReportPath, Services};
use crate::plan::{
    Change, Gap, GapKind, GapsFor, Kustomization, Root, failure_of_gaps, gaps_of, is_ignored_here, lock_file_for,
    plan_locks, team_inventory,
};
use crate::sources::spec_names_module;
use crate::store::{Usage, remember_project};
use crate::sys::files;

#[derive(Serialize)]
pub struct Report {
    written: bool,
    pub changes: Vec<ChangedFile>,
    /// Tags that have moved or gone.
    warnings: Vec<String>,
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
    let mut inventory = team_inventory(settings, recursive, &options.platforms);
    inventory.roots.iter_mut().for_each(|root| root.has_full_lock |= options.full);
    let plan = plan_locks(sources, &inventory, options);
    let mut errors = [inventory.problems(), plan.errors].concat();
    // A mistyped name would otherwise pass for an upgrade with nothing to do.
    for spec in options.upgrade.iter().flatten().filter(|_| errors.is_empty()) {
        let is_its_module = |address: &String| spec.module().is_some_and(|spec| spec_names_module(spec, address));
        if !plan.names.iter().any(|name| spec.names(name)) && !plan.module_addresses.iter().any(is_its_module) {
            terminal.warn(format!("nothing here uses {}, so it is not upgraded", spec.name));
        }
    }

    if writes {
        remember_project(store, &settings.cwd, Usage::of(recursive));
        errors.extend(plan.changes.iter().filter_map(|change| apply(services, change).err()));
    }
    for Change { path, details, .. } in plan.changes.iter().filter(|_| check) {
        let error = details.iter().fold(Error::new(format!("{} is out of date", shown(path))), Error::note);
        let flag = [(recursive, " --recursive"), (options.full, " --full")]
            .map(|(is_set, flag)| if is_set { flag } else { "" })
            .concat();
        errors.push(error.help(format!("run `iacup lock{flag}`, and commit the result")));
    }
    let mut gaps = [gaps_of(sources, &inventory, GapsFor::Locking), plan.gaps].concat();
    // Their advice would be to run this command, and the errors name them.
    gaps.retain(|gap| !plan.has_stopped || gap.kind != GapKind::RemoteModule);
    errors.extend(failure_of_gaps(settings, &gaps, options.full).filter(|_| !plan.has_stopped));
    plan.warnings.iter().for_each(|warning| terminal.warn_with_help(warning));
    if !check && inventory.roots.iter().any(|root| has_unmentioned_modules(root, &gaps, &settings.env)) {
        terminal.step("remote modules are not locked; `iacup lock --full` locks them too");
    }
    if plan.changes.is_empty() && errors.is_empty() {
        terminal.step(match inventory.roots.iter().any(|root| root.runs_engine() || !root.tools.is_empty()) {
            _ if !plan.warnings.is_empty() => "nothing to change, but not every module's source is as it was locked",
            _ if !gaps.is_empty() => "nothing to change in what iacup can see, but the locks may be incomplete",
            true => "the locks are up to date",
            false if recursive => "nothing is pinned here or below",
            false => "nothing is pinned here; --recursive looks below too",
        });
    }
    let changes =
        plan.changes.into_iter().map(|change| ChangedFile { file: ReportPath(change.path), details: change.details });
    let warnings = plan.warnings.iter().map(Error::summary).collect();
    Completed {
        report: Report { written: writes, warnings, changes: changes.collect(), is_dry_run: !writes && !check },
        errors,
        gaps,
    }
}

/// Whether it has remote modules that are not locked, and no gap says so.
fn has_unmentioned_modules(root: &Root, gaps: &[Gap], env: &Environment) -> bool {
    let has_calls = || root.required_providers(env).is_ok_and(|required| !required.remote_calls.is_empty());
    !root.has_full_lock
        && (has_calls() || !Kustomization::read(&root.path).bases.is_empty())
        && gaps.iter().all(|gap| gap.kind != GapKind::RemoteModule)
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
