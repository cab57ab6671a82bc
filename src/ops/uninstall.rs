//! `iacup uninstall`.

use std::collections::BTreeSet;

use iacup_shims::base::{Error, Result, joined};
use iacup_shims::model::{Platform, Request, Spec, Version};
use iacup_shims::settings::Home;
use serde::Serialize;

use super::{Completed, InstalledPackage, Services};
use crate::sources::spec_matches;
use crate::store::{IfBusy, Stored};

#[derive(Default, Serialize)]
pub struct Report {
    removed: Vec<InstalledPackage>,
}

pub fn run(services: &Services, specs: &[Spec], platform: Option<Platform>) -> Completed<Report> {
    let mut removed = Vec::new();
    let mut errors = Vec::new();
    for spec in specs {
        let named = match named_by(&services.settings.home, spec, platform) {
            Ok(named) => named,
            Err(error) => {
                errors.push(error);
                continue;
            }
        };
        for stored in named {
            // The name and the row come from the receipt, which is about to go.
            let name = stored.to_string();
            let row = InstalledPackage::of(&stored);
            match stored.remove(&services.store, IfBusy::Wait) {
                Ok(_) => {
                    services.terminal.step(format!("removed {name}"));
                    removed.push(row);
                }
                Err(error) => errors.push(error),
            }
        }
    }
    Completed {
        report: Report { removed },
        errors,
        gaps: Vec::new(),
    }
}

/// What `spec` asks to remove. It is an error if that is nothing, or is several versions that the
/// SPEC did not clearly ask for.
fn named_by(home: &Home, spec: &Spec, platform: Option<Platform>) -> Result<Vec<Stored>> {
    let mut named = Stored::installed(home);
    named.retain(|stored| spec_matches(spec, stored));
    if let Some(platform) = platform {
        named.retain(|stored| stored.platform().is_none_or(|build| build == platform));
    }
    if named.is_empty() {
        let error = Error::new(format!("{} is not installed", spec.text));
        return Err(error.help("`iacup list` shows what is"));
    }

    let versions: BTreeSet<String> = named.iter().map(Stored::version).collect();
    if versions.len() > 1 && !says_which_versions(spec) {
        return Err(ambiguous(spec, versions));
    }
    Ok(named)
}

/// A version, a prefix or a constraint says which versions are meant. A bare name or a keyword
/// does not.
fn says_which_versions(spec: &Spec) -> bool {
    if let Some(module) = spec.module() {
        return module.version.is_some();
    }
    match &spec.request {
        Some(Request::Provider(constraint)) => !constraint.is_empty(),
        Some(Request::Exact(_) | Request::Prefix(_) | Request::Constraint(_)) => true,
        _ => false,
    }
}

fn ambiguous(spec: &Spec, versions: BTreeSet<String>) -> Error {
    let mut versions: Vec<String> = versions.into_iter().collect();
    versions.sort_by_cached_key(|version| version.parse::<Version>().ok());
    // No constraint admits a module's branch or commit.
    let help = if spec.module().is_some() {
        "name a version"
    } else {
        "name a version, or '@>= 0' for all"
    };
    let problem = format!("{} could mean any of {}", spec.text, joined(&versions));
    Error::new(problem).help(help)
}
