//! What `iacup init` writes: the pins that keep every root on its version, and the settings that suit the repository.

mod placement;
mod versions;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Origin, Platform, Request, Tool};
use iacup_shims::project::{ProjectReader, TERRAFORM_LOCK, unmanaged_pin};
use iacup_shims::settings::Settings;
use versions::{Choice, Evidence, Finding, statements_of};

use super::stated::{StatementKind, nearest};
use super::{
    Gap, GapKind, Inventory, Preferred, Root, RootKind, Statement, Statements, UseId, drift,
    team_inventory,
};

/// Code in a folder of one of these names is for others to call, or for tests to read.
const NOT_ROOTS: [&str; 5] = [
    "modules",
    "fixtures",
    "test-fixtures",
    "testdata",
    "test_fixtures",
];

#[derive(Default)]
pub struct Adoption {
    pub statements: Vec<Statement>,
    pub pins: Vec<NewPin>,
    pub undecided: Vec<Undecided>,
    /// Folders to leave out, with all that is below them.
    pub exclude: BTreeSet<PathBuf>,
    pub manage: BTreeSet<Tool>,
    pub platforms: BTreeSet<Platform>,
    /// For floating pins that no lock holds yet, where the repository states the exact version.
    pub preferred: Preferred,
    pub warnings: Vec<Error>,
    pub gaps: Vec<Gap>,
}

pub struct NewPin {
    pub directory: PathBuf,
    pub tool: Tool,
    pub request: Request,
}

/// Directories whose version of a tool is not known, for the same reason.
pub struct Undecided {
    pub tool: Tool,
    pub reason: String,
    pub directories: BTreeSet<PathBuf>,
}

/// Asks the user which version some directories run. `None` leaves them without one.
pub type Ask<'a> = &'a dyn Fn(&Undecided) -> Result<Option<Request>>;

/// For the working directory and all below it.
pub fn plan_adoption(settings: &Settings, ask: Ask<'_>) -> Result<Adoption> {
    let (reader, cwd) = (ProjectReader::new(settings, settings.host), &settings.cwd);
    let inventory = team_inventory(&reader.files, settings, true, &[]);
    let stated = Statements::read(settings, true);
    let mut adoption = Adoption {
        statements: stated.all,
        gaps: stated.gaps,
        ..Default::default()
    };
    adoption
        .statements
        .retain(|it| it.scope.starts_with(cwd) || cwd.starts_with(&it.scope));
    // What a user has taken out of iacup.toml since the first run is not proposed again.
    if reader.lock(cwd)?.is_none_or(|lock| lock.full.is_none()) {
        propose(&reader, &inventory, &mut adoption)?;
        let is_stated = reader.platforms(cwd)?.is_some()
            || reader
                .lock(cwd)?
                .is_some_and(|lock| lock.platforms.is_some());
        adoption.platforms.extend(
            stated
                .platforms
                .into_iter()
                .chain([settings.host])
                .filter(|_| !is_stated),
        );
    }
    let is_kept = |root: &&Root| {
        !adoption
            .exclude
            .iter()
            .any(|dir| root.path.starts_with(dir))
    };
    let roots = Vec::from_iter(inventory.roots.iter().map(AsRef::as_ref).filter(is_kept));
    adoption.warnings = drift(&adoption.statements, &inventory);
    for root in &roots {
        hold_floating_pins(root, &adoption.statements, &mut adoption.preferred);
        for statement in statements_of(&reader, root, &mut adoption.gaps) {
            let is_new = adoption
                .statements
                .iter()
                .all(|it| (&it.location, &it.tool) != (&statement.location, &statement.tool));
            adoption.statements.extend(is_new.then_some(statement));
        }
    }
    adoption
        .statements
        .sort_by(|left, right| (&left.tool, &left.location).cmp(&(&right.tool, &right.location)));

    let mut evidence = Evidence {
        reader: &reader,
        statements: &adoption.statements,
        warnings: Vec::new(),
    };
    for mut findings in evidence.findings(&roots) {
        let mut unknown: BTreeMap<(Tool, String), BTreeSet<PathBuf>> = BTreeMap::new();
        for (dir, (tool, finding)) in &findings {
            if let Finding::Unknown(reason) = finding {
                unknown
                    .entry((tool.clone(), reason.clone()))
                    .or_default()
                    .insert(dir.clone());
            }
        }
        for undecided in unknown
            .into_iter()
            .map(|((tool, reason), directories)| Undecided {
                tool,
                reason,
                directories,
            })
        {
            let Some(request) = ask(&undecided)? else {
                adoption.undecided.push(undecided);
                continue;
            };
            let answer = (
                undecided.tool.clone(),
                Finding::Stated(Choice {
                    tool: undecided.tool,
                    request,
                }),
            );
            findings.extend(
                undecided
                    .directories
                    .into_iter()
                    .map(|dir| (dir, answer.clone())),
            );
        }
        let pins = placement::fewest_pins(cwd, &findings).into_iter();
        adoption
            .pins
            .extend(pins.map(|(directory, Choice { tool, request })| NewPin {
                directory,
                tool,
                request,
            }));
    }
    adoption.warnings.extend(evidence.warnings);
    Ok(adoption)
}

