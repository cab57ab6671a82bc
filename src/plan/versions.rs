//! Calls `select`, and fetches the list of releases when it asks for one.

use std::collections::BTreeSet;

use iacup_shims::base::{Error, Result, joined};
use iacup_shims::model::{
    Constraint, Installed, MODULE_PREFIX, ModuleRequest, Origin, Platform, Request, Version,
};
use iacup_shims::resolve::{
    Candidates, Dependency, Prefer, Selection, best_module_version, in_order_of_choice, select,
};
use iacup_shims::settings::{Policy, Settings, Subject};

use super::{OldEnough, ReleaseAges};
use crate::sources::{ModuleOrigin, RegistryModule, RemoteModule, Sources};

/// How many of the best tags may turn out to have no release.
const MOST_EMPTY_TAGS: usize = 3;

/// The version of `dependency`. With no `target`, an installed build for any platform counts as installed.
pub fn choose_version(
    sources: &Sources,
    dependency: &Dependency,
    target: Option<Platform>,
    prefer: Prefer<'_>,
) -> Result<Version> {
    let (settings, source, name) = (
        &*sources.settings,
        sources.of(&dependency.name),
        &dependency.name,
    );
    let known = Candidates {
        settings,
        target,
        published: None,
    };
    let cannot_move = |request: &Request| {
        let error = Error::new(format!("cannot move `{}` to {request}", dependency.key()));
        dependency
            .explain(error)
            .help("change the pin or the constraint first")
    };
    match (select(dependency, known, prefer)?, prefer) {
        (Selection::Version(version), _) => return Ok(version),
        (Selection::NoMatch, Prefer::Upgrade(Some(request))) => return Err(cannot_move(request)),
        _ => {}
    }
    // Offline, or behind a mirror that lacks it, an installed version is better than none.
    let installed = || {
        select(dependency, known, Prefer::Installed)
            .ok()?
            .version()
            .filter(|_| prefer == Prefer::Published)
    };
    let listed = || {
        sources
            .network
            .check_mirror_age(&dependency.policy)
            .and_then(|()| source.releases(dependency))
    };
    let releases = match listed().map_err(|error| dependency.explain(error)) {
        Err(error) if settings.config.offline => return installed().ok_or(error),
        releases => releases?,
    };
    let mut candidates = in_order_of_choice(dependency, releases.iter(), prefer);
    // A later release is younger still, so `min-required` has no second choice.
    let is_only_one = dependency.deciding_pin().request == Request::MinRequired;
    if is_only_one
        && candidates
            .first()
            .is_some_and(|oldest| dependency.minimum_age(oldest).is_some())
    {
        candidates.truncate(1);
    }
    let OldEnough { version, held_back } = first_released(sources, dependency, candidates, target)?;
    if let Some(version) = version {
        held_back
            .iter()
            .for_each(|held_back| sources.terminal.warn(held_back.describe(name)));
        return Ok(version);
    }
    if let Some(version) = installed().filter(|_| sources.network.has_mirror()) {
        return Ok(version);
    }
    if let Some(held_back) = held_back {
        let error = dependency
            .explain(held_back.refusal(name))
            .note("no older release matches");
        return Err(error.help("wait, allow an older release, or ask for that version exactly"));
    }
    // If the policy is why nothing matches, its rule is the error.
    let without_policy = Dependency {
        policy: Policy::default(),
        ..dependency.clone()
    };
    dependency
        .check_policy(in_order_of_choice(&without_policy, releases.iter(), prefer).first())?;
    match prefer {
        Prefer::Upgrade(Some(request)) => Err(cannot_move(request)),
        _ => Err(source.no_match(dependency, &releases)),
    }
}

/// The first of `candidates` that is old enough, and is not only a tag.
pub fn first_released(
    sources: &Sources,
    dependency: &Dependency,
    mut candidates: Vec<Version>,
    target: Option<Platform>,
) -> Result<OldEnough> {
    let (settings, name, ages) = (
        &sources.settings,
        &dependency.name,
        ReleaseAges::of_package(sources, dependency),
    );
    for _ in 0..MOST_EMPTY_TAGS {
        let found = ages.first_old_enough(&candidates)?;
        let Some(version) = &found.version else {
            return Ok(found);
        };
        let is_installed =
            dependency.installed(&settings.home, version, target.unwrap_or(settings.host));
        if matches!(is_installed, Ok(Some(_))) || sources.of(name).is_released(name, version)? {
            return Ok(found);
        }
        sources.terminal.warn(format!(
            "{name} {version} is tagged, but has no release; passing over it"
        ));
        candidates.retain(|candidate| candidate != version);
    }
    Ok(OldEnough::default())
}

