//! The policy and locked mode, for what has no `Dependency` to check it: a remote module, and
//! whatever is already in the store.

use std::fmt::Display;

use iacup_shims::base::{Error, ErrorKind, Location, Result};
use iacup_shims::model::ModuleKey;
use iacup_shims::settings::{Policy, Settings, Subject};
use percent_encoding::percent_decode_str;

use crate::store::Stored;

/// Refuses a module that the policy forbids. `version` is a registry's, once it is known. A Git
/// ref is in the key.
pub fn check_module(
    policy: &Policy,
    key: &ModuleKey,
    version: Option<&str>,
    asked_by: &dyn Display,
) -> Result<()> {
    match module_subject(&key.address, key.reference().or(version)) {
        Some(subject) => policy.check(&subject, asked_by),
        None => Ok(()),
    }
}

/// The note that names the line which calls a module.
pub fn used_at(location: &Location) -> String {
    format!("used at {location}")
}

/// In locked mode, refuses to take a module that no lock has as its source has it today.
pub fn check_may_take_unlocked(settings: &Settings, key: &ModuleKey) -> Result<()> {
    if !settings.config.locked {
        return Ok(());
    }
    let problem = format!("no lock covers {key}, and locked mode is on");
    Err(Error::of_kind(ErrorKind::Denied, problem)
        .help("run `iacup lock --full`, and commit the result"))
}

/// Refuses something in the store that the policy forbids, or that was verified more weakly than
/// the policy demands.
pub fn check_stored(policy: &Policy, stored: &Stored, asked_by: &dyn Display) -> Result<()> {
    let Some(subject) = stored_subject(stored) else {
        return Ok(());
    };
    policy.check(&subject, asked_by)?;
    if let Some(provenance) = stored.provenance() {
        policy.check_signature(&subject, provenance.assurance, asked_by)?;
    }
    Ok(())
}

/// The name and version by which the policy judges something in the store. A module has none if
/// it is from this machine, or if its receipt cannot be read.
pub(super) fn stored_subject(stored: &Stored) -> Option<Subject> {
    match stored {
        Stored::Package(installed) => {
            let package = &installed.package;
            Some(Subject::package(&package.name, Some(&package.version)))
        }
        Stored::Module(module) => {
            let release = module.receipt().ok()?.release;
            module_subject(&release.address, Some(&release.version))
        }
    }
}

/// The policy has no say about a repository on this machine, as it has none about a local module.
fn module_subject(address: &str, version: Option<&str>) -> Option<Subject> {
    if address.starts_with("file://") {
        return None;
    }
    let address = percent_decode_str(address).decode_utf8_lossy();
    Some(Subject::module(&address, version))
}
