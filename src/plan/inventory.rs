//! What a repository needs: its roots, their tools, and what could not be read. Every command starts from this.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use iacup_shims::base::{Environment, Error, ErrorKind, Files, Result};
use iacup_shims::model::{Origin, Platform, Request, Tool};
use iacup_shims::project::{
    ModuleFiles, ProjectReader, Requirements, UNIT_FILES, Unit, is_unit, stack_modules,
    unit_hash_in, units_below,
};
use iacup_shims::resolve::{
    Dependency, Query, Scope, choose_engine, possible_units, tool_dependency, unit_dependency,
};
use iacup_shims::settings::Settings;

use super::{
    Gap, GapKind, Git, Kustomization, Root, RootKind, RootTool, Rulesets, companions, discover,
};
use crate::sys::concurrent;

#[derive(Clone)]
pub struct Inventory {
    /// The files that the roots were read from.
    pub files: Files,
    pub roots: Vec<Arc<Root>>,
    /// The folder below which `roots` has every root, if there is one.
    pub searched_from: Option<PathBuf>,
    /// Those that belong to no one root. They fail every command; `gaps_of` gives the others.
    pub gaps: Vec<Gap>,
    /// The directories that may have one, roots or not.
    pub kustomizations: BTreeSet<PathBuf>,
    /// The linked worktrees and nested clones below its top. Their roots are not among `roots`.
    pub other_checkouts: Vec<PathBuf>,
}

impl Inventory {
    /// Keeps only the roots for which `keep` holds.
    pub fn retain(&mut self, keep: impl Fn(&Root) -> bool) {
        let count = self.roots.len();
        self.roots.retain(|root| keep(root));
        if self.roots.len() < count {
            self.searched_from = None;
        }
    }

    /// Treats every root as it will be once its lock is a full one.
    pub fn assume_full_lock(&mut self) {
        for root in &mut self.roots {
            Arc::make_mut(root).has_full_lock = true;
        }
    }

    pub fn tools(&self) -> impl Iterator<Item = &RootTool> {
        self.roots.iter().flat_map(|root| &root.tools)
    }

    /// The engine to name in advice about the whole of it.
    pub fn engine(&self) -> &Tool {
        self.roots
            .first()
            .map_or(&Tool::TERRAFORM, |top| &top.engine)
    }

    /// The gaps, the pins that cannot be read, and those that conflict with a module; each once.
    pub fn problems(&self) -> Vec<Error> {
        let of_tools = self.tools().flat_map(|used| {
            used.dependency
                .as_ref()
                .err()
                .into_iter()
                .chain(&used.conflicts)
        });
        let mut seen = BTreeSet::new();
        self.gaps
            .iter()
            .map(|gap| &gap.error)
            .chain(of_tools)
            .filter(|error| seen.insert(error.summary()))
            .cloned()
            .collect()
    }
}

/// Reads `top`, and if `recursive`, every root module, terragrunt unit and pin below it. It uses no network.
pub fn inventory(
    reader: &ProjectReader<'_>,
    top: &Path,
    recursive: bool,
    scope: Scope,
) -> Inventory {
    let git = Arc::new(Git::new(&reader.files));
    read_inventory(reader, &git, top, recursive, scope)
}

