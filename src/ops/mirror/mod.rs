//! `iacup mirror`: a static folder that holds each URL as `HOST/PATH`, and is a provider network mirror too.

mod copy;
mod folder;

use std::path::Path;

use folder::{Folder, Summary};
use iacup_shims::base::{Error, Files, Result, counted, shown};
use iacup_shims::model::{PackageName, Platform, Spec};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::Scope;
use serde::Serialize;

use super::{Completed, Named, Services};
use crate::fetch::FetchOptions;
use crate::net::manifest;
use crate::plan::{
    FetchList, GapKind, GapsFor, Goal, Machines, failure_of_gaps, gaps_of, team_inventory,
    working_root,
};
use crate::sources::Sources;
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
    let plan = fetch_list(sources, specs, recursive, platforms)?;
    if plan.is_empty() {
        let help = if recursive {
            "pin a version, or name what to mirror"
        } else {
            "name what to mirror, or add --recursive"
        };
        let errors = vec![Error::new("nothing is pinned here to mirror").help(help)];
        return Ok(Completed {
            report: Report::default(),
            errors,
            gaps: plan.gaps,
        });
    }
    let root = settings.cwd.join(dir);
    let _lock = Folder::lock(store, &root)?;
    let folder = Folder::open(&root)?;
    folder.keep_signed_state()?;
    let mut errors = plan.errors;
    let outcomes = concurrent::map_fetching(&plan.packages, |planned| {
        copy::copy_package(sources, &folder, planned)
    });
    errors.extend(outcomes.into_iter().filter_map(Result::err));
    let modules = plan.modules.fetch(sources, FetchOptions::default());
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
fn fetch_list<'a>(
    sources: &'a Sources,
    specs: &[Spec],
    recursive: bool,
    platforms: &[Platform],
) -> Result<FetchList<'a>> {
    let settings = &sources.settings;
    let reader = ProjectReader::new(settings, settings.host);
    let mut list = FetchList::new(sources, Goal::Ship);
    if !specs.is_empty() {
        let team = working_root(&reader, Scope::Defaults).team_platforms(platforms)?;
        for machine in team.unwrap_or(vec![settings.host]) {
            list.add_specs(
                &ProjectReader::new(settings, machine),
                specs,
                Scope::Defaults,
            );
        }
        if !recursive {
            return Ok(list);
        }
    }

    let inventory = team_inventory(&reader.files, settings, recursive, platforms);
    list.gaps
        .extend(gaps_of(sources, &inventory, GapsFor::OfflineUse));
    list.add_roots(inventory, Machines::Team(platforms));

    // Every machine that gets a tool needs iacup too.
    let mut of_iacup = specs.to_vec();
    of_iacup.retain(|spec| spec.names(&PackageName::Iacup));
    for machine in list.machines.clone() {
        list.add_specs(
            &ProjectReader::new(settings, machine),
            &of_iacup,
            Scope::Defaults,
        );
    }
    Ok(list)
}
