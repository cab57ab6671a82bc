//! Which build of a release a machine gets.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Hashes, Package, Platform, Sha256};
use iacup_shims::resolve::{Engine, Prefer};

use super::{Planned, Root, choose_version};
use crate::sources::Sources;
use crate::store::{Artifact, Expected};

/// The best build for the machine, checked against `iacup.lock` and against a hash `given` by the user.
pub fn choose_artifact(
    sources: &Sources,
    planned: &Planned,
    given: Option<Sha256>,
) -> Result<Artifact> {
    let (dependency, version, target) = (&planned.dependency, &planned.version, planned.target);
    let (name, source) = (&dependency.name, sources.of(&dependency.name));
    let builds = dependency.build.candidates(target);
    let unlisted = source.url_without_checksum(&name.package(version, builds[0]));
    let has_checksums = unlisted
        .map_err(|error| dependency.explain(error))?
        .is_none();
    for build in builds {
        let package = name.package(version, build);
        let trusted = given.map_or_else(
            || dependency.hashes(&package),
            |hash| Hashes::of_archives([hash]),
        );
        let Some(mut artifact) = sources.artifact(dependency, &package, &trusted)? else {
            continue;
        };
        if let Expected::Archive(published) = artifact.expected {
            check_given_hash(&package, given, published)?;
            dependency
                .iacup_lock()
                .map(|lock| lock.check(&package, published, "source"))
                .transpose()?;
        }
        // The receipt then tells offline that this foreign build is the one to run.
        if artifact.published.is_empty() && build != target && !dependency.is_provider() {
            artifact.published.push(build);
        }
        return Ok(artifact);
    }
    if has_checksums {
        return Err(source.no_build(dependency, version, target));
    }
    Err(dependency
        .explain(Error::new(format!(
            "{name} {version} has no published checksum, so nothing vouches for it"
        )))
        .help(format!(
            "give a hash that you trust with `iacup install {name}@{version} --sha256 HEX`,"
        ))
        .help("or record today's download for the team with `iacup lock`"))
}

/// Refuses a hash that differs from the one given with `--sha256`.
pub fn check_given_hash(package: &Package, given: Option<Sha256>, found: Sha256) -> Result<()> {
    let Some(given) = given.filter(|given| *given != found) else {
        return Ok(());
    };
    Err(Error::untrusted(format!(
        "{package} does not have the hash given with --sha256"
    ))
    .note(format!("given: {given}"))
    .note(format!("found: {found}"))
    .help("check that the hash is of this platform's archive"))
}

/// The engine of `root` on `machine`. The source is asked only if its version or its build is not yet known.
pub fn engine_on(sources: &Sources, root: &Root, machine: Platform) -> Result<Engine> {
    let Some(dependency) = root
        .engine_dependency()
        .filter(|dependency| !dependency.uses_path())
    else {
        return Ok(root.any_engine(machine));
    };
    let version = choose_version(sources, dependency, Some(root.target), Prefer::Installed)?;
    let platform = if dependency.build.candidates(machine).len() == 1 {
        dependency.likely_build(machine)
    } else if let Some(installed) =
        dependency.installed(&sources.settings.home, &version, machine)?
    {
        installed.package.platform
    } else if dependency
        .locked()
        .is_some_and(|locked| locked.platforms.contains(&machine))
    {
        dependency.likely_build(machine)
    } else {
        choose_artifact(
            sources,
            &Planned::new(dependency, version.clone(), machine),
            None,
        )?
        .package
        .platform
    };
    Ok(Engine {
        version: Some(version),
        ..root.any_engine(platform)
    })
}