fn read_inventory(
    reader: &ProjectReader<'_>,
    git: &Arc<Git>,
    top: &Path,
    recursive: bool,
    scope: Scope,
) -> Inventory {
    let only_top = || discover::Found {
        paths: vec![top.to_owned()],
        kustomizations: [top.to_owned()].into(),
        ..Default::default()
    };
    let discover::Found {
        paths,
        mut kustomizations,
        linted,
        other_checkouts,
        mut gaps,
    } = if recursive {
        discover::directories(&reader.files, git, &reader.settings.env, top)
    } else {
        only_top()
    };
    let mut roots = read_roots(reader, git, &paths, top, scope);
    if recursive {
        roots = without_parts_of_others(reader, roots, top, scope, &mut gaps);
        let known = BTreeSet::from_iter(roots.iter().map(|root| root.path.clone()));
        for dir in kustomizations
            .union(&linted)
            .filter(|dir| !known.contains(*dir))
        {
            let reasons = [
                (kustomizations.contains(dir)
                    && !Kustomization::read(&reader.files, dir).is_local())
                .then_some(Tool::KUSTOMIZE),
                (linted.contains(dir) && !Rulesets::read(reader, dir).is_empty())
                    .then_some(Tool::TFLINT),
            ];
            let tools = Vec::from_iter(reasons.into_iter().flatten());
            if !tools.is_empty() {
                let mut root = read_root(reader, git, dir, RootKind::Other, false, scope);
                root.keep_only(&tools);
                roots.push(root);
            }
        }
        roots.sort_by(|left, right| left.path.cmp(&right.path));
        let (mut excludes, mut invalid) = (discover::FolderPatterns::of_exclude(), Vec::new());
        let mut is_kept = |dir: &Path| {
            dir == top
                || !excludes.covers(reader, dir).unwrap_or_else(|error| {
                    invalid.push(Gap::new(GapKind::UnreadableFolder, dir, error));
                    false
                })
        };
        gaps.retain(|gap| is_kept(&gap.directory));
        roots.retain(|root| is_kept(&root.path));
        kustomizations.retain(|dir| is_kept(dir));
        gaps.extend(invalid.into_iter().take(1));
    }

    let (mut seen, mut allowed) = (BTreeSet::new(), discover::FolderPatterns::of_allow_gaps());
    for root in &mut roots {
        // A pattern that cannot be read is reported with the gaps.
        root.allows_gaps = allowed.covers(reader, &root.path).unwrap_or(false);
        let undefined = reader
            .project_files(&root.path)
            .unwrap_or_default()
            .into_iter()
            .flat_map(|file| file.undefined.clone());
        for error in undefined.filter(|error| seen.insert(error.summary())) {
            gaps.push(Gap::new(GapKind::UndefinedTool, &root.path, error));
        }
    }
    Inventory {
        files: reader.files.clone(),
        roots: roots.into_iter().map(Arc::new).collect(),
        searched_from: if recursive {
            Some(top.to_owned())
        } else {
            None
        },
        gaps,
        kustomizations,
        other_checkouts,
    }
}

/// A reader belongs to one thread and reads the shared files once, so each thread takes one long run of directories.
fn read_roots(
    reader: &ProjectReader<'_>,
    git: &Arc<Git>,
    paths: &[PathBuf],
    top: &Path,
    scope: Scope,
) -> Vec<Root> {
    const FEWEST_PER_THREAD: usize = 32;
    let read = |reader: &ProjectReader<'_>, paths: &[PathBuf]| {
        let mut roots = Vec::new();
        for path in paths {
            let kind = kind_of(reader, path);
            roots.push(read_root(reader, git, path, kind, path == top, scope));
        }
        roots
    };
    if paths.len() <= FEWEST_PER_THREAD {
        return read(reader, paths);
    }
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(4);
    let files = &reader.files;
    let settings = reader.settings;
    let target = reader.target;
    let runs = Vec::from_iter(paths.chunks(paths.len().div_ceil(threads).max(FEWEST_PER_THREAD)));
    let outcomes = concurrent::map(&runs, |paths| {
        let own = ProjectReader::over(files, settings, target);
        (read(&own, paths), own.depends_on_target())
    });
    if outcomes
        .iter()
        .any(|(_, depends_on_target)| *depends_on_target)
    {
        reader.note_os_condition();
    }
    outcomes.into_iter().flat_map(|(roots, _)| roots).collect()
}

/// The repository as every machine of the team reads it. Where a pin differs by system, as mise's `os` lets it, each
/// root is there once for each machine, so that the result does not depend on who asks.
pub fn team_inventory(
    files: &Files,
    settings: &Settings,
    recursive: bool,
    given: &[Platform],
) -> Inventory {
    let git = Arc::new(Git::new(files));
    team_inventory_of(files, &git, settings, &settings.cwd, recursive, given)
}

pub(super) fn team_inventory_of(
    files: &Files,
    git: &Arc<Git>,
    settings: &Settings,
    top: &Path,
    recursive: bool,
    given: &[Platform],
) -> Inventory {
    let reader = ProjectReader::over(files, settings, settings.host);
    let mut team = read_inventory(&reader, git, top, recursive, Scope::Repository);
    if reader.depends_on_target() {
        team.roots.clear();
        for machine in Platform::ALL {
            let roots = read_inventory(
                &ProjectReader::over(files, settings, machine),
                git,
                top,
                recursive,
                Scope::Repository,
            )
            .roots;
            let is_used = |root: &Arc<Root>| {
                root.team_platforms(given)
                    .ok()
                    .flatten()
                    .is_none_or(|team| team.contains(&machine))
            };
            for mut root in roots.into_iter().filter(is_used) {
                Arc::make_mut(&mut root).only_for = Some(machine);
                team.roots.push(root);
            }
        }
    }
    team
}

/// The working directory alone.
pub fn working_root(reader: &ProjectReader<'_>, scope: Scope) -> Root {
    let dir = &reader.settings.cwd;
    let git = Arc::new(Git::new(&reader.files));
    read_root(reader, &git, dir, kind_of(reader, dir), true, scope)
}

