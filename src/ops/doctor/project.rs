//! The directory's pins, and how its providers get there.

use std::collections::BTreeSet;

use iacup_shims::base::{real_path, shown};
use iacup_shims::model::{Origin, PROVIDERS, Pin, Tool};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::locate;

use super::{Check, Finding};
use crate::ops::advice::{bypassed_pin, store_is_off};
use crate::ops::{Links, Services};
use crate::plan::{Inventory, Root, RootTool};

pub fn examine(
    services: &Services,
    reader: &ProjectReader<'_>,
    inventory: &Inventory,
) -> Vec<Finding> {
    let mut findings: Vec<Finding> = inventory
        .problems()
        .iter()
        .map(|error| Check::Pins.failed_with(error))
        .collect();
    for root in &inventory.roots {
        findings.extend(root.tools.iter().flat_map(|used| pins(reader, root, used)));
        let unreadable = root.providers(&root.engine_offline(reader.settings)).err();
        findings.extend(unreadable.map(|error| Check::Pins.failed_with(&error)));
        findings.extend(broken_links(root));
    }
    findings.extend(
        bypassed_pin(reader.settings, inventory)
            .map(|warning| Check::Bypassed.failed_with(&warning).only_warning()),
    );
    findings.extend(
        store_is_off(reader, inventory)
            .map(|advice| Check::StoreOff.failed_with(&advice).only_warning()),
    );
    let engines = inventory
        .roots
        .iter()
        .map(|root| &root.engine)
        .chain([&Tool::TERRAFORM]);
    findings.extend(
        BTreeSet::from_iter(engines)
            .into_iter()
            .filter_map(|engine| plugin_cache(services, engine)),
    );
    findings
}

fn pins(reader: &ProjectReader<'_>, root: &Root, used: &RootTool) -> Vec<Finding> {
    let (Ok(dependency), tool) = (&used.dependency, &used.tool) else {
        return Vec::new();
    };
    let mut findings = Vec::from_iter(
        locate(dependency, reader.settings, reader.target)
            .err()
            .map(|error| Check::Pins.failed_with(&error)),
    );
    let Ok(Some((nearest, pinned_in))) = reader.nearest_pin(&root.path, tool) else {
        return findings;
    };
    let against = |winner: &Pin, loser: &Pin| {
        format!(
            "{tool} {}, {}, overrides {}, {}",
            winner.request, winner.origin, loser.request, loser.origin
        )
    };
    if let (Origin::Variable(name), false) = (
        &dependency.pin.origin,
        dependency.pin.request.overlaps(&nearest.request),
    ) {
        let fix = format!("unset {name}, unless that is meant");
        findings.push(
            Check::Pins
                .found(against(&dependency.pin, &nearest), fix)
                .only_warning(),
        );
    }
    for other in reader
        .pins_in(pinned_in, tool)
        .flatten()
        .filter(|other| !nearest.request.overlaps(&other.request))
    {
        let fix = "make the two agree, or remove one: teammates with another manager run the other version";
        findings.push(Check::Pins.found(against(&nearest, &other), fix));
    }
    findings
}

fn broken_links(root: &Root) -> Option<Finding> {
    let (_, target) = Links::in_data_dir(&root.data_dir)
        .current(&root.path)
        .into_iter()
        .find(|(link, _)| !link.exists())?;
    Some(Check::BrokenLink.found(
        format!(
            "{} links to {}, which is gone",
            shown(&root.data_dir),
            target.display()
        ),
        format!("run `{} init` in {}", root.engine, root.path.display()),
    ))
}

fn plugin_cache(services: &Services, engine: &Tool) -> Option<Finding> {
    const VARIABLE: &str = "TF_PLUGIN_CACHE_DIR";
    let settings = &services.settings;
    let (cache, setting, remedy) = match settings.env.path(VARIABLE) {
        Some(cache) => (cache, VARIABLE.to_owned(), format!("unset {VARIABLE}")),
        None => {
            let (cache, location) = match services.sources.cli_config(engine) {
                Ok(config) => config.plugin_cache.clone()?,
                Err(error) => return Some(Check::CliConfig.failed_with(&error)),
            };
            (
                cache.into(),
                format!("{location}: plugin_cache_dir"),
                "remove that line".to_owned(),
            )
        }
    };
    let real_cache = real_path(&cache).unwrap_or_else(|| cache.clone());
    let mut stores = settings
        .home
        .layers()
        .filter_map(real_path)
        .map(|layer| layer.join(PROVIDERS));
    let harm = match stores.any(|store| real_cache.starts_with(store)) {
        true => "that is iacup's own store, where Terraform would overwrite verified packages",
        false => "two inits that share it can corrupt each other's providers",
    };
    Some(Check::PluginCache.found(
        format!("{setting} is {}: {harm}", cache.display()),
        format!("{remedy}; `provider_store = true` in config.toml shares providers safely"),
    ))
}
