//! Installing one package, of any kind.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Assurance, Installed, PackageName, Sha256, Version};
use iacup_shims::resolve::{Choice, Dependency, locate};
use iacup_shims::settings::Settings;

use crate::ops::Services;
use crate::plan::{Planned, check_given_hash, choose_artifact, choose_for_shim};
use crate::sources::release_date;
use crate::store::{check_runnable, install_artifact, reserve};

#[derive(Debug, Clone, Copy, Default)]
pub struct InstallOptions {
    pub force: bool,
    pub sha256: Option<Sha256>,
}

/// An installed package, and whether this run installed it.
pub struct Outcome {
    pub installed: Installed,
    pub is_new: bool,
}

/// What runs for a tool on this machine, which is installed first if need be. Only a shim obeys `auto_install`.
pub fn provide(services: &Services, dependency: &Dependency, for_shim: bool) -> Result<Choice> {
    let settings = &services.settings;
    let known = match locate(dependency, settings, settings.host)? {
        Choice::Missing(version) => Some(version),
        Choice::NeedsReleaseList => None,
        ready => return Ok(ready),
    };
    if for_shim {
        check_auto_install(settings, dependency, known.as_ref())?;
    }
    let version = known.map_or_else(|| choose_for_shim(&services.sources, dependency), Ok)?;
    let planned = Planned::new(dependency, version, settings.host);
    Ok(Choice::Installed(
        install_package(services, &planned, InstallOptions::default())?.installed,
    ))
}

/// Refuses to let a shim install what is missing, if that is turned off.
pub fn check_auto_install(
    settings: &Settings,
    dependency: &Dependency,
    version: Option<&Version>,
) -> Result<()> {
    if may_auto_install(settings, &dependency.name)? {
        return Ok(());
    }
    let what = version.map_or_else(
        || dependency.key().to_string(),
        |version| format!("{} {version}", dependency.name),
    );
    let error = Error::new(format!(
        "{what} is not installed, and automatic installation is off"
    ));
    Err(dependency.explain(error).help("run `iacup install`"))
}

/// `TFENV_AUTO_INSTALL` and the like apply if `auto_install` is not set.
fn may_auto_install(settings: &Settings, name: &PackageName) -> Result<bool> {
    match (
        settings.config.auto_install,
        name.as_tool()
            .and_then(|tool| tool.aliases().variable_prefix),
    ) {
        (None, Some(prefix)) => Ok(settings
            .env
            .flag(&format!("{prefix}_AUTO_INSTALL"))?
            .unwrap_or(true)),
        (own, _) => Ok(own.unwrap_or(true)),
    }
}

/// Installs the build that the machine should run, unless it is there, and checks it against the project's lock.
pub fn install_package(
    services: &Services,
    planned: &Planned,
    options: InstallOptions,
) -> Result<Outcome> {
    let outcome = fetch_into_store(services, planned, options)?;
    let (installed, package) = (&outcome.installed, &outcome.installed.package);
    planned.dependency.check_locked_mode(
        &services.settings.config,
        &package.version,
        &[package.platform],
    )?;
    if let Err(error) = planned.dependency.check_installed(installed) {
        // Another command may be replacing the package, or may just have uninstalled it.
        let lock = services.store.lock_package(package).map_err(|_| error)?;
        if services.settings.home.find(package).is_none() {
            drop(lock);
            return install_package(services, planned, options);
        }
        planned.dependency.check_installed(installed)?;
    }
    if options.sha256.is_some() {
        check_given_hash(package, options.sha256, installed.receipt()?.sha256)?;
    }
    Ok(outcome)
}

/// Like `install_package`, but the caller must check the result against the lock.
pub fn fetch_into_store(
    services: &Services,
    planned: &Planned,
    options: InstallOptions,
) -> Result<Outcome> {
    let Services {
        settings,
        sources,
        store,
        network,
        terminal,
    } = services;
    let (dependency, version, target) = (&planned.dependency, &planned.version, planned.target);
    let (source, builds) = (
        sources.of(&dependency.name),
        dependency.build.candidates(target),
    );
    dependency.check_policy(Some(version))?;
    dependency.check_locked_mode(&settings.config, version, &builds)?;
    builds
        .iter()
        .for_each(|build| reserve(store, &dependency.name.package(version, *build).folder()));
    let preferred = dependency.name.package(version, builds[0]);
    // A copy that only another project's lock vouched for is not enough where a signature is the rule.
    let is_unlocked = !dependency.has_hash(&preferred) && options.sha256.is_none();
    let needs_signature = is_unlocked && source.requires_signature(&dependency.name);
    let is_unsigned = |found: &Installed| {
        found
            .receipt()
            .is_ok_and(|receipt| receipt.assurance == Assurance::GivenHash)
    };
    let replace = match settings
        .home
        .find(&preferred)
        .filter(|_| is_unlocked && !options.force)
    {
        Some(found) => {
            (needs_signature && is_unsigned(&found))
                || !source.accepts_installed(dependency, &found)?
        }
        None => options.force,
    };
    // It may have been installed before the policy came, or before its signer was trusted.
    let is_too_weak = |found: &Installed| {
        dependency.requires_signature(version)
            && found.receipt().is_ok_and(|receipt| {
                dependency
                    .check_assurance(version, receipt.assurance)
                    .is_err()
            })
    };
    let replace = replace
        || dependency
            .installed(&settings.home, version, target)?
            .as_ref()
            .is_some_and(is_too_weak);
    let already = |found: Option<Installed>| {
        found.filter(|_| !replace).map(|installed| Outcome {
            installed,
            is_new: false,
        })
    };

    if let Some(outcome) = already(dependency.installed(&settings.home, version, target)?) {
        return Ok(outcome);
    }
    // A provider may come from a `host` block or a network mirror, so its source has to be asked.
    if !dependency.is_provider() && !source.is_reachable(&preferred) {
        let error = dependency.explain(Error::new(format!(
            "{preferred} is not installed, and iacup is offline"
        )));
        return Err(error.help(
            "run `iacup install` with a network, or set IACUP_MIRROR to a directory that has it",
        ));
    }
    // With the file lock taken before the first request, only one of many processes fetches even the checksum list.
    let mut lock = store.lock_package(&preferred)?;
    if let Some(outcome) = already(dependency.installed(&settings.home, version, target)?) {
        return Ok(outcome);
    }
    let mut artifact = choose_artifact(sources, planned, options.sha256)?;
    if artifact.signed_at.is_none() && dependency.minimum_age(version).is_some() {
        // An exact pin needs no date. With one in the receipt, a floating pin elsewhere does not take it too early.
        let unknown = |error: Error| {
            terminal.warn(format!(
                "cannot record the date of {preferred}: {}",
                error.message()
            ))
        };
        artifact.published_at = release_date(sources, dependency, version)
            .map_err(unknown)
            .ok()
            .flatten();
    }
    dependency.check_locked_mode(&settings.config, version, &[artifact.package.platform])?;
    if artifact.package != preferred {
        drop(lock);
        lock = store.lock_package(&artifact.package)?;
    }
    // A provider has the CPU of its engine, which has passed this check.
    if target == settings.host && !dependency.is_provider() {
        check_runnable(store, target, &artifact.package, &lock)
            .map_err(|error| dependency.explain(error))?;
    }
    match already(settings.home.find(&artifact.package)) {
        Some(outcome) => Ok(outcome),
        None => Ok(Outcome {
            installed: install_artifact(store, network, &artifact, &lock, replace)?,
            is_new: true,
        }),
    }
}
