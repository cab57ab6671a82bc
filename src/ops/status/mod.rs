//! `iacup status`.

mod modules;

pub use modules::ModuleRow;

use std::path::PathBuf;

use iacup_shims::base::Error;
use iacup_shims::model::{
    Assurance, Constraint, Installed, Origin, PackageName, Platform, Request, Tool, Version,
};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::{
    Dependency, EngineBasis, Located, Query, Scope, fixed_version, locate, tool_dependency,
};
use iacup_shims::settings::Settings;
use serde::Serialize;

use super::advice::{bypassed_pin, store_is_off};
use super::{Completed, FileLine, ReportPath, Services, describe_assurance};
use crate::plan::{GapsFor, Root, RootTool, find_installed, gaps_of, inventory, unmanaged_pins};
use crate::store::tools_in_use;

#[derive(Serialize)]
pub struct Report {
    platform: Platform,
    home: ReportPath,
    pub directories: Vec<Directory>,
    #[serde(skip)]
    pub recursive: bool,
}

#[derive(Serialize)]
pub struct Directory {
    pub directory: ReportPath,
    pub engine: Tool,
    engine_guessed: bool,
    pub tools: Vec<Row>,
    pub providers: Vec<Row>,
    /// Only under a full lock.
    pub modules: Vec<ModuleRow>,
}

