//! The directory's pins, and how its providers get there.

use std::collections::BTreeSet;

use iacup_shims::home::PROVIDERS;
use iacup_shims::launch::data_dir;
use iacup_shims::pins::{Origin, Pin, Search};
use iacup_shims::real_path;
use iacup_shims::text::shown;
use iacup_shims::tool::Tool;

use super::{Check, Finding};
use crate::manager::Manager;
use crate::project::{Directory, Need, Survey};
use crate::providers::init::links::Links;
use crate::providers::{Engine, Want};

pub fn examine(manager: &Manager, search: &Search<'_>, survey: &Survey) -> Vec<Finding> {
    let mut findings: Vec<Finding> = survey.problems().iter().map(|error| Check::Pins.failed_with(error)).collect();
    for directory in &survey.directories {
        findings.extend(directory.needs.iter().flat_map(|need| pins(search, directory, need)));
        let engine = Engine::offline(search.context, &directory.engine, directory.engine_demand());
        let unreadable = Want::of_directory(search, &directory.path, &engine).err();
        findings.extend(unreadable.map(|error| Check::Pins.failed_with(&error)));
        findings.extend(broken_links(search, directory));
    }
    let engines = survey.directories.iter().map(|directory| &directory.engine).chain([&Tool::TERRAFORM]);
    findings.extend(BTreeSet::from_iter(engines).into_iter().filter_map(|engine| plugin_cache(manager, engine)));
    findings
}

/// Whether one version can satisfy both, as `1.9` and `1.9.8` do.
fn agree(left: &Pin, right: &Pin) -> bool {
    let mut samples = [left, right].into_iter().flat_map(|pin| pin.request.edges());
    left.request == right.request
        || samples.any(|version| left.request.admits(&version) && right.request.admits(&version))
}

fn pins(search: &Search<'_>, directory: &Directory, need: &Need) -> Vec<Finding> {
    let (Ok(demand), tool) = (&need.demand, &need.tool) else { return Vec::new() };
    let mut findings = Vec::from_iter(demand.choose(search.context).err().map(|error| Check::Pins.failed_with(&error)));
    let Ok(Some((nearest, pinned_in))) = search.nearest_pin(&directory.path, tool) else { return findings };
    let against = |winner: &Pin, loser: &Pin| {
        format!("{tool} {}, {}, overrides {}, {}", winner.request, winner.origin, loser.request, loser.origin)
    };
    if let (Origin::Variable(name), false) = (&demand.pin.origin, agree(&demand.pin, &nearest)) {
        let fix = format!("unset {name}, unless that is meant");
        findings.push(Check::Pins.found(against(&demand.pin, &nearest), fix).only_warning());
    }
    for other in search.pins_in(pinned_in, tool).flatten().filter(|other| !agree(&nearest, other)) {
        let fix = "make the two agree, or remove one: teammates with another manager run the other version";
        findings.push(Check::Pins.found(against(&nearest, &other), fix));
    }
    findings
}

fn broken_links(search: &Search<'_>, directory: &Directory) -> Option<Finding> {
    let data_dir = data_dir(&directory.path, &search.context.env);
    let (_, target) = Links::in_data_dir(&data_dir).all().into_iter().find(|(link, _)| !link.exists())?;
    Some(Check::BrokenLink.found(
        format!("{} links to {}, which is gone", shown(&data_dir), target.display()),
        format!("run `{} init` in {}", directory.engine, directory.path.display()),
    ))
}

fn plugin_cache(manager: &Manager, engine: &Tool) -> Option<Finding> {
    const VARIABLE: &str = "TF_PLUGIN_CACHE_DIR";
    let context = &manager.context;
    let (cache, setting, remedy) = match context.env.path(VARIABLE) {
        Some(cache) => (cache, VARIABLE.to_owned(), format!("unset {VARIABLE}")),
        None => {
            let (cache, location) = manager.cli_config(engine).plugin_cache.clone()?;
            (cache.into(), format!("{location}: plugin_cache_dir"), "remove that line".to_owned())
        }
    };
    let real_cache = real_path(&cache).unwrap_or_else(|| cache.clone());
    let mut stores = context.home.layers().filter_map(real_path).map(|layer| layer.join(PROVIDERS));
    let harm = match stores.any(|store| real_cache.starts_with(store)) {
        true => "that is iacup's own store, where Terraform would overwrite verified packages",
        false => "two inits that share it can corrupt each other's providers",
    };
    Some(Check::PluginCache.found(
        format!("{setting} is {}: {harm}", cache.display()),
        format!("{remedy}; `provider_store = true` in config.toml shares providers safely"),
    ))
}
