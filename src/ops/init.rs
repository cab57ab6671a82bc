//! `iacup init`: writes the pins and the lists that `plan/adoption` gives, and then a full lock.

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
    Adoption, Ask, Change, Gap, GapKind, Goal, NewPin, Preferred, Released, Statement,
    StatementKind, Undecided, fetch_modules_of, lock_changes, plan_adoption, resolve,
    team_inventory, unlockable_roots,
};
use crate::store::{Usage, ensure_shim, remember_project};
use crate::sys::files::{slashed, with_edits};

pub struct Options<'a> {
    /// The platforms from `--platform`, which replace those that `init` would propose.
    pub platforms: Vec<Platform>,
    pub dry_run: bool,
    pub ask: Ask<'a>,
}

#[derive(Serialize)]
pub struct Report {
    pub written: bool,
    pub found: Vec<Found>,
    pub pinned: Vec<Pinned>,
    pub undecided: Vec<UnknownVersion>,
    // These four are what is added to the lists of the same names in `iacup.toml`.
    pub platforms: Vec<String>,
    pub exclude: Vec<String>,
    pub allow_gaps: Vec<String>,
    pub manage: Vec<String>,
    pub files: Vec<EditedFile>,
    warnings: Vec<String>,
}

/// A version that the repository states.
#[derive(Serialize)]
pub struct Found {
    pub name: Tool,
    pub version: String,
    kind: StatementKind,
    #[serde(flatten)]
    pub place: FileLine,
    pub directory: ReportPath,
    /// Whether the version names one release, or one minor line of them.
    pub usable: bool,
}

/// A pin that `init` adds.
#[derive(Serialize)]
pub struct Pinned {
    pub name: Tool,
    pub request: Request,
    pub file: ReportPath,
}

/// Directories that get no pin of a tool, since their version is not known.
#[derive(Serialize)]
pub struct UnknownVersion {
    pub name: Tool,
    pub reason: String,
    pub directories: Vec<ReportPath>,
}

/// What `lock --recursive --full` would do.
struct FullLock {
    /// The changes to the lock files. There are none if there are errors.
    changes: Vec<Change>,
    errors: Vec<Error>,
    gaps: Vec<Gap>,
}

pub fn run(services: &Services, options: &Options<'_>) -> Result<Completed<Report>> {
    let editing = if options.dry_run {
        None
    } else {
        Some(save::Editing::begin(services)?)
    };
    save::repeat_if_changed(services, || run_once(services, options, editing.as_ref()))
}

/// Each step reads the repository as if the drafts so far were saved, and may add to their lists.
fn run_once(
    services: &Services,
    options: &Options<'_>,
    editing: Option<&save::Editing>,
) -> Result<Completed<Report>> {
    let top = &services.settings.cwd;
    let mut adoption = plan_adoption(&services.sources, options.ask)?;
    for warning in &adoption.warnings {
        services.terminal.warn_with_help(warning);
    }
    let mut report = describe(top, &adoption, options);
    let mut drafts = draft_pins(&adoption.pins)?;
    draft_lists(&mut drafts, top, &report)?;

    let unlockable = find_unlockable(services, &with_edits(&drafts.edits()?))?;
    report.exclude.extend(patterns_of_gaps(top, &unlockable));
    draft_lists(&mut drafts, top, &report)?;

    let preferred = std::mem::take(&mut adoption.preferred);
    let files = with_edits(&drafts.edits()?);
    let lock = lock_in_full(services, &files, preferred, options);
    allow_gaps(&mut report, top, &lock);
    draft_lists(&mut drafts, top, &report)?;

    // The pins are right even if the lock fails, and a second run has only the lock left to do.
    let lock_edits = lock.changes.iter().map(|change| change.edit.clone());
    let edits: Vec<_> = lock_edits.chain(drafts.edits()?).collect();
    report.files = EditedFile::all(&edits, options.dry_run)?;
    if let Some(editing) = editing {
        editing.save(services, &edits, || Ok(()))?;
        remember_project(&services.store, top, Usage::of(true));
        lock::announce(services, &lock.changes);
        add_shims(services, &adoption);
        report.written = !report.files.is_empty();
    }

    let mut errors = lock.errors;
    if !errors.is_empty() {
        let help = "correct that, or list the folder in `exclude`, and run `iacup init` again";
        errors.push(Error::new("the repository is not locked yet").help(help));
    }
    Ok(Completed {
        report,
        errors,
        gaps: all_gaps(lock.gaps, unlockable, adoption),
    })
}

