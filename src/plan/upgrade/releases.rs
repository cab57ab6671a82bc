//! The releases that a use could move to.

use std::collections::BTreeSet;

use iacup_shims::base::{ErrorKind, Result};
use iacup_shims::model::{ModuleKey, ModuleRequest, Origin, Version};
use iacup_shims::resolve::Dependency;
use iacup_shims::settings::Policy;

use super::uses::{Module, Subject, Use};
use crate::fetch::check_module;
use crate::plan::{OldEnough, ReleaseAges, first_released};
use crate::sources::{ModuleOrigin, Releases, Sources};

/// `asked` is all that is known of a tool whose definition has no list.
pub fn published(sources: &Sources, used: &Use<'_>, asked: Option<&Version>) -> Result<Releases> {
    sources.network.check_mirror_age(&used.root.policy)?;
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

pub fn of_module(
    sources: &Sources,
    Module { remote, tag, .. }: &Module,
) -> Result<BTreeSet<Version>> {
    let versions = match (&remote.origin, tag) {
        (ModuleOrigin::Registry(registry), _) => sources.modules().versions(registry),
        (ModuleOrigin::Git(source), Some(tag)) => sources
            .modules()
            .refs(source)
            .map(|refs| refs.versions(tag)),
        _ => Ok(BTreeSet::new()),
    };
    versions.map_err(|error| error.at(format!("cannot list the versions of {}", remote.key())))
}

/// What the policies of the roots that move together make of a use's releases.
pub struct Limits<'a> {
    pub policy: Policy,
    /// An upgrade may keep it, however young it is.
    pub in_use: Option<&'a Version>,
}

impl<'a> Limits<'a> {
    pub fn of(uses: impl IntoIterator<Item = &'a Use<'a>>) -> Self {
        let add = |Self { policy, in_use }, used: &'a Use<'a>| Self {
            policy: policy.and(&used.root.policy),
            in_use: in_use.max(used.current.as_ref()),
        };
        uses.into_iter().fold(
            Self {
                policy: Policy::default(),
                in_use: None,
            },
            add,
        )
    }

    /// Refuses a version that the policy forbids, whatever its age.
    pub fn check(&self, used: &Use<'_>, version: &Version) -> Result<()> {
        let asked_by = &Origin::CommandLine;
        match &used.subject {
            Subject::Pinned(it) | Subject::Provider(it) => {
                self.policy.check(&it.subject(Some(version)), asked_by)
            }
            Subject::Module(module) => {
                let key = ModuleKey {
                    address: module.used.key.address.clone(),
                    request: ModuleRequest::Unstated,
                };
                check_module(&self.policy, &key, Some(&used.label(version)), asked_by)
            }
        }
    }
}

/// The newest of `releases` that `fits`, and that the policy allows.
pub fn newest(
    sources: &Sources,
    used: &Use<'_>,
    limits @ Limits { policy, in_use }: &Limits<'_>,
    releases: &Releases,
    fits: impl Fn(&Version) -> bool,
) -> Result<OldEnough> {
    let fitting = releases
        .iter()
        .rev()
        .filter(|version| fits(version) && limits.check(used, version).is_ok());
    let candidates = Vec::from_iter(fitting.cloned());
    match &used.subject {
        Subject::Pinned(dependency) | Subject::Provider(dependency) => {
            let dependency = Dependency {
                policy: policy.clone(),
                in_use: in_use.cloned(),
                ..dependency.clone()
            };
            first_released(sources, &dependency, candidates, None)
        }
        Subject::Module(module) => match &module.remote.origin {
            ModuleOrigin::Registry(registry) => {
                ReleaseAges::of_module(sources, registry, policy, *in_use)
            }
            _ => ReleaseAges::of_tags(sources, &module.used.key.address, policy, *in_use),
        }
        .first_old_enough(&candidates),
    }
}
