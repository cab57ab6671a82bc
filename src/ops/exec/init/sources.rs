//! Where the engine may get providers during one `init`.

use std::collections::BTreeMap;
use std::path::Path;

use iacup_shims::model::{PROVIDERS, Tool, default_registry};
use iacup_shims::project::RequiredProviders;

use super::super::on_demand::hosts_of;
use super::{EngineCall, Flags, Supply};
use crate::ops::{Links, Services};
use crate::sources::{ConfigChanges, HostServices};

pub fn config_changes(
    call: &EngineCall<'_>,
    required: &RequiredProviders,
    supply: &mut Supply,
    flags: &Flags,
    private: &Path,
) -> ConfigChanges {
    let Services {
        settings, network, ..
    } = call.services;
    let stores = || {
        settings
            .home
            .layers()
            .map(|layer| layer.join(PROVIDERS))
            .filter(|folder| folder.is_dir())
            .collect()
    };
    let packages = || supply.packages.iter().map(|supplied| &supplied.installed);
    // The engine walks all of a folder, and takes its newest version, so it gets one with only these. Without the right to
    // make links, the store itself has to do.
    let offered = Links::in_data_dir(private);
    let has_links = packages().all(|installed| {
        offered
            .replace(&offered.place_of(&installed.package), &installed.folder())
            .is_ok()
    });
    let mut changes = ConfigChanges {
        supplied: packages()
            .filter_map(|installed| installed.package.name.as_provider().cloned())
            .collect(),
        folders: if has_links {
            vec![offered.providers()]
        } else {
            stores()
        },
        registry_forbidden: call.registry_forbidden,
        ..ConfigChanges::default()
    };
    if !network.has_no_source() {
        changes.hosts = hosts_to_serve(call, required, supply, flags);
    } else if !settings.config.locked {
        // The engine does not check a package from a folder against a `zh:` hash.
        let locked = call
            .root
            .terraform_lock()
            .ok()
            .flatten()
            .filter(|_| !flags.upgrade);
        changes.not_from_last_resort = locked
            .into_iter()
            .flat_map(|lock| lock.entries.keys().cloned())
            .collect();
        changes.last_resort = stores();
    }
    changes
}

/// The registries that iacup stands in for. A `host` block replaces all of a host's services, so where modules or a
/// backend may need the others, they have to be looked up.
fn hosts_to_serve(
    call: &EngineCall<'_>,
    required: &RequiredProviders,
    supply: &mut Supply,
    flags: &Flags,
) -> BTreeMap<String, HostServices> {
    let (sources, mut hosts) = (&call.services.sources, BTreeMap::new());
    let is_locked = call.root.terraform_lock().is_ok_and(|lock| lock.is_some()) && !flags.upgrade;
    for host in hosts_of(call, required) {
        let mut left = supply
            .left
            .iter_mut()
            .filter(|(address, _)| address.host() == host)
            .map(|(_, error)| error)
            .peekable();
        let is_public = [Tool::TERRAFORM, Tool::TOFU]
            .iter()
            .any(|tool| default_registry(tool) == host);
        let has_block = sources
            .cli_config(&call.engine.tool)
            .is_ok_and(|config| config.services(&host).is_some());
        let may_get_modules = !required.is_complete() || !required.remote_calls.is_empty();
        let has_other_uses = has_block || may_get_modules || (required.has_backend && !is_public);
        // Where the engine may ask the registry itself, it does so if iacup could not, or would make a request for nothing.
        let is_idle = is_locked && left.peek().is_none() && has_other_uses;
        let errors: Vec<_> = left.collect();
        if !call.registry_forbidden
            && (has_block || is_idle || errors.iter().any(|error| error.is_some()))
        {
            continue;
        }
        match if has_other_uses {
            sources.relay(&call.engine).services(&host)
        } else {
            Ok(HostServices::new())
        } {
            Ok(services) => drop(hosts.insert(host, services)),
            Err(failure) => errors
                .into_iter()
                .for_each(|error| *error = Some(failure.error.clone())),
        }
    }
    hosts
}
