//! Providing the tool that a command is about to run.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{PackageName, Version};
use iacup_shims::resolve::{Dependency, Located, locate};
use iacup_shims::settings::Settings;

use crate::fetch::{FetchOptions, WantedPackage, fetch_package};
use crate::ops::Services;
use crate::plan::choose_for_shim;

/// Finds what runs for a tool on this machine, and installs it first if need be. Only a shim obeys
/// `auto_install`.
pub fn provide(services: &Services, dependency: &Dependency, for_shim: bool) -> Result<Located> {
    let settings = &services.settings;
    let known = match locate(dependency, settings, settings.host)? {
        Located::Missing(version) => Some(version),
        Located::NeedsReleaseList => None,
        ready => return Ok(ready),
    };
    if for_shim {
        check_auto_install(settings, dependency, known.as_ref())?;
    }

    let version = match known {
        Some(version) => version,
        None => choose_for_shim(&services.sources, dependency)?,
    };
    let wanted = WantedPackage::new(dependency, version, settings.host);
    let fetched = fetch_package(&services.sources, &wanted, FetchOptions::default())?;
    Ok(Located::Installed(fetched.installed))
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

    let missing = match version {
        Some(version) => format!("{} {version}", dependency.name),
        None => dependency.key().to_string(),
    };
    let problem = format!("{missing} is not installed, and automatic installation is off");
    let error = dependency.explain(Error::new(problem));
    Err(error.help("run `iacup install`"))
}

/// `TFENV_AUTO_INSTALL` and the like apply if `auto_install` is not set.
fn may_auto_install(settings: &Settings, name: &PackageName) -> Result<bool> {
    if let Some(is_allowed) = settings.config.auto_install {
        return Ok(is_allowed);
    }
    let tool = name.as_tool();
    let Some(prefix) = tool.and_then(|tool| tool.aliases().variable_prefix) else {
        return Ok(true);
    };
    let variable = format!("{prefix}_AUTO_INSTALL");
    Ok(settings.env.flag(&variable)?.unwrap_or(true))
}
