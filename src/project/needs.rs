//! Which tools a directory needs, and what is wrong with how it asks for them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use iacup_shims::context::Context;
use iacup_shims::module::terragrunt::{is_unit, repository_root};
use iacup_shims::module::{Requirements, module_files};
use iacup_shims::pins::{Origin, Search};
use iacup_shims::resolve::{Demand, Purpose, Query};
use iacup_shims::tool::Tool;
use iacup_shims::{Error, Result};

use super::directories;

pub struct Need {
    pub tool: Tool,
    pub demand: Result<Demand>,
    /// The module's constraints, read here even under an exact pin.
    pub requirements: Requirements,
    /// An exact pin that the module's constraints refuse, or constraints that cannot be read.
    pub conflicts: Vec<Error>,
    pub warnings: Vec<String>,
}

pub struct Directory {
    pub path: PathBuf,
    /// Terraform or OpenTofu, whichever runs this directory's module.
    pub engine: Tool,
    pub is_module: bool,
    pub needs: Vec<Need>,
}

impl Directory {
    /// The local modules that it calls, directly or not.
    fn called(&self) -> Vec<PathBuf> {
        match self.needs.iter().find(|need| need.tool == self.engine) {
            Some(need) => need.requirements.called.clone(),
            None => Requirements::read(&self.path, &self.engine).unwrap_or_default().called,
        }
    }

    pub fn engine_demand(&self) -> Option<&Demand> {
        self.needs.iter().find(|need| need.tool == self.engine)?.demand.as_ref().ok()
    }
}

pub struct Survey {
    pub directories: Vec<Directory>,
    /// What went wrong that belongs to no one tool.
    pub errors: Vec<Error>,
}

impl Survey {
    /// Surveys `top`, and if `recursive`, every root module, terragrunt unit and pin below it.
    pub fn of(search: &Search<'_>, top: &Path, recursive: bool, purpose: Purpose) -> Self {
        let (paths, mut errors) = if recursive { directories(top) } else { (vec![top.to_owned()], Vec::new()) };
        let mut directories: Vec<Directory> =
            paths.iter().map(|path| survey(search, path, path == top, purpose)).collect();

        // A module that another calls is covered by its caller, unless it is set up to be run by itself too.
        let called: BTreeSet<PathBuf> = directories.iter().flat_map(Directory::called).collect();
        directories.retain(|Directory { path, engine, .. }| {
            let stands_alone = || {
                !search.files_in(path, engine).is_empty() || is_unit(path) || path.join(".terraform.lock.hcl").exists()
            };
            path == top || !called.contains(path) || stands_alone()
        });

        let manifests = directories.iter().flat_map(|directory| search.manifests(&directory.path).unwrap_or_default());
        for error in manifests.flat_map(|manifest| manifest.undefined.clone()) {
            if !errors.contains(&error) {
                errors.push(error.help("or define it as [tool.NAME] in config.toml"));
            }
        }
        errors.dedup();
        Self { directories, errors }
    }

    /// The working directory alone.
    pub fn here(search: &Search<'_>) -> Directory {
        survey(search, &search.context.cwd, true, Purpose::Run)
    }

    pub fn needs(&self) -> impl Iterator<Item = &Need> {
        self.directories.iter().flat_map(|directory| &directory.needs)
    }

    /// Everything that should fail the command, each once.
    pub fn problems(&self) -> Vec<Error> {
        let of_needs = self.needs().flat_map(|need| need.demand.as_ref().err().into_iter().chain(&need.conflicts));
        let mut seen = BTreeSet::new();
        self.errors.iter().chain(of_needs).filter(|error| seen.insert(error.summary())).cloned().collect()
    }
}

/// The top of the repository that `dir` is in. A home directory under version control is not a project.
pub fn repository_top<'a>(context: &Context, dir: &'a Path) -> Option<&'a Path> {
    repository_root(dir).filter(|top| Some(*top) != context.env.user_folder().as_deref())
}

