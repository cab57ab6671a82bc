//! The one place that picks a version, for every kind of package and every command.

use std::collections::BTreeSet;

use super::{Dependency, LockedHashes};
use crate::base::{Error, Result};
use crate::model::{
    Constraint, Installed, Origin, Pin, Platform, Request, Timestamp, Tool, Version,
};
use crate::project::LockEntry;
use crate::settings::Settings;

/// Where to look for a version that the request leaves open.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Prefer<'a> {
    /// The lock, then the store, then the newest release.
    Installed,
    /// The lock, then the newest release. A mirror or an image must not depend on what this machine has.
    Published,
    /// The newest release, or the newest that also matches this request. The lock and the user's default are ignored.
    Upgrade(Option<&'a Request>),
}

/// The versions to choose from.
#[derive(Clone, Copy)]
pub struct Candidates<'a> {
    /// The store is listed only if the request needs it, which keeps an exact pin fast.
    pub settings: &'a Settings,
    /// The machine that must be able to run an installed version. With `None`, as for a lock, a build for any platform
    /// counts, but none can stand in for the oldest release that `min-required` asks for.
    pub target: Option<Platform>,
    /// The list of releases, once it has been fetched.
    pub published: Option<&'a BTreeSet<Version>>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Selection {
    Version(Version),
    /// Call again with the list of releases.
    NeedsReleaseList,
    NoMatch,
}

impl<'a> Candidates<'a> {
    pub fn installed(settings: &'a Settings, target: Platform) -> Self {
        Self {
            settings,
            target: Some(target),
            published: None,
        }
    }
}

impl Selection {
    pub fn version(self) -> Option<Version> {
        if let Self::Version(version) = self {
            Some(version)
        } else {
            None
        }
    }
}

/// Picks the version of `dependency`. It uses no network.
pub fn select(
    dependency: &Dependency,
    known: Candidates<'_>,
    prefer: Prefer<'_>,
) -> Result<Selection> {
    dependency.check_policy(None)?;
    if let Prefer::Upgrade(within) = prefer {
        return upgrade(dependency, known, within);
    }
    if let Some(version) = fixed_version(dependency)? {
        return Ok(Selection::Version(version));
    }
    let installed = if prefer == Prefer::Installed {
        best_installed(dependency, known)?
    } else {
        None
    };
    Ok(match (installed, known.published) {
        (Some(version), _) => Selection::Version(version),
        (None, Some(published)) => {
            best_match(dependency, published).map_or(Selection::NoMatch, Selection::Version)
        }
        (None, None) => Selection::NeedsReleaseList,
    })
}

/// The best of `versions` that `dependency` admits, whatever the lock says.
pub fn best_match<'a>(
    dependency: &Dependency,
    versions: impl IntoIterator<Item = &'a Version>,
) -> Option<Version> {
    ranked(dependency, versions).into_iter().next()
}

/// The newest of a registry module's `versions`. As in Terraform, a pre-release must be asked for exactly.
pub fn best_module_version<'a>(
    constraint: Option<&Constraint>,
    versions: impl IntoIterator<Item = &'a Version>,
) -> Option<Version> {
    let admits = |version: &&Version| match constraint {
        Some(constraint) if version.is_prerelease() => constraint.exact().as_ref() == Some(version),
        Some(constraint) => constraint.admits(version),
        None => !version.is_prerelease(),
    };
    versions.into_iter().filter(admits).max().cloned()
}

/// Those of `published` that `select` would take, best first, where the request leaves the version open.
pub fn in_order_of_choice<'a>(
    dependency: &Dependency,
    published: impl IntoIterator<Item = &'a Version>,
    prefer: Prefer<'_>,
) -> Vec<Version> {
    let Prefer::Upgrade(within) = prefer else {
        return ranked(dependency, published);
    };
    let mut fitting = ranked(&for_upgrade(dependency, within), published);
    fitting.retain(|version| dependency.pin.request.admits(version));
    fitting
}

fn for_upgrade(dependency: &Dependency, within: Option<&Request>) -> Dependency {
    let default = within.map(|request| Pin {
        request: request.clone(),
        origin: Origin::CommandLine,
    });
    Dependency {
        default,
        lock: LockedHashes::None,
        ..dependency.clone()
    }
}

fn upgrade(
    dependency: &Dependency,
    known: Candidates<'_>,
    within: Option<&Request>,
) -> Result<Selection> {
    let (narrowed, prefer) = (for_upgrade(dependency, within), Prefer::Upgrade(within));
    let Some(within) = within else {
        return select(&narrowed, known, Prefer::Published);
    };
    narrowed.check_policy(within.exact())?;
    let fitting = match (within.exact(), known.published) {
        (Some(only), _) => in_order_of_choice(dependency, [only], prefer),
        (None, Some(published)) => in_order_of_choice(dependency, published, prefer),
        (None, None) => return Ok(Selection::NeedsReleaseList),
    };
    Ok(fitting
        .into_iter()
        .next()
        .map_or(Selection::NoMatch, Selection::Version))
}

