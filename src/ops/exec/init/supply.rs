//! The providers that iacup is sure that `init` will install. It installs those in the store
//! beforehand, and leaves every other to the engine's own installer.

use std::collections::BTreeSet;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Hashes, Installed, ProviderAddress, Version};
use iacup_shims::project::{RequiredProviders, TerraformLock};

use super::planner::{Decision, Planner};
use crate::ops::exec::call::EngineCall;
use crate::ops::exec::flags::Flags;
use crate::sources::CliConfig;
use crate::sys::concurrent;

/// What iacup has ready for one `init`, and what it leaves to the engine.
#[derive(Default)]
pub struct Supply {
    pub packages: Vec<Supplied>,
    /// The lock file as the engine would leave it, if that differs from the one there.
    pub lock: Option<TerraformLock>,
    pub left: Vec<LeftToEngine>,
    /// What the user should hear even if `init` succeeds.
    pub warnings: Vec<Error>,
}

pub struct Supplied {
    pub installed: Installed,
    /// The provider is needed and is locked with its `h1:`, so it can be linked where the engine
    /// would install it. Otherwise the engine takes it from a folder, if it wants it.
    pub is_linked: bool,
}

/// A provider that the engine must find for itself.
pub struct LeftToEngine {
    pub address: ProviderAddress,
    /// Why iacup could not supply it, if something went wrong.
    pub error: Option<Error>,
}

impl Supply {
    /// What went wrong with the providers that are left to the engine.
    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.left.iter().filter_map(|left| left.error.as_ref())
    }

    fn leave(&mut self, address: &ProviderAddress, error: Option<Error>) {
        self.left.push(LeftToEngine {
            address: address.clone(),
            error,
        });
    }
}

/// Decides on every provider that is required or locked, and installs those that iacup supplies.
pub fn plan(
    call: &EngineCall<'_>,
    flags: &Flags,
    config: &CliConfig,
    required: &RequiredProviders,
) -> Result<Supply> {
    let mut supply = Supply::default();
    let mut old_lock = TerraformLock::empty(&call.engine.tool);
    match call.root.terraform_lock() {
        Ok(None) => {}
        Ok(Some(lock)) if lock.misspelt.is_empty() => old_lock.entries = lock.entries.clone(),
        // The engine refuses the file, and says why.
        Ok(Some(_)) | Err(_) => return Ok(supply),
    }

    let planner = Planner {
        call,
        flags,
        config,
        required,
        lock: &old_lock,
        can_leave: !call.services.network.has_no_source(),
    };
    let addresses = required_or_locked(required, &old_lock);
    let decisions = concurrent::map_fetching(&addresses, |address| planner.decide(address));

    let mut new_lock = old_lock.clone();
    for (address, decision) in addresses.into_iter().zip(decisions) {
        let is_overridden = config.is_overridden(address);
        let is_required = required.providers.contains_key(address);
        match decision {
            Ok(Decision::Supply { installed, entry }) => {
                let may_be_needed = (is_required || !required.is_complete()) && !is_overridden;
                supply.packages.push(Supplied {
                    installed,
                    is_linked: may_be_needed && entry.is_some(),
                });
                if let Some(entry) = entry {
                    new_lock.entries.insert(address.clone(), *entry);
                }
            }
            Ok(Decision::Leave) => supply.leave(address, None),
            Ok(Decision::LeaveAndWarn(warning)) => {
                supply.leave(address, None);
                supply.warnings.push(warning);
            }
            // A failed check is never left to the engine, whose installer checks less and would
            // take the package.
            Err(error) if !error.is_unavailable() => return Err(error),
            Err(error) if is_required && !is_overridden && !planner.can_leave => return Err(error),
            Err(error) => supply.leave(address, Some(error)),
        }
    }

    // The engine does not write the file for the sake of `constraints` alone.
    if !versions_and_hashes(&new_lock).eq(versions_and_hashes(&old_lock)) {
        supply.lock = Some(new_lock);
    }
    Ok(supply)
}

fn required_or_locked<'a>(
    required: &'a RequiredProviders,
    lock: &'a TerraformLock,
) -> Vec<&'a ProviderAddress> {
    let mut addresses: BTreeSet<_> = required.providers.keys().collect();
    addresses.extend(lock.entries.keys());
    addresses.into_iter().collect()
}

fn versions_and_hashes(lock: &TerraformLock) -> impl Iterator<Item = (&Version, &Hashes)> {
    let entries = lock.entries.values();
    entries.map(|entry| (&entry.version, &entry.hashes))
}
