//! The directory's pins, and how its providers get there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Result, real_path, shown};
use iacup_shims::model::{Origin, PROVIDERS, Pin, Tool};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::locate;
use iacup_shims::settings::Home;

use super::finding::{Check, Finding};
use crate::ops::advice::{bypassed_pin, store_is_off};
use crate::ops::{Links, Services};
use crate::plan::{Inventory, Root, RootTool};

/// A plugin cache that an engine is set to use.
struct PluginCache {
    folder: PathBuf,
    /// The variable, or the line of the CLI configuration, that names the folder.
    setting: String,
    how_to_unset: String,
}

pub fn examine(
    services: &Services,
    reader: &ProjectReader<'_>,
    inventory: &Inventory,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for error in inventory.problems() {
        findings.push(Check::Pins.problem_from(&error));
    }
    for root in &inventory.roots {
        findings.extend(examine_root(reader, root));
    }

    if let Some(warning) = bypassed_pin(reader.settings, inventory) {
        findings.push(Check::Bypassed.warning_from(&warning));
    }
    if let Some(warning) = store_is_off(reader, inventory) {
        findings.push(Check::StoreOff.warning_from(&warning));
    }

    let mut engines = BTreeSet::from([&Tool::TERRAFORM]);
    engines.extend(inventory.roots.iter().map(|root| &root.engine));
    for engine in engines {
        match plugin_cache_of(services, engine) {
            Ok(Some(cache)) => findings.push(unsafe_cache(&services.settings.home, &cache)),
            Ok(None) => {}
            Err(error) => findings.push(Check::CliConfig.problem_from(&error)),
        }
    }
    findings
}

fn examine_root(reader: &ProjectReader<'_>, root: &Root) -> Vec<Finding> {
    let mut findings = Vec::new();
    for used in &root.tools {
        findings.extend(examine_pins(reader, root, used));
    }
    if let Err(error) = root.providers(&root.engine_offline(reader.settings)) {
        findings.push(Check::Pins.problem_from(&error));
    }
    if let Some(finding) = broken_link(root) {
        findings.push(finding);
    }
    findings
}

/// Finds what keeps a tool from running in `root`, and the pins of it that disagree.
fn examine_pins(reader: &ProjectReader<'_>, root: &Root, used: &RootTool) -> Vec<Finding> {
    let mut findings = Vec::new();
    let Ok(dependency) = &used.dependency else {
        return findings;
    };
    if let Err(error) = locate(dependency, reader.settings, reader.target) {
        findings.push(Check::Pins.problem_from(&error));
    }

    let tool = &used.tool;
    let Ok(Some((nearest, pinned_in))) = reader.nearest_pin(&root.path, tool) else {
        return findings;
    };
    if let Origin::Variable(name) = &dependency.pin.origin
        && !dependency.pin.request.overlaps(&nearest.request)
    {
        let message = overrides(tool, &dependency.pin, &nearest);
        let fix = format!("unset {name}, unless that is meant");
        findings.push(Check::Pins.warning(message, fix));
    }

    for neighbour in reader.pins_in(pinned_in, tool).flatten() {
        if !nearest.request.overlaps(&neighbour.request) {
            let message = overrides(tool, &nearest, &neighbour);
            let fix = "make the two agree, or remove one: \
                       teammates with another manager run the other version";
            findings.push(Check::Pins.problem(message, fix));
        }
    }
    findings
}

fn overrides(tool: &Tool, winner: &Pin, loser: &Pin) -> String {
    format!(
        "{tool} {}, {}, overrides {}, {}",
        winner.request, winner.origin, loser.request, loser.origin
    )
}

/// Finds the first of a root's links to a provider that has left the store.
fn broken_link(root: &Root) -> Option<Finding> {
    for (link, target) in Links::in_data_dir(&root.data_dir).current(&root.path) {
        if !link.exists() {
            let message = format!(
                "{} links to {}, which is gone",
                shown(&root.data_dir),
                target.display()
            );
            let fix = format!("run `{} init` in {}", root.engine, root.path.display());
            return Some(Check::BrokenLink.problem(message, fix));
        }
    }
    None
}

fn plugin_cache_of(services: &Services, engine: &Tool) -> Result<Option<PluginCache>> {
    const VARIABLE: &str = "TF_PLUGIN_CACHE_DIR";
    if let Some(folder) = services.settings.env.path(VARIABLE) {
        return Ok(Some(PluginCache {
            folder,
            setting: VARIABLE.to_owned(),
            how_to_unset: format!("unset {VARIABLE}"),
        }));
    }

    let config = services.sources.cli_config(engine)?;
    let Some((folder, location)) = &config.plugin_cache else {
        return Ok(None);
    };
    Ok(Some(PluginCache {
        folder: PathBuf::from(folder),
        setting: format!("{location}: plugin_cache_dir"),
        how_to_unset: "remove that line".to_owned(),
    }))
}

fn unsafe_cache(home: &Home, cache: &PluginCache) -> Finding {
    let harm = if is_in_provider_store(home, &cache.folder) {
        "that is iacup's own store, where Terraform would overwrite verified packages"
    } else {
        "two inits that share it can corrupt each other's providers"
    };
    let message = format!("{} is {}: {harm}", cache.setting, cache.folder.display());
    let fix = format!(
        "{}; `provider_store = true` in config.toml shares providers safely",
        cache.how_to_unset
    );
    Check::PluginCache.problem(message, fix)
}

fn is_in_provider_store(home: &Home, folder: &Path) -> bool {
    let folder = real_path(folder).unwrap_or_else(|| folder.to_owned());
    home.layers()
        .filter_map(real_path)
        .any(|layer| folder.starts_with(layer.join(PROVIDERS)))
}