fn draft_pins(pins: &[NewPin]) -> Result<Drafts> {
    let mut drafts = Drafts::default();
    for pin in pins {
        let draft = drafts.open(&pin.directory.join(PROJECT_FILE), &pin.directory)?;
        let request = pin.request.to_string();
        draft.set_entry("tools", &pin.tool, Some(&request), BuildEdit::Keep)?;
    }
    Ok(drafts)
}

/// Adds what the report's lists hold to those of the `iacup.toml` in `top`.
fn draft_lists(drafts: &mut Drafts, top: &Path, report: &Report) -> Result<()> {
    let draft = drafts.open(&top.join(PROJECT_FILE), top)?;
    // A new list goes above the others, so these end up in the opposite order.
    add_to_list(draft, "manage", &report.manage)?;
    add_to_list(draft, "allow_gaps", &report.allow_gaps)?;
    add_to_list(draft, "exclude", &report.exclude)?;
    add_to_list(draft, "platforms", &report.platforms)
}

/// The roots that cannot be locked, which is known only once their modules are fetched.
fn find_unlockable(services: &Services, files: &Files) -> Result<Vec<Gap>> {
    let mut inventory = team_inventory(files, &services.settings, true, &[]);
    inventory.assume_full_lock();
    let preferred = Preferred::default();
    let fetched = fetch_modules_of(&services.sources, &mut inventory, &preferred, |_| true);
    // A module that cannot be fetched today is an error of the next step, and no reason to leave a
    // root out.
    if !fetched.errors.is_empty() {
        return Ok(Vec::new());
    }
    unlockable_roots(&services.settings, &inventory)
}

fn lock_in_full(
    services: &Services,
    files: &Files,
    preferred: Preferred,
    options: &Options<'_>,
) -> FullLock {
    let sources = &services.sources;
    let lock_options = LockOptions {
        full: true,
        prune_below: Some(services.settings.cwd.clone()),
        writes: !options.dry_run,
        preferred,
        ..LockOptions::default()
    };
    let inventory = team_inventory(files, &services.settings, true, &[]);
    let resolution = resolve(sources, inventory, Goal::Lock(&lock_options));
    let mut locks = lock_changes(sources, &resolution, &lock_options, &Released::default());
    locks.errors.splice(..0, resolution.inventory.problems());
    let gaps = lock::gaps_after(services, &resolution.inventory, &locks);

    if !locks.errors.is_empty() {
        locks.changes.clear();
    }
    FullLock {
        changes: locks.changes,
        errors: locks.errors,
        gaps,
    }
}

/// Adds the roots with a gap to the report's `allow_gaps`, unless the lock failed, and sorts it.
fn allow_gaps(report: &mut Report, top: &Path, lock: &FullLock) {
    if lock.errors.is_empty() {
        for gap in &lock.gaps {
            if gap.directory.starts_with(top) {
                report.allow_gaps.push(root_pattern(top, &gap.directory));
            }
        }
    }
    report.allow_gaps.sort();
    report.allow_gaps.dedup();
}

/// Makes sure that each tool that `init` has pinned, or has put under `manage`, has a shim.
fn add_shims(services: &Services, adoption: &Adoption) {
    let pinned = adoption.pins.iter().map(|pin| &pin.tool);
    let tools: BTreeSet<&Tool> = pinned.chain(&adoption.manage).collect();
    for tool in tools {
        if let Err(error) = ensure_shim(&services.store, tool) {
            let warning = format!("{tool} has no shim yet: {}", error.message());
            services.terminal.warn(warning);
        }
    }
}

fn all_gaps(of_lock: Vec<Gap>, unlockable: Vec<Gap>, adoption: Adoption) -> Vec<Gap> {
    let mut gaps = of_lock;
    // The lock says only that a root has no version. The adoption also knows why.
    for undecided in &adoption.undecided {
        let directories = &undecided.directories;
        gaps.retain(|gap| gap.kind != GapKind::NoVersion || !directories.contains(&gap.directory));
    }

    gaps.extend(adoption.undecided.iter().flat_map(gaps_of_undecided));
    gaps.extend(unlockable.into_iter().map(gap_of_excluded_root));
    gaps.extend(adoption.gaps);
    gaps
}

