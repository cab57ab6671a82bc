//! `iacup lock`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use iacup_shims::base::{Environment, Error, Files, Result, counted, shown};
use iacup_shims::project::LockKey;
use serde::Serialize;

use super::{Completed, LockOptions, ReportPath, Services, save};
use crate::plan::{
    Change, Gap, GapKind, GapsFor, Git, Inventory, Kustomization, Root, failure_of_gaps, gaps_of,
    plan_locks, team_inventory,
};
use crate::sources::spec_names_module;
use crate::store::{Usage, remember_project};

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

pub fn run(services: &Services, options: &LockOptions) -> Result<Completed<Report>> {
    let _editing = options
        .writes
        .then(|| save::Editing::begin(services))
        .transpose()?;
    save::repeat_if_changed(services, || run_once(services, options))
}

fn run_once(services: &Services, options: &LockOptions) -> Result<Completed<Report>> {
    let Services {
        settings,
        sources,
        store,
        terminal,
        ..
    } = services;
    let (writes, check, recursive) = (options.writes, options.check, options.prune_below.is_some());
    let read = || team_inventory(&Files::on_disk(), settings, recursive, &options.platforms);
    let mut inventory = read();
    inventory
        .roots
        .iter_mut()
        .for_each(|root| root.has_full_lock |= options.full);
    let plan = plan_locks(sources, &inventory, options);
    let mut errors = [inventory.problems(), plan.errors].concat();
    // A mistyped name would otherwise pass for an upgrade with nothing to do.
    for spec in options
        .upgrade
        .iter()
        .flatten()
        .filter(|_| errors.is_empty())
    {
        let is_its_module = |address: &String| {
            spec.module()
                .is_some_and(|spec| spec_names_module(spec, address))
        };
        if !plan.names.iter().any(|name| spec.names(name))
            && !plan.module_addresses.iter().any(is_its_module)
        {
            terminal.warn(format!(
                "nothing here uses {}, so it is not upgraded",
                spec.name
            ));
        }
    }

    if writes {
        remember_project(store, &settings.cwd, Usage::of(recursive));
        // A folder that cannot be written does not keep the others from being locked.
        let edits = Vec::from_iter(plan.changes.iter().map(|change| change.edit.clone()));
        let staged = save::stage(&edits)
            .into_iter()
            .filter_map(|staged| staged.map_err(|it| errors.push(it)).ok());
        let staged = Vec::from_iter(staged);
        let saved = BTreeSet::from_iter(staged.iter().map(|staged| staged.edit.path.clone()));
        let has_same_pins = || saved.is_empty() || pins_of(&read()) == pins_of(&inventory);
        save::commit(services, staged, || {
            if has_same_pins() {
                Ok(())
            } else {
                Err(save::changed("a pin"))
            }
        })?;
        announce(
            services,
            plan.changes
                .iter()
                .filter(|it| saved.contains(&it.edit.path)),
        );
    }
    for Change { edit, details } in plan.changes.iter().filter(|_| check) {
        let error = details.iter().fold(
            Error::new(format!("{} is out of date", shown(&edit.path))),
            Error::note,
        );
        let flag = [(recursive, " --recursive"), (options.full, " --full")]
            .map(|(is_set, flag)| if is_set { flag } else { "" })
            .concat();
        errors.push(error.help(format!("run `iacup lock{flag}`, and commit the result")));
    }
    let mut gaps = [gaps_of(sources, &inventory, GapsFor::Locking), plan.gaps].concat();
    // Their advice would be to run this command, and the errors name them.
    gaps.retain(|gap| !plan.has_stopped || gap.kind != GapKind::RemoteModule);
    if !plan.has_stopped
        && let Some(error) = failure_of_gaps(&inventory.files, settings, &gaps, options.full)
    {
        errors.push(error);
    }
    plan.warnings
        .iter()
        .for_each(|warning| terminal.warn_with_help(warning));
    if !check
        && inventory
            .roots
            .iter()
            .any(|root| has_unmentioned_modules(root, &gaps, &settings.env))
    {
        terminal.step("remote modules are not locked; `iacup lock --full` locks them too");
    }
    if plan.changes.is_empty() && errors.is_empty() {
        terminal.step(
            match inventory
                .roots
                .iter()
                .any(|root| root.runs_engine() || !root.tools.is_empty())
            {
                _ if !plan.warnings.is_empty() => {
                    "nothing to change, but not every module's source is as it was locked"
                }
                _ if !gaps.is_empty() => {
                    "nothing to change in what iacup can see, but the locks may be incomplete"
                }
                true => "the locks are up to date",
                false if recursive => "nothing is pinned here or below",
                false => "nothing is pinned here; --recursive looks below too",
            },
        );
    }
    let changes = plan.changes.into_iter().map(|change| ChangedFile {
        file: ReportPath(change.edit.path),
        details: change.details,
    });
    let warnings = plan.warnings.iter().map(Error::summary).collect();
    Ok(Completed {
        report: Report {
            written: writes,
            warnings,
            changes: changes.collect(),
            is_dry_run: !writes && !check,
        },
        errors,
        gaps,
    })
}

/// What each root asks `iacup.lock` for.
pub(super) fn pins_of(inventory: &Inventory) -> Vec<(PathBuf, LockKey)> {
    let of_root = |root: &Root| {
        Vec::from_iter(
            root.tool_dependencies()
                .map(|tool| (root.path.clone(), tool.key())),
        )
    };
    inventory.roots.iter().flat_map(of_root).collect()
}

/// Whether it has remote modules that are not locked, and no gap says so.
fn has_unmentioned_modules(root: &Root, gaps: &[Gap], env: &Environment) -> bool {
    let has_calls = || {
        root.required_providers(env)
            .is_ok_and(|required| !required.remote_calls.is_empty())
    };
    !root.has_full_lock
        && (has_calls()
            || !Kustomization::read(&root.files, &root.path)
                .bases
                .is_empty())
        && gaps.iter().all(|gap| gap.kind != GapKind::RemoteModule)
}

/// Says what was saved.
pub(super) fn announce<'a>(
    Services { terminal, .. }: &Services,
    changes: impl IntoIterator<Item = &'a Change>,
) {
    let git = Git::new(&Files::on_disk());
    let mut ignored = Vec::new();
    let mut unreadable_index = None;
    for Change { edit, details } in changes {
        terminal.step(format!("updated {}", shown(&edit.path)));
        details
            .iter()
            .for_each(|detail| terminal.step(format!("  {detail}")));
        match git.is_ignored_here(&edit.path) {
            Ok(true) => ignored.push(shown(&edit.path)),
            Ok(false) => {}
            Err(error) => unreadable_index = Some(error),
        }
    }

    if let Some(error) = unreadable_index {
        terminal.warn_with_help(&error);
    }
    match &ignored[..] {
        [] => {}
        [only] => terminal.warn(format!(
            "Git ignores {only}, so teammates and CI will not get it"
        )),
        [first, others @ ..] => {
            let others = counted(others.len(), "other lock file");
            terminal.warn(format!(
                "Git ignores {first} and {others}, so teammates and CI will not get them"
            ));
        }
    }
}