fn kind_of(reader: &ProjectReader<'_>, dir: &Path) -> RootKind {
    let files = &reader.files;
    let has_files =
        ModuleFiles::in_dir(files, dir, &Tool::TOFU).is_ok_and(|module| !module.files.is_empty());
    match Unit::read(files, dir, &Tool::TERRAFORM, &reader.settings.env) {
        Ok(Some(unit))
            if !has_files
                && unit.may_be_shared_configuration()
                && units_below(files, dir).len() > 1 =>
        {
            RootKind::Other
        }
        Ok(Some(_)) | Err(_) => RootKind::Unit,
        Ok(None) if has_files => RootKind::Module,
        Ok(None) if stack_modules(files, dir).is_some() => RootKind::Stack,
        Ok(None) => RootKind::Other,
    }
}

/// The folders and files that `root` is made from.
fn parts_of(root: &Root, env: &Environment) -> BTreeSet<PathBuf> {
    let mut parts = BTreeSet::from_iter(
        match root.tools.iter().find(|used| used.tool == root.engine) {
            Some(used) => used.requirements.called.clone(),
            None => {
                Requirements::read(&root.files, &root.path, &root.engine, env)
                    .unwrap_or_default()
                    .called
            }
        },
    );
    match root.kind {
        RootKind::Unit => parts.extend(
            Unit::read(&root.files, &root.path, &root.engine, env)
                .ok()
                .flatten()
                .iter()
                .flat_map(Unit::used_paths),
        ),
        RootKind::Stack => parts.extend(stack_modules(&root.files, &root.path).unwrap_or_default()),
        _ => {}
    }
    // An example that a test runs is a root too. A helper module of the tests is not.
    let tests = root.path.join("tests");
    let of_tests = tests
        .is_dir()
        .then(|| root.providers_in_fetched_code(env).ok())
        .flatten()
        .into_iter()
        .flat_map(|found| &found.test_modules);
    parts.extend(
        of_tests
            .filter(|folder| folder.starts_with(&tests))
            .cloned(),
    );
    parts
}

/// Leaves out each module that another root calls, unless it is set up to be run by itself too. A directory whose files
/// are only included or pasted in by terragrunt units keeps its pins, and runs no engine.
fn without_parts_of_others(
    reader: &ProjectReader<'_>,
    roots: Vec<Root>,
    top: &Path,
    scope: Scope,
    gaps: &mut Vec<Gap>,
) -> Vec<Root> {
    let env = &reader.settings.env;
    let parts: BTreeMap<PathBuf, BTreeSet<PathBuf>> =
        concurrent::map(&roots, |root| (root.path.clone(), parts_of(root, env)))
            .into_iter()
            .collect();
    // Modules that call each other in a circle stay, so that the circle is reported.
    let one_way = parts.iter().flat_map(|(user, used)| {
        used.iter()
            .filter(|part| parts.get(*part).is_none_or(|back| !back.contains(user)))
    });
    let used: BTreeSet<&PathBuf> = one_way.collect();

    let mut kept = Vec::new();
    for root in roots {
        let path = &root.path;
        let is_top = path == top;
        if is_only_included(&root, &used) {
            if is_top || has_pin(reader, &root) {
                kept.push(read_root(
                    reader,
                    &root.git,
                    path,
                    RootKind::Other,
                    is_top,
                    scope,
                ));
            }
            continue;
        }
        if is_top || !used.contains(path) {
            kept.push(root);
            continue;
        }
        match stands_alone(reader, &root) {
            Ok(true) => kept.push(root),
            Ok(false) => {}
            Err(error) => {
                gaps.push(Gap::new(GapKind::UnreadableFile, path, error));
                // It may be a root, so what it needs must not be dropped from the locks.
                kept.push(root);
            }
        }
    }
    kept
}

/// Whether all the code of `root` is among the files that terragrunt units include or paste in.
fn is_only_included(root: &Root, used: &BTreeSet<&PathBuf>) -> bool {
    let Root { files, path, .. } = root;
    match root.kind {
        RootKind::Unit | RootKind::Other => UNIT_FILES
            .iter()
            .any(|name| used.contains(&path.join(name))),
        RootKind::Module => {
            let has_used_file = used
                .iter()
                .any(|file| file.parent() == Some(path) && files.is_file(file));
            has_used_file
                && ModuleFiles::in_dir(files, path, &Tool::TOFU)
                    .is_ok_and(|module| module.files.iter().all(|file| used.contains(&file.path)))
        }
        RootKind::Stack => false,
    }
}

fn has_pin(reader: &ProjectReader<'_>, root: &Root) -> bool {
    !reader.files_in(&root.path, &root.engine).is_empty()
}

