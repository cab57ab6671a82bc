//! The releases that a use could move to.

use std::collections::BTreeSet;

use iacup_shims::base::{ErrorKind, Result};
use iacup_shims::model::{Origin, Pin, Request, Version};
use iacup_shims::project::Requirements;
use iacup_shims::resolve::{Dependency, Prefer, best_match};

use super::uses::{Module, Subject, Use};
use crate::plan::choose_version;
use crate::sources::{ModuleOrigin, Releases, Sources};

/// `asked` is all that is known of a tool whose definition has no list.
pub fn published(sources: &Sources, used: &Use<'_>, asked: Option<&Version>) -> Result<Releases> {
    match &used.subject {
        Subject::Module(module) => of_module(sources, module).map(Releases::new),
        Subject::Pinned(dependency) | Subject::Provider(dependency) => {
            match (sources.of(&dependency.name).releases(dependency), asked) {
                (Err(error), Some(asked)) if error.kind() == ErrorKind::Unsupported => {
                    Ok(Releases::new([asked.clone()].into()))
                }
                (releases, _) => releases,
            }
        }
    }
}

pub fn of_module(sources: &Sources, Module { remote, tag, .. }: &Module) -> Result<BTreeSet<Version>> {
    let versions = match (&remote.origin, tag) {
        (ModuleOrigin::Registry(registry), _) => sources.modules().versions(registry),
        (ModuleOrigin::Git(source), Some(tag)) => sources.modules().refs(source).map(|refs| refs.versions(tag)),
        _ => Ok(BTreeSet::new()),
    };
    versions.map_err(|error| error.at(format!("cannot list the versions of {}", remote.key())))
}

/// The newest of `releases` that `fits`. `select` has the last word, since this machine may forbid a version.
pub fn newest(
    sources: &Sources,
    used: &Use<'_>,
    releases: &Releases,
    fits: impl Fn(&Version) -> bool,
) -> Result<Option<Version>> {
    let mut fitting = releases.iter().rev().filter(|version| fits(version));
    let (Subject::Pinned(dependency) | Subject::Provider(dependency)) = &used.subject else {
        return Ok(fitting.next().cloned());
    };
    let mut ceiling = None;
    for candidate in fitting {
        if ceiling.as_ref().is_some_and(|ceiling| candidate > ceiling) {
            continue;
        }
        // A range, and not the version itself, so that it is treated as every floating request is.
        let text = format!("{}= {candidate}", if candidate.is_prerelease() { "" } else { "<" });
        let request = if dependency.is_provider() { Request::Provider(text.parse()?) } else { text.parse()? };
        let up_to = with_request(dependency, request);
        if best_match(&up_to, [candidate]).is_some() {
            ceiling = Some(choose_version(sources, &up_to, None, Prefer::Upgrade(None))?);
        }
        if ceiling.as_ref() == Some(candidate) {
            return Ok(ceiling);
        }
    }
    Ok(None)
}

/// Refuses a version that was asked for by its number, and that this machine forbids.
pub fn check_exact(sources: &Sources, used: &Use<'_>, version: &Version) -> Result<()> {
    let (Subject::Pinned(dependency) | Subject::Provider(dependency)) = &used.subject else { return Ok(()) };
    choose_version(sources, &with_request(dependency, Request::Exact(version.clone())), None, Prefer::Upgrade(None))
        .map(drop)
}

fn with_request(dependency: &Dependency, request: Request) -> Dependency {
    let pin = Pin { request, origin: Origin::CommandLine };
    Dependency { pin, default: None, requirements: Requirements::default(), ..dependency.clone() }
}
