//! `init` for OpenTofu and for Terraform from 0.14, where `.terraform.lock.hcl` decides.

use std::collections::BTreeMap;

use iacup_shims::home::{Installed, Product};
use iacup_shims::pins::Origin;
use iacup_shims::provider::{Address, default_registry};
use iacup_shims::text::shown;
use iacup_shims::tool::Tool;
use iacup_shims::{Error, Result};

use super::{Init, state};
use crate::concurrent;
use crate::files::Replacement;
use crate::install::Options;
use crate::providers::cli_config::Way;
use crate::providers::constraint::ProviderConstraint;
use crate::providers::lock_file::{Entry, FILE_NAME, Hashes, LockFile};
use crate::providers::{Configuration, Cover, Required, Want};

/// The packages to link, each of which the lock file now has the `h1:` of.
pub(super) fn serve(init: &Init<'_>, configuration: &Configuration) -> Result<Vec<Installed>> {
    let (manager, tool) = (init.manager, &init.engine.tool);
    // Terraform says best what is wrong with a lock file.
    let Ok(found) = LockFile::read(init.root()) else { return Ok(Vec::new()) };
    let had_lock = found.is_some();
    let mut lock = found.unwrap_or_else(|| LockFile::empty(tool));
    let wants = wants(init, configuration, &lock);
    let outcomes = concurrent::map(&wants, |want| serve_one(init, want, &lock));

    let (mut served, before) = (Vec::new(), lock.entries.clone());
    for (want, outcome) in wants.iter().zip(outcomes) {
        match outcome {
            Ok(Some((installed, entry))) => {
                served.push(installed);
                lock.entries.insert(want.address.clone(), entry);
            }
            Ok(None) => {}
            Err(error) => init.give_up(
                want,
                error,
                configuration.providers.contains_key(&want.address) || !before.contains_key(&want.address),
            )?,
        }
    }
    if lock.entries != before {
        // From a local folder Terraform would record one hash; from the registry, these. It too replaces a link, so
        // the other roots that share the file keep their versions.
        let replacement = Replacement::begin_over_link(&init.root().join(FILE_NAME));
        match replacement.and_then(|file| file.write(&lock.render())?.commit()) {
            Err(_) if !init.sealed => return Ok(Vec::new()),
            outcome => outcome?,
        }
    }
    if init.sealed && !had_lock && !manager.context.config.locked {
        served.extend(others_in_store(init, &lock));
    }
    Ok(served)
}

/// The locked providers, and those that Terraform is about to choose where it is sure what it would choose.
fn wants(init: &Init<'_>, configuration: &Configuration, lock: &LockFile) -> Vec<Want> {
    let (tool, flags) = (&init.engine.tool, &init.flags);
    let required = |address: &Address| configuration.providers.get(address).map(Required::combined);
    // A sealed run has no other source, so what is known must do. Terraform checks the choice against all the modules.
    let may_choose = !flags.readonly && (configuration.is_complete() || init.sealed);
    let mut wants: BTreeMap<Address, Want> = BTreeMap::new();
    for mut want in Want::of_lock_file(lock, init.root()) {
        let is_other_tools = *tool == Tool::TOFU
            && want.address.host() == default_registry(&Tool::TERRAFORM)
            && required(&want.address).is_none();
        if is_other_tools || (flags.upgrade && !may_choose) {
            continue;
        }
        if flags.upgrade {
            want.constraint = required(&want.address).unwrap_or_default();
            want.version = None;
        }
        wants.insert(want.address.clone(), want);
    }
    let in_state = if may_choose { state::providers(init) } else { Default::default() };
    for address in configuration
        .providers
        .keys()
        .chain(&in_state)
        .filter(|address| may_choose && !lock.entries.contains_key(address))
    {
        let origin = configuration.providers.get(address).map_or(Origin::Path, Required::origin);
        let mut want = Want::new(address.clone(), required(address).unwrap_or_default(), origin);
        // OpenTofu keeps the versions of a lock file that Terraform wrote.
        let terraforms =
            format!("{}/{}/{}", default_registry(&Tool::TERRAFORM), address.namespace(), address.name()).parse().ok();
        if let Some(entry) = terraforms
            .and_then(|other| lock.entries.get(&other))
            .filter(|_| address.host() == default_registry(&Tool::TOFU) && !flags.upgrade)
        {
            if !init.sealed {
                continue;
            }
            want.version = Some(entry.version.clone());
        }
        wants.insert(address.clone(), want);
    }
    let cli_config = init.manager.cli_config(tool);
    wants.retain(|address, want| {
        let ours = match cli_config.way_for(address, tool) {
            Some(Way::Folder(_)) => false,
            Some(_) => true,
            None => init.sealed,
        };
        // A locked version that the module no longer allows is an error for Terraform to report.
        let fits = want
            .version
            .as_ref()
            .is_none_or(|version| required(address).is_none_or(|required| required.holds_for(version)));
        // Terraform 1.15 drops an overridden provider from the lock file, while the others go on installing it.
        ours && fits && (init.sealed || !cli_config.is_overridden(address))
    });
    wants.into_values().collect()
}

/// The package and its lock entry, or `None` to leave it to Terraform.
fn serve_one(init: &Init<'_>, want: &Want, lock: &LockFile) -> Result<Option<(Installed, Entry)>> {
    let manager = init.manager;
    let version = manager.fixed_or_newest_provider(want, &init.engine)?;
    let kept = lock.entries.get(&want.address).filter(|entry| entry.version == version);
    let mut want = want.clone();
    match kept {
        Some(_) => want.version = Some(version.clone()),
        None => want.cover = Cover::Nothing,
    }
    let installed = manager.store_provider(&want, &version, &init.engine, Options::default())?.installed;
    let receipt = installed.receipt()?;
    if let Err(error) = want.check(&installed.package, &receipt) {
        // Terraform refuses it too, in the words and with the status that its callers know.
        return if init.sealed { Err(error) } else { Ok(None) };
    }
    let constraints: ProviderConstraint = kept.map_or(&want.constraint, |entry| &entry.constraints).clone();
    let mut entry =
        Entry { version, constraints, hashes: kept.map_or_else(Hashes::default, |entry| entry.hashes.clone()) };
    if !entry.hashes.has_tree(receipt.tree) {
        if init.flags.readonly {
            let lacking = Error::new(format!(
                "{} has no h1: hash for {}, and may not be changed",
                shown(&init.root().join(FILE_NAME)),
                installed.package
            ));
            return Err(lacking
                .help(format!("run `iacup lock --platform {}`, and commit the result", init.engine.platform))
                .unavailable());
        }
        entry.hashes.add(&receipt);
    }
    Ok(Some((installed, entry)))
}

/// With no lock file, a remote state may need providers that no module names. All that can be done is to offer them.
fn others_in_store(init: &Init<'_>, lock: &LockFile) -> Vec<Installed> {
    let context = &init.manager.context;
    let addresses = context.home.products().into_iter().filter_map(|product| match product {
        Product::Provider(address) if !lock.entries.contains_key(&address) => Some(address),
        _ => None,
    });
    addresses
        .filter_map(|address| {
            Want::new(address, ProviderConstraint::default(), Origin::CommandLine)
                .installed(context, init.engine.platform)
        })
        .collect()
}
