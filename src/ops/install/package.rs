//! Providing the tool that a command is about to run.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{PackageName, Version};
use iacup_shims::resolve::{Dependency, Located, locate};
use iacup_shims::settings::Settings;

use crate::fetch::{FetchOptions, WantedPackage, fetch_package};
use crate::ops::Services;
use crate::plan::choose_for_shim;

/// What runs for a tool on this machine, which is installed first if need be. Only a shim obeys `auto_install`.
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