#[derive(Default, Serialize)]
pub struct Row {
    pub name: String,
    request: Option<Request>,
    source: Option<ChosenBy>,
    pub version: Option<Version>,
    platform: Option<Platform>,
    pub state: State,
    path: Option<ReportPath>,
    emulated: bool,
    pub locked: bool,
    verified: Option<Assurance>,
    constraints: Vec<ConstraintAt>,
    pub warnings: Vec<String>,
    pub errors: Vec<String>,
    /// `request` and `source` in words.
    #[serde(skip)]
    pub reason: String,
    #[serde(skip)]
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Installed,
    #[default]
    Missing,
    System,
    Error,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum ChosenBy {
    Variable { variable: String },
    Pin(FileLine),
    Constraint(FileLine),
    Default(FileLine),
    None,
}

#[derive(Serialize)]
struct ConstraintAt {
    constraint: Constraint,
    #[serde(flatten)]
    place: FileLine,
}

pub fn run(
    Services {
        settings,
        sources,
        terminal,
        ..
    }: &Services,
    recursive: bool,
) -> Completed<Report> {
    let reader = ProjectReader::new(settings, settings.host);
    let inventory = inventory(&reader, &settings.cwd, recursive, Scope::User);
    let gaps = gaps_of(sources, &inventory, GapsFor::Using);
    bypassed_pin(settings, &inventory)
        .iter()
        .chain(&store_is_off(&reader, &inventory))
        .chain(&unmanaged_pins(&reader, &inventory))
        .for_each(|warning| terminal.warn_with_help(warning));
    let (mut directories, mut errors) = (Vec::new(), inventory.problems());
    for root in &inventory.roots {
        let mut tools: Vec<Row> = root
            .tools
            .iter()
            .map(|used| tool_row(settings, used, &mut errors))
            .collect();
        tools.extend(unpinned_rows(&reader, root, recursive));
        let rulesets = Vec::from_iter(
            root.rulesets
                .dependencies
                .iter()
                .map(|ruleset| provider_row(settings, ruleset)),
        );
        let engine = root.engine_offline(settings);
        let mut providers = match root.providers(&engine) {
            Ok(providers) => providers
                .iter()
                .map(|provider| provider_row(settings, provider))
                .collect(),
            Err(error) => vec![Row::failed("providers".to_owned(), &error)],
        };
        for problem in providers
            .iter()
            .chain(&rulesets)
            .flat_map(|row| &row.errors)
        {
            errors.push(
                Error::new(problem)
                    .help("correct it, or run `iacup install` there for more detail"),
            );
        }
        tools.extend(rulesets);
        // Modules that cannot be read are a gap.
        let unlocked = root
            .unlocked_providers(&engine, &settings.env)
            .unwrap_or_default();
        providers.extend(
            unlocked
                .iter()
                .map(|provider| unlocked_row(settings, provider)),
        );
        errors.extend(root.module_conflicts(settings));
        let (engine, engine_guessed) = (
            engine.tool,
            root.engine_choice.basis != EngineBasis::Directory,
        );
        directories.push(Directory {
            directory: ReportPath(root.path.clone()),
            engine,
            engine_guessed,
            tools,
            providers,
            modules: modules::rows(settings, root),
        });
    }
    let home = ReportPath(settings.home.root().into());
    Completed {
        report: Report {
            platform: settings.host,
            home,
            directories,
            recursive,
        },
        errors,
        gaps,
    }
}

/// The tools that nothing pins: the root's engine, and in a report on one directory, any other that is on PATH.
fn unpinned_rows(reader: &ProjectReader<'_>, root: &Root, recursive: bool) -> Vec<Row> {
    let mut rows = Vec::new();
    let tools = if recursive {
        vec![root.engine.clone()]
    } else {
        tools_in_use(reader.settings)
    };
    for tool in tools
        .iter()
        .filter(|tool| root.tools.iter().all(|used| used.tool != **tool))
    {
        let is_needed = *tool == root.engine && root.has_no_version();
        let dependency = (is_needed || !recursive)
            .then(|| tool_dependency(reader, Query::new(tool, &root.path)).ok());
        let Some(dependency) = dependency
            .flatten()
            .filter(|found| found.pin.origin == Origin::Path)
        else {
            continue;
        };
        let mut row = Row::new(&dependency.name, None, &Origin::Path);
        match locate(&dependency, reader.settings, reader.target) {
            Ok(Located::OnPath(path)) => row.set_on_path(path),
            _ if is_needed => row
                .notes
                .push(format!("choose a version with `iacup pin {tool}@VERSION`")),
            _ => continue,
        }
        rows.push(row);
    }
    rows
}

fn tool_row(settings: &Settings, used: &RootTool, errors: &mut Vec<Error>) -> Row {
    let (dependency, host) = match &used.dependency {
        Ok(dependency) => (dependency, settings.host),
        Err(error) => return Row::failed(used.tool.to_string(), error),
    };
    let pin = if dependency.locked().is_some() {
        &dependency.pin
    } else {
        dependency.deciding_pin()
    };
    let mut row = Row::new(&dependency.name, Some(&pin.request), &pin.origin);
    row.locked = dependency.locked().is_some();
    row.warnings.clone_from(&used.warnings);
    row.errors.extend(used.conflicts.iter().map(Error::summary));
    for requirement in &used.requirements.all {
        let constraint = requirement.constraint.clone();
        row.constraints.push(ConstraintAt {
            constraint,
            place: FileLine::from(&requirement.location),
        });
        row.notes
            .extend(pin.request.is_floating().then(|| requirement.to_string()));
    }
    match locate(dependency, settings, host) {
        Ok(Located::Installed(installed)) => row.set_installed(&installed),
        Ok(Located::OnPath(path)) => row.set_on_path(path),
        Ok(Located::Missing(version)) => {
            (row.version, row.platform) = (Some(version), Some(dependency.likely_build(host)))
        }
        Ok(Located::NeedsReleaseList) => {}
        Err(error) => {
            row.set_failed(&error);
            errors.push(error);
        }
    }
    if let Some(build) = row.platform.filter(|build| *build != host) {
        row.emulated = true;
        row.warnings.push(format!(
            "the {build} build is not native to this {host} machine and may be slow"
        ));
    }
    row
}

/// Also for a ruleset.
fn provider_row(settings: &Settings, dependency: &Dependency) -> Row {
    let (Dependency { name, pin, .. }, build) =
        (dependency, dependency.likely_build(settings.host));
    let mut row = Row::new(name, Some(&pin.request), &pin.origin);
    (row.version, row.platform) = (fixed_version(dependency).ok().flatten(), Some(build));
    row.locked = row
        .version
        .as_ref()
        .is_some_and(|version| dependency.has_hash(&name.package(version, build)));
    row.emulated = build != settings.host;
    let checked = find_installed(settings, dependency, settings.host).and_then(|found| {
        let Some(installed) = found else {
            return Ok(());
        };
        row.set_installed(&installed);
        installed
            .receipt()
            .and_then(|_| dependency.check_installed(&installed))
    });
    checked.unwrap_or_else(|error| row.set_failed(&error));
    row
}

/// Its version is not chosen until `init` or `lock` runs.
fn unlocked_row(settings: &Settings, dependency: &Dependency) -> Row {
    let mut row = Row::new(
        &dependency.name,
        Some(&dependency.pin.request),
        &dependency.pin.origin,
    );
    (row.version, row.platform) = (
        fixed_version(dependency).ok().flatten(),
        Some(dependency.likely_build(settings.host)),
    );
    row.reason = format!("{}, which no lock holds", dependency.pin.request);
    if let (Some(_), Ok(Some(installed))) = (
        &row.version,
        find_installed(settings, dependency, settings.host),
    ) {
        row.set_installed(&installed);
    }
    row
}

impl Row {
    fn new(name: &PackageName, request: Option<&Request>, origin: &Origin) -> Self {
        let source = Some(match origin {
            Origin::Variable(name) => ChosenBy::Variable {
                variable: name.clone(),
            },
            Origin::File(location) => ChosenBy::Pin(FileLine::from(location)),
            Origin::Module(location) => ChosenBy::Constraint(FileLine::from(location)),
            Origin::Default(location) => ChosenBy::Default(FileLine::from(location)),
            Origin::CommandLine | Origin::NewestInstalled | Origin::Path => ChosenBy::None,
        });
        let reason = match (request, origin) {
            (_, Origin::Module(_)) => "the module's constraints".to_owned(),
            (Some(request), _) => format!("{request}, {origin}"),
            (None, _) => origin.to_string(),
        };
        Self {
            name: name.to_string(),
            request: request.cloned(),
            source,
            reason,
            ..Self::default()
        }
    }

    fn failed(name: String, error: &Error) -> Self {
        Self {
            name,
            state: State::Error,
            errors: vec![error.summary()],
            reason: "-".to_owned(),
            ..Self::default()
        }
    }

    fn set_failed(&mut self, error: &Error) {
        self.state = State::Error;
        self.errors.push(error.summary());
    }

    fn set_installed(&mut self, installed: &Installed) {
        (self.state, self.verified) = (
            State::Installed,
            installed
                .receipt()
                .ok()
                .map(|receipt| receipt.provenance.assurance),
        );
        (self.version, self.platform) = (
            Some(installed.package.version.clone()),
            Some(installed.package.platform),
        );
        self.path = Some(ReportPath(installed.path()));
        if let Some(weak) = self
            .verified
            .filter(|assurance| !assurance.is_independent_of_source() && !self.locked)
        {
            let command = installed.package.name.lock_command();
            self.notes.push(format!(
                "verified by {}; `{command}` fixes its hash",
                describe_assurance(weak)
            ));
        }
    }

    fn set_on_path(&mut self, path: PathBuf) {
        self.notes
            .push(format!("{} runs, and is not verified", path.display()));
        (self.state, self.path) = (State::System, Some(ReportPath(path)));
    }
}
