//! `iacup mirror`.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::pins::Search;
use iacup_shims::platform::Platform;
use iacup_shims::resolve::{Demand, Purpose};
use iacup_shims::text::shown;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result};
use serde_json::{Map, Value, json};

use super::{Failures, counted, platforms, summaries};
use crate::cli::{Mirror, Spec};
use crate::concurrent;
use crate::install::Batch;
use crate::locking;
use crate::manager::Manager;
use crate::mirror::Folder;
use crate::mirror::manifest::MANIFEST;
use crate::project::{Directory, Survey};
use crate::providers::{Engine, Want};
use crate::terminal::print_json;

enum Job<'a> {
    Tool(&'a Demand, Platform),
    Provider(&'a Want, &'a Engine),
    Iacup(Option<&'a Version>, Platform),
}

pub fn run(manager: &Manager, arguments: &Mirror, json: bool) -> Result<Failures> {
    let root = manager.context.cwd.join(&arguments.dir);
    if arguments.verify {
        let (count, failures) = Folder::open(&root)?.verify(manager.network.mirror_key())?;
        let signature = if manager.network.mirror_key().is_some() {
            "and its signature"
        } else {
            "but not its signature, as no mirror_key is set"
        };
        manager.terminal.step(format!("checked the {count} files of the manifest, {signature}"));
        return if json {
            print_json(&json!({ "checked": count, "errors": summaries(&failures) })).map(|()| failures)
        } else {
            Ok(failures)
        };
    }

    let (own, others): (Vec<String>, Vec<String>) =
        arguments.specs.iter().cloned().partition(|spec| spec == "iacup" || spec.starts_with("iacup@"));
    let own_version = |spec: &String| {
        spec.strip_prefix("iacup@")
            .filter(|version| *version != "latest")
            .map(str::parse)
            .transpose()
            .map_err(Error::misuse)
    };
    let own: Vec<Option<Version>> = own.iter().map(own_version).collect::<Result<_>>()?;
    let mut failures = Failures::new();
    let batches = batches(manager, arguments, &Spec::parse_all(&others, &manager.context.config)?, &mut failures)?;
    let mut jobs = Vec::new();
    for (machine, batch) in &batches {
        failures.extend(batch.errors.iter().cloned());
        jobs.extend(batch.tools.iter().map(|demand| Job::Tool(demand, *machine)));
        jobs.extend(batch.providers.iter().map(|(want, engine)| Job::Provider(want, engine)));
        jobs.extend(own.iter().map(|version| Job::Iacup(version.as_ref(), *machine)));
    }
    if jobs.is_empty() && failures.is_empty() {
        return Err(Error::new("nothing is pinned here to mirror").help("name what to mirror, or add --recursive"));
    }

    let _lock = manager.store.lock(&format!("the mirror {}", root.display()))?;
    let folder = Folder::open(&root)?;
    folder.keep_signed_state()?;
    let outcomes = concurrent::map(&jobs, |job| match *job {
        Job::Tool(demand, machine) => manager.mirror_tool(&folder, demand, machine),
        Job::Provider(want, engine) => manager.mirror_provider(&folder, want, engine),
        Job::Iacup(version, machine) => manager.mirror_iacup(&folder, version, machine),
    });
    failures.extend(outcomes.into_iter().filter_map(Result::err));
    // What failed may be what needs a file.
    if arguments.prune && !failures.is_empty() {
        manager.terminal.warn("nothing is pruned, since not all that is needed could be worked out");
    }
    let summary = folder.finish(arguments.prune && failures.is_empty())?;
    let (packages, written, removed) = (counted(summary.packages.len(), "package"), summary.written, summary.removed);
    manager.terminal.step(format!(
        "{} holds {packages}; {} written, {removed} removed",
        shown(&root),
        counted(written, "file")
    ));
    if summary.needs_signing {
        manager.terminal.warn(format!(
            "clients with mirror_key keep to the last signed state until you run: minisign -Sm {}",
            shown(&root.join(MANIFEST))
        ));
    }
    if json {
        let describe = |package: &String| -> Map<_, _> {
            ["name", "version", "platform"]
                .into_iter()
                .map(str::to_owned)
                .zip(package.split(' ').map(Value::from))
                .collect()
        };
        let packages: Vec<_> = summary.packages.iter().map(describe).collect();
        let report = json!({ "packages": packages, "written": written, "removed": removed, "needs_signing": summary.needs_signing, "errors": summaries(&failures) });
        print_json(&report)?;
    }
    Ok(failures)
}

/// What each of the team's machines needs.
fn batches(
    manager: &Manager,
    arguments: &Mirror,
    specs: &[Spec],
    failures: &mut Failures,
) -> Result<BTreeMap<Platform, Batch>> {
    let (context, chosen) = (&manager.context, platforms(&arguments.platforms)?);
    let search = Search::new(context);
    let stated = |directory: &Directory| -> Result<Option<Vec<Platform>>> {
        if chosen.is_empty() {
            locking::Options::default().machines(&search, &directory.path)
        } else {
            Ok(Some(chosen.clone()))
        }
    };
    let mut batches: BTreeMap<Platform, Batch> = BTreeMap::new();
    if !arguments.specs.is_empty() {
        for machine in stated(&Survey::here(&search))?.unwrap_or(vec![context.host]) {
            batches.insert(machine, manager.batch_of_specs(&search, specs, machine));
        }
        if !arguments.recursive {
            return Ok(batches);
        }
    }
    let survey = Survey::of(&search, &context.cwd, arguments.recursive, Purpose::Lock);
    failures.extend(survey.problems());
    let mut by_machine: BTreeMap<Platform, Vec<&Directory>> = BTreeMap::new();
    for directory in &survey.directories {
        let machines = stated(directory).unwrap_or_else(|error| {
            failures.push(error);
            Some(Vec::new())
        });
        if machines.is_none() {
            // With none stated, a tool is mirrored wherever its lock covers, and providers for this machine.
            for demand in directory.needs.iter().filter_map(|need| need.demand.as_ref().ok()) {
                let covered: BTreeSet<Platform> =
                    demand.locked().map(|locked| locked.platforms.clone()).unwrap_or_default();
                covered.into_iter().for_each(|machine| batches.entry(machine).or_default().tools.push(demand.clone()));
            }
        }
        machines
            .unwrap_or(vec![context.host])
            .into_iter()
            .for_each(|machine| by_machine.entry(machine).or_default().push(directory));
    }
    for (machine, directories) in by_machine {
        batches.entry(machine).or_default().add(manager.batch_to_ship(&search, directories, machine));
    }
    Ok(batches.into_iter().map(|(machine, batch)| (machine, batch.deduplicated())).collect())
}
