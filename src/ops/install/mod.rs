//! `iacup install`.

mod package;

use std::collections::BTreeSet;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{PackageName, Platform, Spec, Tool};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::{Prefer, Scope};
pub(super) use package::{check_auto_install, provide};
use serde::Serialize;

use super::{Completed, InstalledPackage, Services};
pub use crate::fetch::FetchOptions;
use crate::fetch::{Fetched, fetch_packages};
use crate::plan::{DependencySet, GapsFor, failure_of_gaps, gaps_of, inventory, make_plan};
use crate::store::{Usage, ensure_shim, remember_project};
use crate::sys::Terminal;

#[derive(Serialize)]
pub struct Report {
    packages: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    package: InstalledPackage,
    new: bool,
}

pub fn run(
    services: &Services,
    specs: &[Spec],
    recursive: bool,
    target: Platform,
    options: FetchOptions,
) -> Result<Completed<Report>> {
    let Services {
        settings,
        sources,
        store,
        terminal,
        ..
    } = services;
    if options.sha256.is_some() && (specs.len() != 1 || specs[0].module().is_some()) {
        return Err(
            Error::usage("--sha256 is the hash of one archive").help("install one SPEC at a time")
        );
    }
    let (reader, mut dependencies) = (
        ProjectReader::new(settings, target),
        DependencySet::default(),
    );
    dependencies.add_specs(&reader, specs, Scope::User);
    if specs.is_empty() {
        let inventory = inventory(&reader, &settings.cwd, recursive, Scope::User);
        dependencies.errors = inventory.problems();
        inventory
            .roots
            .iter()
            .for_each(|root| dependencies.add_root(sources, root, target));
        // A provider in the user's own folder needs no installing.
        dependencies.gaps = gaps_of(
            sources,
            &inventory,
            if settings.config.locked {
                GapsFor::UsingOnlyLocks
            } else {
                GapsFor::Using
            },
        );
        if dependencies.is_empty() {
            let help = format!(
                "pin a version with `iacup pin {}@VERSION`, or name what to install",
                inventory.engine()
            );
            dependencies
                .errors
                .push(Error::new("nothing is pinned here, and there is no default").help(help));
        }
    }
    let tools: BTreeSet<Tool> = dependencies
        .distinct()
        .iter()
        .filter_map(|(dependency, _)| dependency.name.as_tool().cloned())
        .collect();
    let plan = make_plan(sources, dependencies, Prefer::Installed);

    let mut packages = Vec::new();
    let mut errors = plan.errors;
    let mut folders = BTreeSet::new();
    for outcome in fetch_packages(sources, &plan.packages, options) {
        match outcome {
            Ok(fetched) if folders.insert(fetched.stored.folder()) => {
                packages.push(report_fetched(terminal, &fetched));
            }
            Ok(_) => {}
            Err(error) => errors.push(error),
        }
    }
    let modules = plan.modules.fetch(sources, options.force);
    for module in modules.modules.values() {
        packages.push(report_fetched(terminal, &Fetched::from(module.as_ref())));
    }
    errors.extend(modules.errors);
    if settings.config.locked
        && let Some(error) = failure_of_gaps(&reader.files, settings, &plan.gaps, false)
    {
        errors.push(error);
    }
    if !packages.is_empty() {
        remember_project(store, &settings.cwd, Usage::of(recursive));
    }
    let mut present = tools.iter().filter(|&tool| {
        !settings
            .home
            .builds(&PackageName::Tool(tool.clone()))
            .is_empty()
    });
    errors.extend(
        present
            .try_for_each(|tool| ensure_shim(store, tool).map(drop))
            .err(),
    );
    Ok(Completed {
        report: Report { packages },
        errors,
        gaps: plan.gaps,
    })
}

/// The row of a package or a module. What was there before is named here, as no download names it.
fn report_fetched(terminal: &Terminal, fetched: &Fetched) -> Row {
    if !fetched.is_new {
        terminal.step(format!("{} is already installed", fetched.stored));
    }
    Row {
        package: InstalledPackage::of(&fetched.stored),
        new: fetched.is_new,
    }
}
