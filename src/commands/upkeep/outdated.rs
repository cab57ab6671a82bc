//! `iacup outdated`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use iacup_shims::Result;
use iacup_shims::context::Context;
use iacup_shims::home::Product;
use iacup_shims::launch::data_dir;
use iacup_shims::pins::{Origin, Search};
use iacup_shims::resolve::{Demand, Purpose};
use iacup_shims::text::{joined, shown};
use iacup_shims::tool::Tool;
use iacup_shims::version::{Request, Version};
use serde_json::{Value, json};

use crate::cli::upkeep::Outdated;
use crate::commands::{Failures, summaries};
use crate::concurrent;
use crate::manager::Manager;
use crate::project::{Directory, Need, Survey};
use crate::providers::constraint::ProviderConstraint;
use crate::providers::{Configuration, Cover, Engine, Want};
use crate::terminal::{Table, print, print_json};

/// The last Terraform under the Mozilla Public License.
const LAST_OPEN_TERRAFORM: Version = Version::new(1, 5, 7);

/// Directories whose versions are the same share a row.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    product: Product,
    current: Option<Version>,
    allowed: Option<Version>,
    newest: Option<Version>,
}

enum Subject<'a> {
    Tool(&'a Need, &'a Demand),
    Provider { want: Box<Want>, engine: Engine, allowed: ProviderConstraint },
}

pub fn run(manager: &Manager, arguments: &Outdated, json: bool) -> Result<Failures> {
    let search = Search::new(&manager.context);
    let survey = Survey::of(&search, &manager.context.cwd, arguments.recursive, Purpose::Run);
    let mut failures = survey.problems();
    let mut subjects = Vec::new();
    for directory in &survey.directories {
        let demands = directory.needs.iter().filter_map(|need| Some((need, need.demand.as_ref().ok()?)));
        let tools = demands.filter(|(_, demand)| demand.deciding_pin().request != Request::System);
        subjects.extend(tools.map(|(need, demand)| (directory.path.as_path(), Subject::Tool(need, demand))));
        match providers_of(manager, &search, directory) {
            Ok(providers) => subjects.extend(providers.into_iter().map(|subject| (directory.path.as_path(), subject))),
            Err(error) => failures.push(error),
        }
    }
    let mut rows: BTreeMap<Row, BTreeSet<&Path>> = BTreeMap::new();
    for (dir, (row, outcome)) in concurrent::map(&subjects, |(dir, subject)| (*dir, subject.row(manager))) {
        failures.extend(outcome.err());
        rows.entry(row).or_default().insert(dir);
    }

    if json {
        let rows: Vec<Value> = rows.iter().map(|(row, dirs)| row.describe(dirs)).collect();
        print_json(&json!({ "versions": rows, "errors": summaries(&failures) }))?;
    } else if rows.is_empty() {
        manager.terminal.step("nothing is pinned here, and there is no default; --recursive looks below too");
    } else {
        print(table(&rows, arguments.recursive).render())?;
    }
    Ok(failures)
}

/// The providers that `directory` pins, and those that its module needs and has yet to lock.
fn providers_of(manager: &Manager, search: &Search<'_>, directory: &Directory) -> Result<Vec<Subject<'static>>> {
    let (context, dir) = (&manager.context, &directory.path);
    let engine = Engine::offline(context, &directory.engine, directory.engine_demand());
    let configuration = Configuration::read(dir, &engine.tool, &data_dir(dir, &context.env), false)?;
    let mut wants = Want::of_directory(search, dir, &engine)?;
    // Before 0.13 a module names a provider without its namespace, so its address would be a guess.
    for address in configuration.providers.keys().filter(|_| !engine.is_before(13)) {
        if wants.iter().all(|want| want.address != *address) {
            wants.push(Want::new(address.clone(), configuration.providers[address].combined(), Origin::CommandLine));
        }
    }
    wants.retain(|want| !manager.cli_config(&engine.tool).is_in_own_folder(&want.address, &engine.tool));
    let subject = |want: Want| {
        let required = configuration.providers.get(&want.address).map(|required| required.combined());
        // A lock file's copy of the constraints may be stale, but it knows of modules that have not been fetched.
        let own_counts = match want.cover {
            Cover::Terraform(..) => !configuration.is_complete(),
            _ => want.constraint.exact().is_none(),
        };
        let allowed = ProviderConstraint::all_of(required.iter().chain(own_counts.then_some(&want.constraint)));
        Subject::Provider { want: Box::new(want), engine: engine.clone(), allowed }
    };
    Ok(wants.into_iter().map(subject).collect())
}

fn current_tool(context: &Context, demand: &Demand) -> Result<Option<Version>> {
    let installed = demand.ranked(&context.home.versions(demand.product())).into_iter();
    let mut runnable = installed.filter(|version| matches!(demand.installed(context, version), Ok(Some(_))));
    Ok(demand.fixed_version()?.or_else(|| runnable.next()))
}

fn newest_stable<'a>(versions: impl IntoIterator<Item = &'a Version>) -> Option<Version> {
    versions.into_iter().filter(|version| !version.is_prerelease()).max().cloned()
}

