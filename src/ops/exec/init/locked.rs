//! `init` for OpenTofu and for Terraform from 0.14, where `.terraform.lock.hcl` decides.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::base::{Error, Result, shown};
use iacup_shims::model::{
    Hashes, Installed, Origin, PackageName, Pin, ProviderAddress, Request, Tool, default_registry,
};
use iacup_shims::project::{RequiredProviders, TERRAFORM_LOCK, TerraformLock, TerraformLockEntry};
use iacup_shims::resolve::{Dependency, Prefer};

use super::Init;
use crate::plan::{choose_version, find_installed, providers_in_state};
use crate::sources::InstallationMethod;
use crate::sys::{concurrent, files};

type Providers = Vec<(ProviderAddress, Dependency)>;

/// The packages to link, each of which the lock file now has the `h1:` of.
pub(super) fn serve(init: &Init<'_>, required: &RequiredProviders) -> Result<Vec<Installed>> {
    // Terraform reports a broken lock file itself.
    let Ok(found) = init.root.terraform_lock() else { return Ok(Vec::new()) };
    let before = found.cloned().unwrap_or_else(|| TerraformLock::empty(&init.engine.tool));
    let providers = providers_to_serve(init, required, &before);
    let outcomes = concurrent::map(&providers, |(address, dependency)| serve_one(init, address, dependency, &before));

    let (mut served, mut lock) = (Vec::new(), before.clone());
    for ((address, _), outcome) in providers.iter().zip(outcomes) {
        match outcome {
            Ok(Some((installed, entry))) => {
                served.push(installed);
                lock.entries.insert(address.clone(), entry);
            }
            Ok(None) => {}
            Err(error) => {
                let is_needed = required.providers.contains_key(address) || !before.entries.contains_key(address);
                init.leave_to_engine(address, error, is_needed)?;
            }
        }
    }
    if lock.entries != before.entries {
        // From a local folder Terraform would record one hash; from the registry, these. It too replaces a link, so
        // the other roots that share the file keep their versions.
        let replacement = files::Replacement::begin_over_link(&init.root.path.join(TERRAFORM_LOCK));
        match replacement.and_then(|file| file.write(&lock.render())?.commit()) {
            Err(_) if !init.registry_forbidden => return Ok(Vec::new()),
            outcome => outcome?,
        }
    }
    if init.registry_forbidden && found.is_none() && !init.services.settings.config.locked {
        served.extend(others_in_store(init, &lock));
    }
    Ok(served)
}

/// The locked providers, and the unlocked ones for which it is certain what Terraform would choose.
fn providers_to_serve(init: &Init<'_>, required: &RequiredProviders, lock: &TerraformLock) -> Providers {
    let (tool, flags) = (&init.engine.tool, &init.flags);
    // With no registry there is no other source, so iacup chooses from what it knows. Terraform checks the choice.
    let may_choose = !flags.readonly && (required.is_complete() || init.registry_forbidden);
    let unlocked = |address: &ProviderAddress| init.unlocked(address, required.providers.get(address));
    let mut providers = BTreeMap::new();
    for address in lock.entries.keys().filter(|_| may_choose || !flags.upgrade) {
        let is_terraforms = *tool == Tool::TOFU && address.host() == default_registry(&Tool::TERRAFORM);
        if !is_terraforms || required.providers.contains_key(address) {
            let locked = init.root.locked_provider(address, &init.engine).filter(|_| !flags.upgrade);
            providers.insert(address.clone(), locked.unwrap_or_else(|| unlocked(address)));
        }
    }
    let in_state =
        if may_choose { providers_in_state(&init.root, &init.services.settings.env) } else { BTreeSet::new() };
    for address in
        required.providers.keys().chain(&in_state).filter(|address| may_choose && !lock.entries.contains_key(address))
    {
        let mut dependency = unlocked(address);
        // OpenTofu keeps the versions of a lock file that Terraform wrote.
        let entry = address.in_other_registry().and_then(|other| lock.entries.get(&other));
        if let Some(entry) = entry.filter(|_| address.host() == default_registry(&Tool::TOFU) && !flags.upgrade) {
            if !init.registry_forbidden {
                continue;
            }
            dependency.default = Some(Pin { request: Request::Exact(entry.version.clone()), origin: Origin::Path });
        }
        providers.insert(address.clone(), dependency);
    }
    let cli_config = init.services.sources.cli_config(tool);
    providers.retain(|address, dependency| {
        let is_ours = match cli_config.method_for(address, tool) {
            Some(InstallationMethod::Folder(_)) => false,
            Some(_) => true,
            None => init.registry_forbidden,
        };
        // A locked version that the module no longer allows is an error for Terraform to report.
        let fixed = dependency.deciding_pin().request.exact().zip(required.providers.get(address));
        let fits = fixed.is_none_or(|(version, required)| required.combined().holds_for(version));
        // Terraform 1.15 drops an overridden provider from the lock file, while the others go on installing it.
        is_ours && fits && (init.registry_forbidden || !cli_config.is_overridden(address))
    });
    providers.into_iter().collect()
}

/// The package and its lock entry, or `None` to leave it to Terraform.
fn serve_one(
    init: &Init<'_>,
    address: &ProviderAddress,
    dependency: &Dependency,
    lock: &TerraformLock,
) -> Result<Option<(Installed, TerraformLockEntry)>> {
    let version = choose_version(&init.services.sources, dependency, Some(init.root.target), Prefer::Published)?;
    let kept = lock.entries.get(address).filter(|entry| entry.version == version);
    let locked = kept.and_then(|_| init.root.locked_provider(address, &init.engine));
    let installed = init.fetch(locked.as_ref().unwrap_or(dependency), &version)?;
    let receipt = installed.receipt()?;
    if let Some(Err(error)) = locked.map(|locked| locked.check_installed(&installed)) {
        // Terraform refuses it too, with the message and exit status that its callers expect.
        return if init.registry_forbidden { Err(error) } else { Ok(None) };
    }
    let mut entry = kept.cloned().unwrap_or_else(|| {
        let constraints = if let Request::Provider(constraints) = &dependency.pin.request {
            constraints.clone()
        } else {
            Default::default()
        };
        TerraformLockEntry { version, constraints, hashes: Hashes::default() }
    });
    if !entry.hashes.has_tree(receipt.tree) {
        if init.flags.readonly {
            let (file, package) = (shown(&init.root.path.join(TERRAFORM_LOCK)), &installed.package);
            return Err(Error::unavailable(format!("{file} has no h1: hash for {package}, and may not be changed"))
                .help(format!("run `iacup lock --platform {}`, and commit the result", package.platform)));
        }
        entry.hashes.add(&receipt);
    }
    Ok(Some((installed, entry)))
}

/// With no lock file, a remote state may need providers that no module names. So every installed one is offered.
fn others_in_store(init: &Init<'_>, lock: &TerraformLock) -> Vec<Installed> {
    let (settings, names) = (&init.services.settings, init.services.settings.home.names());
    let addresses =
        names.iter().filter_map(PackageName::as_provider).filter(|address| !lock.entries.contains_key(address));
    addresses
        .filter_map(|address| find_installed(settings, &init.unlocked(address, None), settings.host).ok()?)
        .collect()
}