fn survey(search: &Search<'_>, dir: &Path, is_top: bool, purpose: Purpose) -> Directory {
    let files = module_files(dir, &Tool::TOFU).unwrap_or_default();
    let is_module = !files.is_empty();
    let engine = engine(search, dir, files.iter().any(|file| file.is_tofu));
    let mut needs = Vec::new();
    for tool in search.context.config.tools() {
        let demand = Demand::find(search, Query { purpose, ..Query::new(&tool, dir) });
        let runs_here = !tool.is_engine() || tool == engine;
        let needed = match demand.as_ref().map(|demand| &demand.pin.origin) {
            Err(_) => runs_here || !matches!(search.nearest_pin(dir, &tool), Ok(None)),
            Ok(Origin::File(_)) => true,
            Ok(Origin::Module(_)) => runs_here,
            Ok(Origin::Variable(_)) => is_top || (runs_here && tool.is_engine()),
            Ok(Origin::Default(_)) if purpose != Purpose::Lock => {
                (is_top && (runs_here || !is_module))
                    || (tool == engine && is_module)
                    || (tool == Tool::TERRAGRUNT && is_unit(dir))
            }
            Ok(_) => false,
        };
        if needed {
            needs.push(examine(search, dir, tool, demand, runs_here));
        }
    }
    Directory { path: dir.to_owned(), engine, is_module, needs }
}

/// The nearer pin decides. Without one, the directory's files tell, or the user's variables and defaults.
fn engine(search: &Search<'_>, dir: &Path, has_tofu_files: bool) -> Tool {
    let context = search.context;
    let depth = |tool: &Tool| search.nearest_pin(dir, tool).ok().flatten().map(|(_, dir)| dir.components().count());
    let in_lock = |tool: &Tool| {
        let lock = search.lock(dir).ok().flatten();
        lock.is_some_and(|lock| lock.entries.keys().any(|key| key.product.to_string() == tool.name()))
    };
    let preference = |tool: &Tool| {
        let by_files = *tool == Tool::TOFU && {
            let providers = || std::fs::read_to_string(dir.join(".terraform.lock.hcl")).unwrap_or_default();
            has_tofu_files || providers().contains("\"registry.opentofu.org/")
        };
        (
            by_files,
            in_lock(tool),
            context.env.get(&tool.version_variable()).is_some(),
            context.config.defaults.contains_key(tool),
        )
    };
    let by_pins = depth(&Tool::TOFU).cmp(&depth(&Tool::TERRAFORM));
    if by_pins.then_with(|| preference(&Tool::TOFU).cmp(&preference(&Tool::TERRAFORM))).is_gt() {
        Tool::TOFU
    } else {
        Tool::TERRAFORM
    }
}

fn examine(search: &Search<'_>, dir: &Path, tool: Tool, demand: Result<Demand>, runs_here: bool) -> Need {
    let mut need =
        Need { tool, demand, requirements: Requirements::default(), conflicts: Vec::new(), warnings: Vec::new() };
    let (Ok(demand), tool) = (&need.demand, &need.tool) else { return need };
    need.requirements = demand.requirements.clone();
    if let Some(version) = demand.pin.request.exact().filter(|_| runs_here) {
        match Requirements::read(dir, tool) {
            Ok(requirements) => need.requirements = requirements,
            // Terragrunt itself can evaluate what iacup cannot.
            Err(error) if error.is_unevaluable() => need.warnings.push(error.message().to_owned()),
            Err(error) => need.conflicts.push(error),
        }
        for requirement in need.requirements.all.iter().filter(|requirement| !requirement.admits(version)) {
            need.conflicts.push(
                Error::new(format!("{tool} {version} is {}, but {requirement}", demand.pin.origin))
                    .help("change one of them; the pin is what runs, and the tool will refuse"),
            );
        }
    }
    let unfollowed = need.requirements.unfollowed.iter();
    need.warnings.extend(
        unfollowed.map(|place| format!("{place}: cannot follow this include, so any constraint in it is not seen")),
    );
    if let (Origin::File(_), Ok(Some((_, pinned_in)))) = (&demand.pin.origin, search.nearest_pin(dir, tool)) {
        let weaker =
            search.pins_in(pinned_in, tool).skip(1).flatten().filter(|other| other.request != demand.pin.request);
        need.warnings.extend(
            weaker.map(|other| format!("{tool} {}, {}, is hidden by a stronger file", other.request, other.origin)),
        );
    }
    need
}