impl Subject<'_> {
    /// A source that cannot be asked still leaves a row, with what is known.
    fn row(&self, manager: &Manager) -> (Row, Result<()>) {
        let product = match self {
            Self::Tool(_, demand) => demand.product().clone(),
            Self::Provider { want, .. } => want.product(),
        };
        let mut row = Row { product, current: None, allowed: None, newest: None };
        let outcome = self.fill(manager, &mut row);
        (row, outcome)
    }

    fn fill(&self, manager: &Manager, row: &mut Row) -> Result<()> {
        match self {
            Self::Tool(need, demand) => {
                row.current = current_tool(&manager.context, demand)?;
                let published = manager.published_versions(&demand.tool)?;
                row.newest = newest_stable(published.iter());
                // An exact pin is the thing to move, so only what is around it limits the step.
                let fits =
                    |version: &&Version| need.requirements.admits(version) && demand.check_ceiling(version).is_ok();
                row.allowed = match demand.deciding_pin().request.exact() {
                    Some(_) => newest_stable(published.iter().filter(fits)),
                    None => demand.ranked(&published).into_iter().next(),
                };
            }
            Self::Provider { want, engine, allowed } => {
                let installed = || want.installed(&manager.context, engine.platform).map(|found| found.package.version);
                row.current =
                    want.version.clone().or_else(|| installed().filter(|_| want.origin != Origin::CommandLine));
                let published = manager.provider_versions(&want.address, &engine.tool)?;
                (row.allowed, row.newest) = (allowed.newest(published.keys()), newest_stable(published.keys()));
            }
        }
        Ok(())
    }
}

impl Row {
    fn is_outdated(&self) -> bool {
        self.current.is_some() && self.current.as_ref() < self.newest.as_ref().max(self.allowed.as_ref())
    }

    fn crosses_licence(&self, to: Option<&Version>) -> bool {
        let from = self.current.as_ref().or(self.allowed.as_ref());
        self.product == Product::Tool(Tool::TERRAFORM)
            && from.zip(to).is_some_and(|(from, to)| *from <= LAST_OPEN_TERRAFORM && LAST_OPEN_TERRAFORM < *to)
    }

    fn describe(&self, dirs: &BTreeSet<&Path>) -> Value {
        json!({
            "kind": self.product.kind(),
            "name": self.product.to_string(),
            "current": self.current,
            "allowed": self.allowed,
            "newest": self.newest,
            "outdated": self.is_outdated(),
            "allowed_changes_licence": self.crosses_licence(self.allowed.as_ref()),
            "newest_changes_licence": self.crosses_licence(self.newest.as_ref()),
            "directories": dirs.iter().map(|dir| dir.to_string_lossy()).collect::<Vec<_>>(),
        })
    }
}

fn table(rows: &BTreeMap<Row, BTreeSet<&Path>>, recursive: bool) -> Table {
    const MOST_NAMED: usize = 3;
    let columns = if recursive { 5 } else { 4 };
    let mut table = Table::new(&["NAME", "CURRENT", "ALLOWED", "NEWEST", "DIRECTORIES"][..columns]);
    for (row, dirs) in rows {
        let [current, allowed, newest] = [&row.current, &row.allowed, &row.newest].map(|version| match version {
            Some(version) if row.crosses_licence(Some(version)) => format!("{version} *"),
            Some(version) => version.to_string(),
            None => "-".to_owned(),
        });
        let mut places = joined(dirs.iter().take(MOST_NAMED).map(|dir| shown(dir)));
        if dirs.len() > MOST_NAMED {
            places += &format!(" and {} more", dirs.len() - MOST_NAMED);
        }
        table.row([row.product.to_string(), current, allowed, newest, places].into_iter().take(columns));
    }
    if rows.keys().any(|row| row.crosses_licence(row.newest.as_ref())) {
        table.text("");
        table.text(&format!("* changes the licence: Terraform after {LAST_OPEN_TERRAFORM} is BUSL-1.1, not MPL-2.0"));
    }
    table
}