/// Whether a module that another root calls is set up to be run by itself too.
fn stands_alone(reader: &ProjectReader<'_>, root: &Root) -> Result<bool> {
    if has_pin(reader, root) || root.kind == RootKind::Unit {
        return Ok(true);
    }
    root.commits_terraform_lock()
}

fn read_root(
    reader: &ProjectReader<'_>,
    git: &Arc<Git>,
    dir: &Path,
    kind: RootKind,
    is_top: bool,
    scope: Scope,
) -> Root {
    // In terragrunt's working copy of a unit, that unit decides, as it does for the shim.
    let units = is_top
        .then(|| possible_units(reader, dir, &Tool::TERRAFORM).ok().flatten())
        .flatten();
    let unit = units
        .as_deref()
        .and_then(<[_]>::first)
        .filter(|_| unit_hash_in(dir).is_some());
    let mut root = Root::new(
        reader,
        git,
        dir,
        choose_engine(reader, unit.map_or(dir, PathBuf::as_path)),
        kind,
    );
    let (engine, is_module) = (root.engine.clone(), root.runs_engine());
    for tool in reader
        .settings
        .config
        .tools()
        .into_iter()
        .filter(|tool| companions::counts(reader, dir, tool, scope))
    {
        let runs_here = !tool.is_engine() || tool == engine;
        // Only a pin could make the other engine count, so its view of the module is not worth reading.
        if !is_top && !runs_here && matches!(reader.nearest_pin(dir, &tool), Ok(None)) {
            continue;
        }
        let query = Query {
            scope,
            ..Query::new(&tool, dir)
        };
        let dependency = if is_top {
            unit_dependency(reader, query)
        } else {
            tool_dependency(reader, query)
        };
        let is_used = match dependency.as_ref().map(|dependency| &dependency.pin.origin) {
            Err(_) => match reader.nearest_pin(dir, &tool) {
                // It is meant for the modules below, whose constraints give it a meaning.
                Ok(Some((pin, _))) if pin.request == Request::MinRequired && tool.is_engine() => {
                    is_module && runs_here
                }
                Ok(Some((pin, _)))
                    if pin.request == Request::MinRequired && tool == Tool::TERRAGRUNT =>
                {
                    kind == RootKind::Unit
                }
                pin => runs_here || !matches!(pin, Ok(None)),
            },
            Ok(Origin::File(_)) => true,
            Ok(Origin::Module(_)) => runs_here,
            Ok(Origin::Variable(_)) => is_top || (runs_here && tool.is_engine()),
            Ok(Origin::Default(_)) if scope != Scope::Repository => {
                (is_top && (runs_here || !is_module))
                    || (tool == engine && is_module)
                    || (tool == Tool::TERRAGRUNT && is_unit(&reader.files, dir))
            }
            Ok(_) => false,
        };
        root.tools
            .extend(is_used.then(|| check_pin(reader, dir, tool, dependency, runs_here)));
    }
    root.rulesets = Rulesets::read(reader, dir);
    root
}

/// Compares the pin with the module's constraints, and with the weaker pins beside it.
fn check_pin(
    reader: &ProjectReader<'_>,
    dir: &Path,
    tool: Tool,
    dependency: Result<Dependency>,
    runs_here: bool,
) -> RootTool {
    let (mut requirements, mut conflicts, mut warnings) =
        (Requirements::default(), Vec::new(), Vec::new());
    let Ok(Dependency {
        pin,
        requirements: read,
        ..
    }) = &dependency
    else {
        return RootTool {
            tool,
            dependency,
            requirements,
            conflicts,
            warnings,
        };
    };
    requirements = read.clone();
    if let Some(version) = pin.request.exact().filter(|_| runs_here) {
        match Requirements::read(&reader.files, dir, &tool, &reader.settings.env) {
            Ok(read) => requirements = read,
            // Terragrunt itself can evaluate what iacup cannot.
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                warnings.push(error.message().to_owned())
            }
            Err(error) => conflicts.push(error),
        }
        for requirement in requirements
            .all
            .iter()
            .filter(|requirement| !requirement.admits(version))
        {
            conflicts.push(
                Error::new(format!(
                    "{tool} {version} is {}, but {requirement}",
                    pin.origin
                ))
                .help("change one of them; the pin is what runs, and the tool will refuse"),
            );
        }
    }
    if let (Origin::File(_), Ok(Some((_, pinned_in)))) =
        (&pin.origin, reader.nearest_pin(dir, &tool))
    {
        for other in reader
            .pins_in(pinned_in, &tool)
            .skip(1)
            .flatten()
            .filter(|other| other.request != pin.request)
        {
            warnings.push(format!(
                "{tool} {}, {}, is hidden by a stronger file",
                other.request, other.origin
            ));
        }
    }
    RootTool {
        tool,
        dependency,
        requirements,
        conflicts,
        warnings,
    }
}
