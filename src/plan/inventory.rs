//! What a repository needs: its roots, their tools, and what could not be read. Every command starts from this.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, ErrorKind, Result};
use iacup_shims::model::{Origin, Tool};
use iacup_shims::project::{ProjectReader, Requirements, TERRAFORM_LOCK, is_unit, module_files};
use iacup_shims::resolve::{Dependency, Query, Scope, choose_engine, tool_dependency};

use super::{Root, ToolUse, discover};

pub struct Inventory {
    pub roots: Vec<Root>,
    pub gaps: Vec<Gap>,
}

/// Something that the inventory lacks, and that belongs to no one tool of one root.
#[derive(Debug, Clone, PartialEq)]
pub enum Gap {
    /// A folder that could not be searched for roots.
    UnreadableFolder(Error),
    /// A pin of a tool that this user has not defined.
    UndefinedTool(Error),
}

impl Gap {
    pub fn error(&self) -> &Error {
        let (Self::UnreadableFolder(error) | Self::UndefinedTool(error)) = self;
        error
    }
}

impl Inventory {
    pub fn tools(&self) -> impl Iterator<Item = &ToolUse> {
        self.roots.iter().flat_map(|root| &root.tools)
    }

    /// The gaps, the pins that cannot be read, and those that conflict with a module; each once.
    pub fn problems(&self) -> Vec<Error> {
        let of_tools = self.tools().flat_map(|used| used.dependency.as_ref().err().into_iter().chain(&used.conflicts));
        let mut seen = BTreeSet::new();
        self.gaps.iter().map(Gap::error).chain(of_tools).filter(|error| seen.insert(error.summary())).cloned().collect()
    }
}

/// Reads `top`, and if `recursive`, every root module, terragrunt unit and pin below it. It uses no network.
pub fn inventory(reader: &ProjectReader<'_>, top: &Path, recursive: bool, scope: Scope) -> Inventory {
    let (paths, errors) = if recursive { discover::directories(top) } else { (vec![top.to_owned()], Vec::new()) };
    let mut roots: Vec<Root> = paths.iter().map(|path| read_root(reader, path, path == top, scope)).collect();

    // A module that another calls is covered by its caller, unless it is set up to be run by itself too.
    let called: BTreeSet<PathBuf> = roots.iter().flat_map(called_modules).collect();
    roots.retain(|Root { path, engine, .. }| {
        let stands_alone =
            || !reader.files_in(path, engine).is_empty() || is_unit(path) || path.join(TERRAFORM_LOCK).exists();
        path == top || !called.contains(path) || stands_alone()
    });

    let project_files = roots.iter().flat_map(|root| reader.project_files(&root.path).unwrap_or_default());
    let undefined = project_files.flat_map(|file| file.undefined.clone());
    let undefined = undefined.map(|error| Gap::UndefinedTool(error.help("or define it as [tool.NAME] in config.toml")));
    let mut gaps: Vec<Gap> = errors.into_iter().map(Gap::UnreadableFolder).chain(undefined).collect();
    gaps.dedup();
    Inventory { roots, gaps }
}

/// The working directory alone, as the user would run it.
pub fn working_root(reader: &ProjectReader<'_>) -> Root {
    read_root(reader, &reader.settings.cwd, true, Scope::User)
}

/// The local modules that `root` calls, directly or not.
fn called_modules(root: &Root) -> Vec<PathBuf> {
    match root.tools.iter().find(|used| used.tool == root.engine) {
        Some(used) => used.requirements.called.clone(),
        None => Requirements::read(&root.path, &root.engine).unwrap_or_default().called,
    }
}

fn read_root(reader: &ProjectReader<'_>, dir: &Path, is_top: bool, scope: Scope) -> Root {
    let files = module_files(dir, &Tool::TOFU).unwrap_or_default();
    let is_module = !files.is_empty();
    let engine = choose_engine(reader, dir, files.iter().any(|file| file.is_tofu));
    let mut root = Root::new(reader, dir, engine.clone(), is_module);
    for tool in reader.settings.config.tools() {
        let dependency = tool_dependency(reader, Query { scope, ..Query::new(&tool, dir) });
        let runs_here = !tool.is_engine() || tool == engine;
        let is_used = match dependency.as_ref().map(|dependency| &dependency.pin.origin) {
            Err(_) => runs_here || !matches!(reader.nearest_pin(dir, &tool), Ok(None)),
            Ok(Origin::File(_)) => true,
            Ok(Origin::Module(_)) => runs_here,
            Ok(Origin::Variable(_)) => is_top || (runs_here && tool.is_engine()),
            Ok(Origin::Default(_)) if scope == Scope::User => {
                (is_top && (runs_here || !is_module))
                    || (tool == engine && is_module)
                    || (tool == Tool::TERRAGRUNT && is_unit(dir))
            }
            Ok(_) => false,
        };
        root.tools.extend(is_used.then(|| check_pin(reader, dir, tool, dependency, runs_here)));
    }
    root
}

/// Compares the pin with the module's constraints, and with the weaker pins beside it.
fn check_pin(
    reader: &ProjectReader<'_>,
    dir: &Path,
    tool: Tool,
    dependency: Result<Dependency>,
    runs_here: bool,
) -> ToolUse {
    let (mut requirements, mut conflicts, mut warnings) = (Requirements::default(), Vec::new(), Vec::new());
    let Ok(Dependency { pin, requirements: read, .. }) = &dependency else {
        return ToolUse { tool, dependency, requirements, conflicts, warnings };
    };
    requirements = read.clone();
    if let Some(version) = pin.request.exact().filter(|_| runs_here) {
        match Requirements::read(dir, &tool) {
            Ok(read) => requirements = read,
            // Terragrunt itself can evaluate what iacup cannot.
            Err(error) if error.kind() == ErrorKind::Unsupported => warnings.push(error.message().to_owned()),
            Err(error) => conflicts.push(error),
        }
        for requirement in requirements.all.iter().filter(|requirement| !requirement.admits(version)) {
            conflicts.push(
                Error::new(format!("{tool} {version} is {}, but {requirement}", pin.origin))
                    .help("change one of them; the pin is what runs, and the tool will refuse"),
            );
        }
    }
    for place in &requirements.unfollowed {
        warnings.push(format!("{place}: cannot follow this include, so any constraint in it is not seen"));
    }
    if let (Origin::File(_), Ok(Some((_, pinned_in)))) = (&pin.origin, reader.nearest_pin(dir, &tool)) {
        for other in reader.pins_in(pinned_in, &tool).skip(1).flatten().filter(|other| other.request != pin.request) {
            warnings.push(format!("{tool} {}, {}, is hidden by a stronger file", other.request, other.origin));
        }
    }
    ToolUse { tool, dependency, requirements, conflicts, warnings }
}
