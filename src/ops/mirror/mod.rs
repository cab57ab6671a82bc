//! `iacup mirror`: a static folder that holds each URL as `HOST/PATH`, and is a provider network mirror too.

mod copy;
mod folder;

use std::collections::BTreeSet;
use std::path::Path;

use folder::{Folder, Summary};
use iacup_shims::base::{Error, Files, Result, counted, shown};
use iacup_shims::model::{PackageName, Platform, Spec};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::{Prefer, Scope};
use serde::Serialize;

use super::{Completed, Named, Services};
use crate::net::manifest;
use crate::plan::{
    DependencySet, GapKind, GapsFor, failure_of_gaps, gaps_of, make_plan, team_inventory,
    working_root,
};
use crate::sys::concurrent;

#[derive(Default, Serialize)]
pub struct Report {
    packages: Vec<Named>,
    written: usize,
    removed: usize,
    needs_signing: bool,
}

#[derive(Serialize)]
pub struct VerifyReport {
    checked: usize,
}

pub fn verify(services: &Services, dir: &Path) -> Result<Completed<VerifyReport>> {
    let (
        Services {
            network,
            store,
            terminal,
            ..
        },
        root,
    ) = (services, services.settings.cwd.join(dir));
    let check = || Folder::open(&root)?.verify(network.mirror_key());
    let (mut checked, mut errors) = check()?;
    // Another command may be in the middle of writing it.
    if !errors.is_empty()
        && let Ok(_lock) = Folder::lock(store, &root)
    {
        (checked, errors) = check()?;
    }
    let signature = match network.mirror_key() {
        Some(_) => "and its signature",
        None => "but not its signature, as no mirror_key is set",
    };
    terminal.step(format!(
        "checked the {checked} files of the manifest, {signature}"
    ));
    Ok(Completed {
        report: VerifyReport { checked },
        errors,
        gaps: Vec::new(),
    })
}

pub fn run(
    services: &Services,
    dir: &Path,
    specs: &[Spec],
    recursive: bool,
    platforms: &[Platform],
    prune: bool,
) -> Result<Completed<Report>> {
    let Services {
        settings,
        sources,
        store,
        terminal,
        ..
    } = services;
    let dependencies = dependencies(services, specs, recursive, platforms)?;
    if dependencies.is_empty() {
        let help = if recursive {
            "pin a version, or name what to mirror"
        } else {
            "name what to mirror, or add --recursive"
        };
        let errors = vec![Error::new("nothing is pinned here to mirror").help(help)];
        return Ok(Completed {
            report: Report::default(),
            errors,
            gaps: dependencies.gaps,
        });
    }
    let root = settings.cwd.join(dir);
    let _lock = Folder::lock(store, &root)?;
    let folder = Folder::open(&root)?;
    folder.keep_signed_state()?;
    let plan = make_plan(sources, dependencies, Prefer::Published);
    let mut errors = plan.errors;
    let outcomes = concurrent::map_fetching(&plan.packages, |planned| {
        copy::copy_package(sources, &folder, planned)
    });
    errors.extend(outcomes.into_iter().filter_map(Result::err));
    let modules = plan.modules.fetch(sources, false);
    errors.extend(modules.errors);
    errors.extend(
        modules
            .modules
            .values()
            .filter_map(|module| copy::copy_module(&folder, module).err()),
    );
    if let Some(error) = failure_of_gaps(&Files::on_disk(), settings, &plan.gaps, false) {
        errors.push(error);
    }
    // A package that failed may need a file that would be pruned.
    let is_complete = errors.is_empty()
        && plan
            .gaps
            .iter()
            .all(|gap| gap.kind != GapKind::UnreadableModule);
    if prune && !is_complete {
        terminal.warn("nothing is pruned, since not all that is needed could be worked out");
    }
    let Summary {
        packages,
        modules,
        written,
        removed,
        needs_signing,
    } = folder.finish(sources, prune && is_complete)?;
    let (held, files) = (
        counted(packages.len() + modules.len(), "package"),
        counted(written, "file"),
    );
    terminal.step(format!(
        "{} holds {held}; {files} written, {removed} removed",
        shown(&root)
    ));
    if needs_signing {
        let file = shown(&root.join(manifest::MANIFEST));
        terminal
            .warn(format!("clients with mirror_key keep to the last signed state until you run: minisign -Sm {file}"));
    }
    // As text, since a newer iacup may have put other kinds of package in the manifest.
    let row = |key: &String| {
        let mut words = key.split(' ');
        let [name, version, platform] =
            [(); 3].map(|()| words.next().unwrap_or_default().to_owned());
        Named {
            name,
            version,
            platform,
        }
    };
    let report = Report {
        packages: packages
            .iter()
            .map(row)
            .chain(modules.iter().map(Named::from))
            .collect(),
        written,
        removed,
        needs_signing,
    };
    Ok(Completed {
        report,
        errors,
        gaps: plan.gaps,
    })
}

/// What each of the team's machines needs.
fn dependencies(
    services: &Services,
    specs: &[Spec],
    recursive: bool,
    platforms: &[Platform],
) -> Result<DependencySet> {
    let Services {
        settings, sources, ..
    } = services;
    let (reader, mut dependencies) = (
        ProjectReader::new(settings, settings.host),
        DependencySet::default(),
    );
    if !specs.is_empty() {
        for machine in working_root(&reader, Scope::Defaults)
            .team_platforms(platforms)?
            .unwrap_or(vec![settings.host])
        {
            dependencies.add_specs(
                &ProjectReader::new(settings, machine),
                specs,
                Scope::Defaults,
            );
        }
        if !recursive {
            return Ok(dependencies);
        }
    }
    let inventory = team_inventory(&reader.files, settings, recursive, platforms);
    dependencies
        .gaps
        .extend(gaps_of(sources, &inventory, GapsFor::OfflineUse));
    dependencies.errors.extend(inventory.problems());
    for root in &inventory.roots {
        match root.team_platforms(platforms) {
            Ok(Some(machines)) => machines
                .iter()
                .filter(|machine| root.serves(**machine))
                .for_each(|machine| dependencies.add_root_for_offline_use(sources, root, *machine)),
            // With none stated, a tool is mirrored wherever its lock covers, and providers for this machine.
            Ok(None) => {
                for tool in root.tools_and_rulesets() {
                    let machines = tool
                        .locked()
                        .into_iter()
                        .flat_map(|locked| &locked.platforms)
                        .filter(|machine| root.serves(**machine));
                    machines.for_each(|machine| dependencies.add(tool.clone(), *machine));
                }
                if root.serves(settings.host) {
                    dependencies.add_root_for_offline_use(sources, root, settings.host);
                }
            }
            Err(error) => dependencies.errors.push(error),
        }
    }
    // Every machine that gets a tool needs iacup too.
    let own: Vec<Spec> = specs
        .iter()
        .filter(|spec| spec.names(&PackageName::Iacup))
        .cloned()
        .collect();
    let machines: BTreeSet<Platform> = dependencies
        .distinct()
        .iter()
        .map(|(_, machine)| *machine)
        .collect();
    machines.into_iter().for_each(|machine| {
        dependencies.add_specs(
            &ProjectReader::new(settings, machine),
            &own,
            Scope::Defaults,
        )
    });
    Ok(dependencies)
}