/// The version, if the pin, the lock or the constraints leave only one.
pub fn fixed_version(dependency: &Dependency) -> Result<Option<Version>> {
    only_version(dependency)?
        .map(|version| dependency.check_policy(Some(&version)).map(|()| version))
        .transpose()
}

fn only_version(dependency: &Dependency) -> Result<Option<Version>> {
    let Dependency {
        name,
        pin,
        requirements,
        ..
    } = dependency;
    if let Some(exact) = pin.request.exact() {
        return Ok(Some(exact.clone()));
    }
    if let Some(LockEntry { version, .. }) = dependency.locked() {
        if pin.request.admits(version) && requirements.admits(version) {
            return Ok(Some(version.clone()));
        }
        return Err(Error::new(format!(
            "iacup.lock answers `{}` with {version}, which does not fit",
            dependency.key()
        ))
        .help(format!("run `iacup lock --upgrade {name}`")));
    }
    let request = &dependency.deciding_pin().request;
    Ok(request.exact().cloned().or_else(|| {
        let only = requirements.combined()?.exact()?;
        // OpenTofu 1.12 and later ignore `required_version` in a `.tf` file, so there a pin may go past it.
        let is_binding =
            name.as_tool() != Some(&Tool::TOFU) || matches!(pin.origin, Origin::Module(_));
        (is_binding && request.admits(&only) && requirements.admits(&only)).then_some(only)
    }))
}

fn best_installed(dependency: &Dependency, known: Candidates<'_>) -> Result<Option<Version>> {
    let (Settings { home, config, .. }, name) = (known.settings, &dependency.name);
    let wants_oldest = matches!(dependency.deciding_pin().request, Request::MinRequired);
    let Some(target) = known.target else {
        let builds = if wants_oldest {
            Vec::new()
        } else {
            home.builds(name)
        };
        let mut versions = Vec::new();
        for build in &builds {
            versions.extend(is_old_enough(dependency, build)?.then_some(&build.package.version));
        }
        return Ok(best_match(dependency, versions));
    };
    let mut versions = ranked(dependency, &home.versions(name));
    if wants_oldest {
        // Only the oldest matching release will do. The cached list names it, or else the lower bound may.
        match home
            .cached_versions(name)
            .and_then(|(_, list)| best_match(dependency, &list))
        {
            Some(oldest) => versions.retain(|version| *version <= oldest),
            None if config.offline => {}
            None => {
                let bounds = dependency
                    .requirements
                    .all
                    .iter()
                    .flat_map(|requirement| requirement.constraint.edges());
                let least = best_match(
                    dependency,
                    &bounds.chain([Version::new(0, 0, 0)]).collect::<Vec<_>>(),
                );
                versions.retain(|version| Some(version) == least.as_ref());
            }
        }
    }
    for version in versions {
        if let Some(installed) = dependency.installed(home, &version, target)?
            && is_old_enough(dependency, &installed)?
        {
            return Ok(Some(version));
        }
    }
    Ok(None)
}

/// Those of `versions` that `dependency` admits, best first.
fn ranked<'a>(
    dependency: &Dependency,
    versions: impl IntoIterator<Item = &'a Version>,
) -> Vec<Version> {
    let (pin, requirements) = (dependency.deciding_pin(), &dependency.requirements);
    let admits = |version: &&Version| {
        pin.request.admits(version)
            && requirements.admits(version)
            && dependency.check_policy(Some(version)).is_ok()
    };
    let mut fitting: Vec<Version> = versions.into_iter().filter(admits).cloned().collect();
    fitting.sort();
    if !matches!(pin.request, Request::MinRequired) {
        fitting.reverse();
    }
    if matches!(pin.origin, Origin::Module(_)) {
        // OpenTofu 1.12 would accept the module, but an author who wrote `~> 1.8.0` for it meant 1.8.
        fitting.sort_by_key(|version| !requirements.admits_as_written(version));
    }
    fitting
}

/// By the date in its receipt. One whose date was not known when it was installed counts as old enough.
fn is_old_enough(dependency: &Dependency, installed: &Installed) -> Result<bool> {
    let Some(age) = dependency.minimum_age(&installed.package.version) else {
        return Ok(true);
    };
    Ok(installed
        .receipt()?
        .released_at
        .is_none_or(|time| time.after(age) <= Timestamp::now()))
}