/// The newest published version, as Terraform chooses a provider that no lock names. Terraform looks even an exact
/// constraint up in the list, and checks it against the other constraints.
pub fn choose_listed_version(
    sources: &Sources,
    dependency: &Dependency,
    target: Platform,
) -> Result<Version> {
    let (source, version) = (
        sources.of(&dependency.name),
        choose_version(sources, dependency, Some(target), Prefer::Published)?,
    );
    let is_installed = || {
        matches!(
            dependency.installed(&sources.settings.home, &version, target),
            Ok(Some(_))
        )
    };
    match source.releases(dependency) {
        Err(_) if sources.settings.config.offline && is_installed() => Ok(version),
        Err(error) => Err(error),
        Ok(releases) => {
            let is_there =
                releases.contains(&version) || (sources.network.has_mirror() && is_installed());
            if is_there && dependency.pin.request.admits(&version) {
                Ok(version)
            } else {
                Err(source.no_match(dependency, &releases))
            }
        }
    }
}

/// For a tool that is about to run with no version installed. A newer Terraform can upgrade state irreversibly, so a
/// module's constraints alone choose a version only if they have an upper bound.
pub fn choose_for_shim(sources: &Sources, dependency: &Dependency) -> Result<Version> {
    let (tool, requirements) = (&dependency.name, &dependency.requirements);
    let is_unpinned = matches!(dependency.deciding_pin().origin, Origin::Module(_));
    let unbounded = |why: &str| {
        dependency
            .explain(Error::new(format!(
                "no installed {tool} suits this module, and {why}"
            )))
            .help(format!(
                "a newer {tool} can upgrade state for good, so iacup does not guess. Choose with"
            ))
            .help(format!(
                "`iacup pin {tool}@VERSION`, or take the newest with `iacup install`"
            ))
    };
    if is_unpinned && !requirements.has_upper_bound() {
        return Err(unbounded("its constraints have no upper bound"));
    }
    let version = choose_version(
        sources,
        dependency,
        Some(sources.settings.host),
        Prefer::Installed,
    )?;
    if is_unpinned && !requirements.admits_as_written(&version) {
        return Err(unbounded("its constraints are about Terraform"));
    }
    Ok(version)
}

/// The installed package that `dependency` selects, not yet checked against any lock.
pub fn find_installed(
    settings: &Settings,
    dependency: &Dependency,
    target: Platform,
) -> Result<Option<Installed>> {
    let version = select(
        dependency,
        Candidates::installed(settings, target),
        Prefer::Installed,
    )?
    .version();
    version.map_or(Ok(None), |version| {
        dependency.installed(&settings.home, &version, target)
    })
}

/// The newest of `versions` that `constraint` and `policy` allow. An exact constraint, and the version `in_use`, are not
/// held to the minimum age.
pub fn module_version_to_take(
    sources: &Sources,
    (module, versions): (&RegistryModule, &BTreeSet<Version>),
    constraint: Option<&Constraint>,
    (policy, in_use): (&Policy, Option<&Version>),
) -> Result<OldEnough> {
    let (subject, exact) = (
        Subject::module(&module.address(), None),
        constraint.and_then(Constraint::exact),
    );
    let fitting = versions
        .iter()
        .rev()
        .filter_map(|version| best_module_version(constraint, [version]));
    let candidates =
        Vec::from_iter(fitting.filter(|version| policy.permits(&subject.in_version(version))));
    ReleaseAges::of_module(sources, module, policy, exact.as_ref().or(in_use))
        .first_old_enough(&candidates)
}

/// The newest version of a registry's module that its call allows, and `within` and `policy` too. Other modules have none.
pub fn newest_module_version(
    sources: &Sources,
    module: &RemoteModule,
    within: Option<&Constraint>,
    (policy, in_use): (&Policy, Option<&Version>),
) -> Result<Option<Version>> {
    let ModuleOrigin::Registry(registry) = &module.origin else {
        return Ok(None);
    };
    let versions = sources
        .modules()
        .versions(registry)
        .map_err(|error| error.at(format!("cannot lock {}", module.key())))?;
    let (constraint, address) = (
        Constraint::all_of(registry.constraint.iter().chain(within)),
        registry.address(),
    );
    let name = format!("{MODULE_PREFIX}{address}");
    let asked = ModuleRequest::of_constraint(constraint.as_ref());
    match module_version_to_take(
        sources,
        (registry, &versions),
        constraint.as_ref(),
        (policy, in_use),
    )? {
        OldEnough {
            version: Some(version),
            held_back,
        } => {
            held_back
                .iter()
                .for_each(|held_back| sources.terminal.warn(held_back.describe(&name)));
            return Ok(Some(version));
        }
        OldEnough {
            held_back: Some(held_back),
            ..
        } => {
            let error = held_back
                .refusal(&name)
                .note(format!("no older release matches {asked}"));
            return Err(error.help("wait, allow an older release, or give that exact `version`"));
        }
        _ => {}
    }
    if let Some(best) = best_module_version(constraint.as_ref(), &versions) {
        policy.check(
            &Subject::module(&address, None).in_version(&best),
            &format!("it is the newest that matches {asked}"),
        )?;
    }
    Err(
        Error::unavailable(format!("no version of {name} matches {asked}"))
            .note(format!(
                "the newest are: {}",
                joined(versions.iter().rev().take(5))
            ))
            .help("change its `version`"),
    )
}