fn gaps_of_undecided(undecided: &Undecided) -> Vec<Gap> {
    let Undecided { tool, reason, .. } = undecided;
    let message = format!("the version of {tool} is not known: {reason}");
    let help =
        format!("run `iacup pin {tool}@VERSION` there or above, and then `iacup lock --recursive`");
    let error = Error::new(message).help(help);

    let directories = undecided.directories.iter();
    directories
        .map(|dir| Gap::new(GapKind::NoVersion, dir, error.clone()))
        .collect()
}

/// Rewords the reason why a root cannot be locked, to say what `init` has done about it.
fn gap_of_excluded_root(reason: Gap) -> Gap {
    let cause = reason.error.summary();
    let message = format!("a root cannot be locked, and is listed in `exclude`: {cause}");
    let help = "once its code can be read, or its .terraform.lock.hcl is committed, \
                take it off that list";
    Gap {
        error: Error::new(message).help(help),
        ..reason
    }
}

fn patterns_of_gaps(top: &Path, gaps: &[Gap]) -> BTreeSet<String> {
    gaps.iter()
        .map(|gap| root_pattern(top, &gap.directory))
        .collect()
}

/// The pattern for the code in `dir` alone, which leaves the folders below it as they are.
fn root_pattern(top: &Path, dir: &Path) -> String {
    let folder = folder_pattern(top, dir);
    if folder == "/" {
        return ".".to_owned();
    }
    format!("{folder}/*.tf")
}

/// The pattern for `dir` and all below it, with any wildcard in its name escaped.
fn folder_pattern(top: &Path, dir: &Path) -> String {
    let name = slashed(dir.strip_prefix(top).unwrap_or(dir));
    let mut pattern = String::from("/");
    for character in name.chars() {
        if "\\*?[]{}".contains(character) {
            pattern.push('\\');
        }
        pattern.push(character);
    }
    pattern
}

/// The report as far as the adoption gives it. Locking adds to `exclude` and `allow_gaps`.
fn describe(top: &Path, adoption: &Adoption, options: &Options<'_>) -> Report {
    let platforms = if options.platforms.is_empty() {
        adoption.platforms.clone()
    } else {
        options.platforms.iter().copied().collect()
    };
    let without_version: BTreeSet<&PathBuf> = adoption
        .undecided
        .iter()
        .filter(|undecided| undecided.tool.is_engine() || undecided.tool == Tool::TERRAGRUNT)
        .flat_map(|undecided| &undecided.directories)
        .collect();
    let allow_gaps = without_version.iter().map(|dir| root_pattern(top, dir));
    let exclude = adoption.exclude.iter().map(|dir| folder_pattern(top, dir));
    let warnings: BTreeSet<String> = adoption.warnings.iter().map(Error::summary).collect();

    Report {
        written: false,
        found: adoption.statements.iter().map(describe_statement).collect(),
        pinned: adoption.pins.iter().map(describe_pin).collect(),
        undecided: adoption.undecided.iter().map(describe_undecided).collect(),
        platforms: platforms.iter().map(Platform::to_string).collect(),
        exclude: exclude.collect(),
        allow_gaps: allow_gaps.collect(),
        manage: adoption.manage.iter().map(Tool::to_string).collect(),
        files: Vec::new(),
        warnings: warnings.into_iter().collect(),
    }
}

fn describe_statement(statement: &Statement) -> Found {
    Found {
        name: statement.tool.clone(),
        version: statement.text.clone(),
        kind: statement.kind,
        place: FileLine::from(&statement.location),
        directory: ReportPath(statement.scope.clone()),
        usable: statement.request.is_some(),
    }
}

fn describe_pin(pin: &NewPin) -> Pinned {
    Pinned {
        name: pin.tool.clone(),
        request: pin.request.clone(),
        file: ReportPath(pin.directory.join(PROJECT_FILE)),
    }
}

fn describe_undecided(undecided: &Undecided) -> UnknownVersion {
    let directories = undecided.directories.iter().cloned();
    UnknownVersion {
        name: undecided.tool.clone(),
        reason: undecided.reason.clone(),
        directories: directories.map(ReportPath).collect(),
    }
}
