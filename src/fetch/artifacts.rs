//! Which build of a release a machine gets, where it is, and which hash it must have.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Hashes, Package, Sha256};
use iacup_shims::resolve::Dependency;

use super::wanted::WantedPackage;
use crate::sources::Sources;
use crate::store::{Artifact, Expected};

/// The best build for the machine, checked against the policy, against `iacup.lock` and against a
/// hash `given` by the user. Locked mode does not apply, since `lock` asks about what is not
/// locked yet.
pub fn find_artifact(
    sources: &Sources,
    wanted: &WantedPackage,
    given: Option<Sha256>,
) -> Result<Artifact> {
    let dependency = &wanted.dependency;
    let source = sources.of(&dependency.name);
    let builds = wanted.builds();
    let has_checksums = source
        .url_without_checksum(&wanted.package(builds[0]))
        .map_err(|error| dependency.explain(error))?
        .is_none();

    for build in builds {
        let package = wanted.package(build);
        let trusted = match given {
            Some(hash) => Hashes::of_archives([hash]),
            None => dependency.hashes(&package),
        };
        let Some(mut artifact) = allowed_artifact(sources, dependency, &package, &trusted)? else {
            continue;
        };
        if let Expected::Archive(published) = artifact.expected {
            check_given_hash(&package, given, published)?;
            if let Some(lock) = dependency.iacup_lock() {
                lock.check(&package, published, "source")?;
            }
        }
        // The receipt then tells offline that this foreign build is the one to run.
        if artifact.published.is_empty() && build != wanted.target && !dependency.is_provider() {
            artifact.published.push(build);
        }
        return Ok(artifact);
    }

    if has_checksums {
        return Err(source.no_build(dependency, &wanted.version, wanted.target));
    }
    Err(nothing_vouches_for(wanted))
}

/// Like `find_artifact`, for a build that is about to be used, and so is held to locked mode.
pub fn find_artifact_to_install(sources: &Sources, wanted: &WantedPackage) -> Result<Artifact> {
    let config = &sources.settings.config;
    wanted
        .dependency
        .check_locked_mode(config, &wanted.version, &wanted.builds())?;
    find_artifact(sources, wanted, None)
}

/// What the source offers for `package`, held to the policy. Every package that is installed,
/// locked, mirrored or repaired is found here. `trusted` is as for `Source::artifact`.
pub fn allowed_artifact(
    sources: &Sources,
    dependency: &Dependency,
    package: &Package,
    trusted: &Hashes,
) -> Result<Option<Artifact>> {
    dependency.check_policy(Some(&package.version))?;
    sources.network.check_mirror_age(&dependency.policy)?;

    // A network mirror looks for no signature if it is given a hash. The callers compare the
    // lock's hashes afterwards.
    let looks_for_signature =
        dependency.is_provider() && dependency.requires_signature(&package.version);
    let trusted = if looks_for_signature {
        &Hashes::default()
    } else {
        trusted
    };
    let source = sources.of(&package.name);
    let Some(artifact) = source.artifact(dependency, package, trusted)? else {
        return Ok(None);
    };

    dependency.check_assurance(&package.version, artifact.provenance.assurance)?;
    Ok(Some(artifact))
}

/// Refuses a hash that differs from the one given with `--sha256`.
pub(super) fn check_given_hash(
    package: &Package,
    given: Option<Sha256>,
    found: Sha256,
) -> Result<()> {
    let Some(given) = given.filter(|given| *given != found) else {
        return Ok(());
    };
    let problem = format!("{package} does not have the hash given with --sha256");
    Err(Error::untrusted(problem)
        .note(format!("given: {given}"))
        .note(format!("found: {found}"))
        .help("check that the hash is of this platform's archive"))
}

fn nothing_vouches_for(wanted: &WantedPackage) -> Error {
    let name = &wanted.dependency.name;
    let version = &wanted.version;
    let problem = format!("{name} {version} has no published checksum, so nothing vouches for it");
    let command = format!("iacup install {name}@{version} --sha256 HEX");
    wanted
        .dependency
        .explain(Error::new(problem))
        .help(format!("give a hash that you trust with `{command}`,"))
        .help("or record today's download for the team with `iacup lock`")
}
