//! `iacup install`.

mod package;

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{PackageName, Platform, Spec, Tool, Version};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::{Prefer, Scope};
pub use package::InstallOptions;
pub(super) use package::{Outcome, check_auto_install, fetch_into_store, install_package, provide};
use serde::Serialize;

use super::{Completed, InstalledPackage, Services};
use crate::plan::{
    DependencySet, GapsFor, Planned, failure_of_gaps, gaps_of, inventory, make_plan,
};
use crate::store::{Usage, ensure_shim, remember_project};
use crate::sys::concurrent;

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
    options: InstallOptions,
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

    let (mut packages, mut errors, mut seen) = (Vec::new(), plan.errors, BTreeSet::new());
    for outcome in install_all(services, &plan.packages, options) {
        match outcome {
            Ok(Outcome { installed, is_new }) if seen.insert(installed.package.clone()) => {
                if !is_new {
                    terminal.step(format!("{} is already installed", installed.package));
                }
                packages.push(Row {
                    package: InstalledPackage::of(&installed),
                    new: is_new,
                });
            }
            Ok(_) => {}
            Err(error) => errors.push(error),
        }
    }
    let modules = plan.modules.fetch(sources, options.force);
    for (release, module) in &modules.modules {
        if !module.is_new {
            terminal.step(format!("{release} is already installed"));
        }
        packages.push(Row {
            package: InstalledPackage::of_module(&module.stored),
            new: module.is_new,
        });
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

/// Installs distinct releases in parallel. A release that several roots use is downloaded for the first, and only
/// checked against the others' locks.
pub(super) fn install_all(
    services: &Services,
    packages: &[Planned],
    options: InstallOptions,
) -> Vec<Result<Outcome>> {
    let mut releases: BTreeMap<(&PackageName, &Version), Vec<&Planned>> = BTreeMap::new();
    for planned in packages {
        releases
            .entry((&planned.dependency.name, &planned.version))
            .or_default()
            .push(planned);
    }
    let install = |uses: &Vec<&Planned>| {
        let (mut outcomes, mut builds) = (Vec::<Result<Outcome>>::new(), BTreeSet::new());
        for planned in uses {
            let is_first = builds.insert(planned.dependency.likely_build(planned.target));
            let options = InstallOptions {
                force: options.force && is_first,
                ..options
            };
            let source_failed = outcomes
                .last()
                .is_some_and(|last| last.as_ref().is_err_and(Error::is_unavailable));
            if is_first || !source_failed {
                outcomes.push(install_package(services, planned, options));
            }
        }
        outcomes
    };
    concurrent::map_fetching(&releases.into_values().collect::<Vec<_>>(), install)
        .into_iter()
        .flatten()
        .collect()
}
