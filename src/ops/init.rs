//! `iacup init`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Files, Result};
use iacup_shims::model::{Platform, Request, Tool};
use iacup_shims::project::PROJECT_FILE;
use serde::Serialize;

use super::lists::add_to_list;
use super::{
    BuildEdit, Completed, Drafts, EditedFile, FileLine, LockOptions, ReportPath, Services, lock,
    save,
};
use crate::plan::{
    Adoption, Ask, Gap, GapKind, Goal, LockChanges, NewPin, Preferred, Released, Statement,
    StatementKind, fetch_modules_of, lock_changes, plan_adoption, resolve, team_inventory,
    unlockable_roots,
};
use crate::store::{Usage, ensure_shim, remember_project};
use crate::sys::files::{slashed, with_edits};

pub struct Options<'a> {
    /// From `--platform`.
    pub platforms: Vec<Platform>,
    pub dry_run: bool,
    pub ask: Ask<'a>,
}

#[derive(Serialize)]
pub struct Report {
    pub written: bool,
    pub found: Vec<Found>,
    pub pinned: Vec<Pinned>,
    pub undecided: Vec<Undecided>,
    /// What is added to the lists of these names in `iacup.toml`.
    pub platforms: Vec<String>,
    pub exclude: Vec<String>,
    pub allow_gaps: Vec<String>,
    pub manage: Vec<String>,
    pub files: Vec<EditedFile>,
    warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Found {
    pub name: Tool,
    pub version: String,
    kind: StatementKind,
    #[serde(flatten)]
    pub place: FileLine,
    pub directory: ReportPath,
    /// It names one release, or one minor line of them.
    pub usable: bool,
}

#[derive(Serialize)]
pub struct Pinned {
    pub name: Tool,
    pub request: Request,
    pub file: ReportPath,
}

#[derive(Serialize)]
pub struct Undecided {
    pub name: Tool,
    pub reason: String,
    pub directories: Vec<ReportPath>,
}

pub fn run(services: &Services, options: &Options<'_>) -> Result<Completed<Report>> {
    let editing = (!options.dry_run)
        .then(|| save::Editing::begin(services))
        .transpose()?;
    save::repeat_if_changed(services, || run_once(services, options, editing.as_ref()))
}

fn run_once(
    services: &Services,
    options: &Options<'_>,
    editing: Option<&save::Editing>,
) -> Result<Completed<Report>> {
    let Services {
        settings,
        store,
        terminal,
        ..
    } = services;
    let (mut adoption, mut drafts) = (plan_adoption(settings, options.ask)?, Drafts::default());
    adoption
        .warnings
        .iter()
        .for_each(|warning| terminal.warn_with_help(warning));
    let mut report = describe(&settings.cwd, &adoption, options);
    for NewPin {
        directory,
        tool,
        request,
    } in &adoption.pins
    {
        let draft = drafts.open(&directory.join(PROJECT_FILE), directory)?;
        draft.set_entry("tools", tool, Some(&request.to_string()), BuildEdit::Keep)?;
    }
    write_lists(&mut drafts, &settings.cwd, &report)?;

    let unlockable = find_unlockable(&with_edits(&drafts.edits()?), services)?;
    report.exclude.extend(BTreeSet::from_iter(
        unlockable
            .iter()
            .map(|gap| pattern(&settings.cwd, &gap.directory)),
    ));
    write_lists(&mut drafts, &settings.cwd, &report)?;
    let preferred = std::mem::take(&mut adoption.preferred);
    let files = with_edits(&drafts.edits()?);
    let (plan, mut gaps) = lock_in_full(&files, services, preferred, editing.is_some());
    let allowed = gaps
        .iter()
        .filter(|gap| gap.directory.starts_with(&settings.cwd) && plan.errors.is_empty());
    report
        .allow_gaps
        .extend(allowed.map(|gap| pattern(&settings.cwd, &gap.directory)));
    report.allow_gaps = Vec::from_iter(BTreeSet::from_iter(report.allow_gaps));
    write_lists(&mut drafts, &settings.cwd, &report)?;

    // The pins are right even if the lock fails, and a second run has only the lock left to do.
    let changes = if plan.errors.is_empty() {
        &plan.changes[..]
    } else {
        &[]
    };
    let edits = [
        Vec::from_iter(changes.iter().map(|change| change.edit.clone())),
        drafts.edits()?,
    ]
    .concat();
    report.files = EditedFile::all(&edits, options.dry_run)?;
    if let Some(editing) = editing {
        editing.save(services, &edits, || Ok(()))?;
        remember_project(store, &settings.cwd, Usage::of(true));
        lock::announce(services, changes);
        for tool in BTreeSet::from_iter(
            adoption
                .pins
                .iter()
                .map(|pin| &pin.tool)
                .chain(&adoption.manage),
        ) {
            if let Err(error) = ensure_shim(store, tool) {
                terminal.warn(format!("{tool} has no shim yet: {}", error.message()));
            }
        }
    }
    report.written = editing.is_some() && !report.files.is_empty();
    let left_out = |gap: Gap| {
        let error = Error::new(format!(
            "a root cannot be locked, and is listed in `exclude`: {}",
            gap.error.summary()
        ));
        Gap {
            error: error
                .help("once its code can be read, or its .terraform.lock.hcl is committed, take it off that list"),
            ..gap
        }
    };
    gaps.retain(|gap| {
        gap.kind != GapKind::NoVersion
            || !adoption
                .undecided
                .iter()
                .any(|it| it.directories.contains(&gap.directory))
    });
    gaps.extend(
        adoption
            .undecided
            .iter()
            .flat_map(gaps_of_undecided)
            .chain(unlockable.into_iter().map(left_out))
            .chain(adoption.gaps),
    );
    let mut errors = plan.errors;
    errors.extend((!errors.is_empty()).then(|| {
        Error::new("the repository is not locked yet")
            .help("correct that, or list the folder in `exclude`, and run `iacup init` again")
    }));
    Ok(Completed {
        report,
        errors,
        gaps,
    })
}

/// The roots that cannot be locked, which is known only once their modules are fetched.
fn find_unlockable(files: &Files, services: &Services) -> Result<Vec<Gap>> {
    let mut inventory = team_inventory(files, &services.settings, true, &[]);
    inventory.assume_full_lock();
    let fetched = fetch_modules_of(
        &services.sources,
        &mut inventory,
        &Preferred::default(),
        |_| true,
    );
    // A module that cannot be fetched today is an error of the next step, and no reason to leave a
    // root out.
    if !fetched.errors.is_empty() {
        return Ok(Vec::new());
    }
    unlockable_roots(&services.settings, &inventory)
}

/// What `lock --recursive --full` would do, and its gaps.
fn lock_in_full(
    files: &Files,
    services: &Services,
    preferred: Preferred,
    writes: bool,
) -> (LockChanges, Vec<Gap>) {
    let Services {
        settings, sources, ..
    } = services;
    let options = LockOptions {
        full: true,
        prune_below: Some(settings.cwd.clone()),
        writes,
        preferred,
        ..LockOptions::default()
    };
    let inventory = team_inventory(files, settings, true, &[]);
    let resolution = resolve(sources, inventory, Goal::Lock(&options));
    let mut locks = lock_changes(sources, &resolution, &options, &Released::default());
    locks.errors.splice(..0, resolution.inventory.problems());
    let gaps = lock::gaps_after(services, &resolution.inventory, &locks);
    (locks, gaps)
}

fn gaps_of_undecided(undecided: &super::Undecided) -> impl Iterator<Item = Gap> {
    let super::Undecided {
        tool,
        reason,
        directories,
    } = undecided;
    let error = Error::new(format!("the version of {tool} is not known: {reason}")).help(format!(
        "run `iacup pin {tool}@VERSION` there or above, and then `iacup lock --recursive`"
    ));
    directories
        .iter()
        .map(move |dir| Gap::new(GapKind::NoVersion, dir, error.clone()))
}

/// The pattern for the code in `dir` alone, which leaves the folders below it as they are.
fn pattern(top: &Path, dir: &Path) -> String {
    match folder_pattern(top, dir) {
        own if own == "/" => ".".to_owned(),
        own => format!("{own}/*.tf"),
    }
}

fn folder_pattern(top: &Path, dir: &Path) -> String {
    let name = slashed(dir.strip_prefix(top).unwrap_or(dir));
    let escape = |c: char| {
        "\\*?[]{}"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    format!("/{}", String::from_iter(name.chars().flat_map(escape)))
}

fn write_lists(drafts: &mut Drafts, top: &Path, report: &Report) -> Result<()> {
    let draft = drafts.open(&top.join(PROJECT_FILE), top)?;
    let Report {
        platforms,
        exclude,
        allow_gaps,
        manage,
        ..
    } = report;
    [
        ("manage", manage),
        ("allow_gaps", allow_gaps),
        ("exclude", exclude),
        ("platforms", platforms),
    ]
    .into_iter()
    .try_for_each(|(key, items)| add_to_list(draft, key, items))
}

fn describe(top: &Path, adoption: &Adoption, options: &Options<'_>) -> Report {
    let found = |Statement {
                     tool,
                     text,
                     request,
                     location,
                     kind,
                     scope,
                 }: &Statement| Found {
        name: tool.clone(),
        version: text.clone(),
        kind: *kind,
        place: FileLine::from(location),
        directory: ReportPath(scope.clone()),
        usable: request.is_some(),
    };
    let pinned = |NewPin {
                      directory,
                      tool,
                      request,
                  }: &NewPin| Pinned {
        name: tool.clone(),
        request: request.clone(),
        file: ReportPath(directory.join(PROJECT_FILE)),
    };
    let undecided = |it: &super::Undecided| Undecided {
        name: it.tool.clone(),
        reason: it.reason.clone(),
        directories: it.directories.iter().cloned().map(ReportPath).collect(),
    };
    let platforms = if options.platforms.is_empty() {
        adoption.platforms.clone()
    } else {
        options.platforms.iter().copied().collect()
    };
    let unknown: BTreeSet<&PathBuf> = adoption
        .undecided
        .iter()
        .filter(|it| it.tool.is_engine() || it.tool == Tool::TERRAGRUNT)
        .flat_map(|it| &it.directories)
        .collect();
    Report {
        written: false,
        found: adoption.statements.iter().map(found).collect(),
        pinned: adoption.pins.iter().map(pinned).collect(),
        undecided: adoption.undecided.iter().map(undecided).collect(),
        platforms: platforms.iter().map(Platform::to_string).collect(),
        exclude: adoption
            .exclude
            .iter()
            .map(|dir| folder_pattern(top, dir))
            .collect(),
        allow_gaps: unknown.into_iter().map(|dir| pattern(top, dir)).collect(),
        manage: adoption.manage.iter().map(Tool::to_string).collect(),
        files: Vec::new(),
        warnings: Vec::from_iter(BTreeSet::from_iter(
            adoption.warnings.iter().map(Error::summary),
        )),
    }
}