fn propose(
    reader: &ProjectReader<'_>,
    inventory: &Inventory,
    adoption: &mut Adoption,
) -> Result<()> {
    let (settings, cwd) = (reader.settings, &reader.settings.cwd);
    let is_library = |dir: &&Path| {
        dir.starts_with(cwd) && dir != cwd && NOT_ROOTS.iter().any(|name| dir.ends_with(name))
    };
    let roots = || inventory.roots.iter().filter(|root| root.runs_engine());
    let mut folders = BTreeSet::from_iter(
        roots().filter_map(|root| root.path.ancestors().filter(is_library).last()),
    );
    for root in roots() {
        let holds_root = |dir: &&Path| dir.ends_with("modules") && root.path.starts_with(dir);
        if folders.iter().any(holds_root) && is_set_up_to_run(settings, root, &adoption.statements)?
        {
            folders.retain(|dir| !holds_root(dir));
        }
    }
    // A repository of nothing but modules runs them, if only to validate them.
    let leaves_a_root = roots().any(|root| !folders.iter().any(|dir| root.path.starts_with(dir)));
    if leaves_a_root
        && reader
            .project_file_in(cwd)?
            .is_none_or(|file| file.exclude.is_empty())
    {
        adoption
            .exclude
            .extend(folders.into_iter().map(Path::to_owned));
    }
    let is_pinned = |tool: &Tool, root: &Root| {
        unmanaged_pin(reader, &root.path, tool).is_some()
            && matches!(reader.nearest_pin(&root.path, tool), Ok(Some(_)))
    };
    let companions = settings.config.companions().into_iter();
    adoption
        .manage
        .extend(companions.filter(|tool| inventory.roots.iter().any(|root| is_pinned(tool, root))));
    Ok(())
}

/// Whether `root` shows a sign of being run by itself, and not only called.
fn is_set_up_to_run(settings: &Settings, root: &Root, statements: &[Statement]) -> Result<bool> {
    if root.kind == RootKind::Unit || root.commits_terraform_lock()? {
        return Ok(true);
    }
    let has_backend = root
        .providers_in_fetched_code(&settings.env)
        .is_ok_and(|required| required.has_backend);
    let is_about_root = |statement: &Statement| {
        statement.scope == root.path && statement.kind != StatementKind::Image
    };
    Ok(has_backend || statements.iter().any(is_about_root))
}

fn hold_floating_pins(root: &Root, statements: &[Statement], preferred: &mut Preferred) {
    let floating = root
        .tool_dependencies()
        .filter(|it| it.pin.request.is_floating() && it.locked().is_none());
    for dependency in floating.filter(|it| matches!(it.pin.origin, Origin::File(_))) {
        let of_tool = statements.iter().filter(|it| {
            Some(&it.tool) == dependency.name.as_tool() && it.kind != StatementKind::Pin
        });
        let stated = nearest(of_tool, &root.path)
            .into_iter()
            .filter_map(|it| it.request.as_ref()?.exact());
        let oldest = stated
            .filter(|it| dependency.pin.request.admits(it) && dependency.requirements.admits(it))
            .min();
        if let Some(version) = oldest {
            let id = UseId::of_package(root, &dependency.name);
            preferred.packages.insert(id, version.clone());
        }
    }
}

/// The roots that `lock` would refuse whatever `allow_gaps` says, each with the reason. Their modules must have been followed.
pub fn unlockable_roots(settings: &Settings, inventory: &Inventory) -> Result<Vec<Gap>> {
    let mut reasons = Vec::new();
    for root in &inventory.roots {
        if root.path != settings.cwd
            && let Some(reason) = why_unlockable(settings, root)?
        {
            reasons.push(reason);
        }
    }
    Ok(reasons)
}

fn why_unlockable(settings: &Settings, root: &Root) -> Result<Option<Gap>> {
    let required = match root.required_providers(&settings.env) {
        Ok(required) => required,
        Err(error) => return Ok(Some(Gap::new(GapKind::UnreadableModule, &root.path, error))),
    };
    let Some(gap) = required.gaps.first() else {
        return Ok(None);
    };
    // A lock file that cannot be read is an error of `lock`, and no reason to leave a root out.
    let Ok(lock) = root.terraform_lock() else {
        return Ok(None);
    };

    let lacks_entry = required
        .providers
        .keys()
        .any(|address| lock.is_none_or(|lock| !lock.entries.contains_key(address)));
    if !lacks_entry
        || !root.engine_offline(settings).has_lock_file()
        || root.git.is_ignored(&root.path.join(TERRAFORM_LOCK))?
    {
        return Ok(None);
    }
    Ok(Some(Gap::of_module(root, gap)))
}
