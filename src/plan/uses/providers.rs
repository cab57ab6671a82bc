//! The uses of providers: those that a root's modules need, and those that `[providers]` pins.

use std::collections::BTreeSet;
use std::sync::Arc;

use iacup_shims::base::{Environment, Result};
use iacup_shims::model::ProviderAddress;
use iacup_shims::project::{RequiredProvider, RequiredProviders};
use iacup_shims::resolve::{Dependency, Engine};
use iacup_shims::settings::Settings;

use super::{Allowed, EntryId, EntryKey, Limit, LimitKind, Use, UseKind, package_use};
use crate::plan::Root;

/// A provider that a root's modules need, or that its `.terraform.lock.hcl` has.
pub struct ProviderUse {
    pub address: ProviderAddress,
    /// The constraints of the root's modules.
    pub required: RequiredProvider,
    /// Whether a module needs the provider, or one that could not be read may.
    pub is_needed: bool,
    /// The provider as `.terraform.lock.hcl` has it, with that entry's version and hashes.
    pub locked: Option<Dependency>,
    /// The provider as the constraints alone ask for it.
    pub unlocked: Dependency,
}

impl ProviderUse {
    /// The constraints of all the roots that share a lock file.
    pub fn required_by_all(uses: &[&Self]) -> RequiredProvider {
        let mut all = RequiredProvider::default();
        for constraint in uses.iter().flat_map(|used| &used.required.0) {
            if !all.0.contains(constraint) {
                all.0.push(constraint.clone());
            }
        }
        all
    }
}

/// The providers that `root` needs or locks. It fails if the code or the lock file cannot be read.
pub fn provider_addresses(root: &Root, env: &Environment) -> Result<BTreeSet<ProviderAddress>> {
    let mut addresses = BTreeSet::new();
    if let Some(lock) = root.terraform_lock()? {
        addresses.extend(lock.entries.keys().cloned());
    }
    addresses.extend(root.required_providers(env)?.providers.keys().cloned());
    Ok(addresses)
}

pub fn provider_use(
    root: &Arc<Root>,
    address: &ProviderAddress,
    engine: &Engine,
    env: &Environment,
) -> Result<Use> {
    let of_modules = root.required_providers(env)?;
    let required = of_modules.providers.get(address);
    let is_needed = required.is_some() || !of_modules.is_complete();
    let required = required.cloned().unwrap_or_default();

    let mut limits = limits_in_code(root, of_modules, address, engine, env);
    if !of_modules.is_complete()
        && let Some(limit) = limit_in_lock_file(root, address, &required)?
    {
        limits.push(limit);
    }

    let current = match root.locked_version(address)? {
        Some(version) => Some(version),
        None => required.combined().exact().cloned(),
    };
    let provider = ProviderUse {
        address: address.clone(),
        locked: root.locked_provider(address, engine)?,
        unlocked: root.unlocked_provider(address, &required, engine)?,
        required,
        is_needed,
    };
    Ok(Use {
        root: root.clone(),
        kind: UseKind::Provider(Box::new(provider)),
        current,
        limits,
        entry: EntryId {
            key: EntryKey::Provider(address.clone()),
            lock: root.terraform_lock_path().to_owned(),
        },
    })
}

/// The pins in `[providers]`. Only an engine with no lock file runs the pinned version, so only
/// there do the modules' constraints limit it.
pub fn provider_pin_uses(
    settings: &Settings,
    root: &Arc<Root>,
    engine: &Engine,
) -> Result<Vec<Use>> {
    let env = &settings.env;
    let mut uses = Vec::new();
    for pin in root.pinned_providers(engine)? {
        let address = pin.name.as_provider().cloned();
        let mut used = package_use(settings, root, pin);
        if !engine.has_lock_file()
            && let Some(address) = address
            && let Ok(of_modules) = root.required_providers(env)
        {
            let limits = limits_in_code(root, of_modules, &address, engine, env);
            used.limits.extend(limits);
        }
        uses.push(used);
    }
    Ok(uses)
}

/// The constraints on a provider, first those inside remote modules and then the repository's own.
fn limits_in_code(
    root: &Root,
    of_modules: &RequiredProviders,
    address: &ProviderAddress,
    engine: &Engine,
    env: &Environment,
) -> Vec<Limit> {
    let mut limits = Vec::new();
    for module in root.known_modules(env) {
        if let Some(constraint) = module.needs.providers.get(address)
            && !constraint.is_empty()
        {
            limits.push(Limit {
                location: module.used.location.clone(),
                allowed: Allowed::Provider(constraint.clone()),
                kind: LimitKind::InRemoteModule(module.release()),
            });
        }
    }

    for (required_address, required) in &of_modules.providers {
        if !engine.is_same_provider(address, required_address) {
            continue;
        }
        for (constraint, location) in &required.0 {
            // The root's providers include those of its remote modules, which were added above.
            let is_known = limits.iter().any(|limit| {
                limit.location == *location && limit.allowed.to_string() == constraint.to_string()
            });
            if !is_known {
                limits.push(Limit {
                    location: location.clone(),
                    allowed: Allowed::Provider(constraint.clone()),
                    kind: LimitKind::Constraint,
                });
            }
        }
    }
    limits
}

/// What the lock file's copy of the constraints has besides the `known` ones. That copy is all that
/// tells of the modules that could not be read.
fn limit_in_lock_file(
    root: &Root,
    address: &ProviderAddress,
    known: &RequiredProvider,
) -> Result<Option<Limit>> {
    let Some(lock) = root.terraform_lock()? else {
        return Ok(None);
    };
    let Some(entry) = lock.entries.get(address) else {
        return Ok(None);
    };
    let location = &lock.locations[address];

    let unexplained = entry.constraints.without(&known.combined());
    if unexplained.is_empty() {
        return Ok(None);
    }
    Ok(Some(Limit {
        location: location.clone(),
        allowed: Allowed::Provider(unexplained),
        kind: LimitKind::InLockFile,
    }))
}
