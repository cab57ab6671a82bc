//! `iacup status`.

use std::path::Path;

use iacup_shims::context::Context;
use iacup_shims::home::Installed;
use iacup_shims::pins::{Origin, Search};
use iacup_shims::platform::Platform;
use iacup_shims::resolve::{Choice, Demand, Purpose, Query};
use iacup_shims::text::{Location, shown};
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::list::in_words;
use super::{Failures, summaries};
use crate::cli::Status;
use crate::manager::Manager;
use crate::project::{Need, Survey};
use crate::providers::{Cover, Engine, Want};
use crate::terminal::{Table, print, print_json};

#[derive(Serialize, Default)]
pub struct Row {
    name: String,
    request: Option<String>,
    source: Value,
    version: Option<Version>,
    platform: Option<Platform>,
    /// `installed`, `missing`, `system` or `error`.
    state: &'static str,
    path: Option<String>,
    emulated: bool,
    locked: bool,
    verified: Option<&'static str>,
    constraints: Vec<Value>,
    warnings: Vec<String>,
    errors: Vec<String>,
    #[serde(skip)]
    reason: String,
    #[serde(skip)]
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Directory {
    directory: String,
    tools: Vec<Row>,
    providers: Vec<Row>,
}

pub fn run(manager: &Manager, arguments: &Status, json: bool) -> Result<Failures> {
    let context = &manager.context;
    let search = Search::new(context);
    let survey = Survey::of(&search, &context.cwd, arguments.recursive, Purpose::Run);
    let mut failures = survey.problems();
    let mut directories = Vec::new();
    for directory in &survey.directories {
        let mut tools: Vec<Row> = directory.needs.iter().map(|need| tool_row(manager, need, &mut failures)).collect();
        if !arguments.recursive {
            tools.extend(rows_from_path(manager, &search, &directory.path, &directory.needs));
        }
        let engine = Engine::offline(context, &directory.engine, directory.engine_demand());
        let providers = provider_rows(context, &search, &directory.path, &engine)
            .unwrap_or_else(|error| vec![Row::failed("providers".to_owned(), &error)]);
        let problems = providers.iter().flat_map(|row| &row.errors);
        failures.extend(
            problems
                .map(|problem| Error::new(problem).help("correct it, or run `iacup install` there for more detail")),
        );
        directories.push(Directory { directory: directory.path.to_string_lossy().into_owned(), tools, providers });
    }
    if json {
        let home = context.home.root().to_string_lossy();
        print_json(
            &json!({ "platform": context.host, "home": home, "directories": directories, "errors": summaries(&failures) }),
        )?;
        return Ok(failures);
    }

    let skipped = usize::from(!arguments.recursive);
    let mut table = Table::new(&["DIRECTORY", "NAME", "VERSION", "STATE", "CHOSEN BY"][skipped..]);
    for directory in &directories {
        let place = shown(Path::new(&directory.directory));
        for row in directory.tools.iter().chain(&directory.providers) {
            let version = row.version.as_ref().map_or("-".to_owned(), Version::to_string);
            let state = format!(
                "{}{}",
                row.state.replace("missing", "not installed"),
                if row.locked { ", locked" } else { "" }
            );
            table.row([place.clone(), row.name.clone(), version, state, row.reason.clone()].into_iter().skip(skipped));
            row.notes.iter().for_each(|note| table.text(&format!("  {note}")));
            row.warnings.iter().for_each(|warning| table.text(&format!("  warning: {warning}")));
            row.errors.iter().for_each(|error| table.text(&format!("  error: {error}")));
        }
    }
    if table.is_empty() {
        manager.terminal.step("nothing is pinned here, and there is no default; try `iacup pin terraform@VERSION`");
        return Ok(failures);
    }
    print(table.render()).map(|()| failures)
}

/// The tools that nothing chooses, for which a shim would run the program on PATH.
fn rows_from_path(manager: &Manager, search: &Search<'_>, dir: &Path, needs: &[Need]) -> Vec<Row> {
    let tools = manager.context.config.tools().into_iter().filter(|tool| needs.iter().all(|need| need.tool != *tool));
    let demands = tools.filter_map(|tool| Demand::find(search, Query::new(&tool, dir)).ok());
    let rows = demands.filter(|demand| demand.pin.origin == Origin::Path).filter_map(|demand| {
        let mut row = Row::new(demand.tool.to_string(), None, &Origin::Path);
        let Ok(Choice::OnPath(path)) = demand.choose(&manager.context) else { return None };
        row.on_path(&path);
        Some(row)
    });
    rows.collect()
}

fn tool_row(manager: &Manager, need: &Need, failures: &mut Failures) -> Row {
    let context = &manager.context;
    let demand = match &need.demand {
        Ok(demand) => demand,
        Err(error) => return Row::failed(need.tool.to_string(), error),
    };
    let pin = if demand.locked().is_some() { &demand.pin } else { demand.deciding_pin() };
    let mut row = Row::new(need.tool.to_string(), Some(pin.request.to_string()), &pin.origin);
    row.locked = demand.locked().is_some();
    row.warnings.clone_from(&need.warnings);
    row.errors.extend(need.conflicts.iter().map(Error::summary));
    for requirement in &need.requirements.all {
        row.constraints
            .push(with_location(json!({ "constraint": requirement.constraint.to_string() }), &requirement.location));
        row.notes.extend(pin.request.is_floating().then(|| requirement.to_string()));
    }
    match demand.choose(context) {
        Ok(Choice::Installed(installed)) => row.installed(&installed),
        Ok(Choice::OnPath(path)) => row.on_path(&path),
        Ok(Choice::Missing(version)) => {
            row.platform = Some(demand.likely_build(context.host));
            row.version = Some(version);
        }
        Ok(Choice::Unsettled) => {}
        Err(error) => {
            row.state = "error";
            row.errors.push(error.summary());
            failures.push(error);
        }
    }
    row.note_emulation(context.host);
    row
}

fn provider_rows(context: &Context, search: &Search<'_>, dir: &Path, engine: &Engine) -> Result<Vec<Row>> {
    let row = |want: Want| {
        let request = want
            .version
            .as_ref()
            .filter(|_| matches!(want.cover, Cover::Terraform(..)))
            .map_or(want.request(), Version::to_string);
        let mut row = Row::new(want.address.to_string(), Some(request), &want.origin);
        row.locked = want
            .version
            .as_ref()
            .is_some_and(|version| !want.hashes(&want.product().package(version, engine.platform)).0.is_empty());
        (row.version, row.platform) = (want.version.clone(), Some(engine.platform));
        if let Some(installed) = want.installed(context, engine.platform) {
            row.installed(&installed);
            if let Err(error) = installed.receipt().and_then(|receipt| want.check(&installed.package, &receipt)) {
                (row.state, row.errors) = ("error", vec![error.summary()]);
            }
        }
        row.emulated = engine.platform != context.host;
        row
    };
    Ok(Want::of_directory(search, dir, engine)?.into_iter().map(row).collect())
}

fn with_location(mut object: Value, location: &Location) -> Value {
    object["file"] = location.path.to_string_lossy().into();
    object["line"] = location.line.into();
    object
}

impl Row {
    fn new(name: String, request: Option<String>, origin: &Origin) -> Self {
        let source = match origin {
            Origin::Variable(name) => json!({ "kind": "variable", "variable": name }),
            Origin::File(location) => with_location(json!({ "kind": "pin" }), location),
            Origin::Module(location) => with_location(json!({ "kind": "constraint" }), location),
            Origin::Default(location) => with_location(json!({ "kind": "default" }), location),
            Origin::CommandLine | Origin::NewestInstalled | Origin::Path => json!({ "kind": "none" }),
        };
        let reason = match (&request, origin) {
            (_, Origin::Module(_)) => "the module's constraints".to_owned(),
            (Some(request), _) => format!("{request}, {origin}"),
            (None, _) => origin.to_string(),
        };
        Self { name, request, source, state: "missing", reason, ..Self::default() }
    }

    fn failed(name: String, error: &Error) -> Self {
        Self { name, state: "error", errors: vec![error.summary()], reason: "-".to_owned(), ..Self::default() }
    }

    fn installed(&mut self, installed: &Installed) {
        let assurance = installed.receipt().ok().map(|receipt| receipt.assurance);
        (self.state, self.verified) = ("installed", assurance.map(|assurance| assurance.name()));
        (self.version, self.platform) = (Some(installed.package.version.clone()), Some(installed.package.platform));
        self.path = Some(installed.path().to_string_lossy().into_owned());
        let weak = assurance.filter(|assurance| !assurance.is_independent_of_source() && !self.locked);
        self.notes
            .extend(weak.map(|assurance| format!("verified by {}; `iacup lock` fixes its hash", in_words(assurance))));
    }

    fn on_path(&mut self, path: &Path) {
        (self.state, self.path) = ("system", Some(path.to_string_lossy().into_owned()));
        self.notes.push(format!("{} runs, and is not verified", path.display()));
    }

    fn note_emulation(&mut self, host: Platform) {
        if let Some(build) = self.platform.filter(|build| *build != host) {
            self.emulated = true;
            self.warnings.push(format!("the {build} build is not native to this {host} machine and may be slow"));
        }
    }
}
