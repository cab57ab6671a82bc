//! Which build of its engine a root runs on a machine.

use iacup_shims::base::Result;
use iacup_shims::model::Platform;
use iacup_shims::resolve::{Engine, Prefer};

use super::{Root, choose_version};
use crate::fetch::{WantedPackage, find_artifact};
use crate::sources::Sources;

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
        let wanted = WantedPackage::new(dependency, version.clone(), machine);
        find_artifact(sources, &wanted, None)?.package.platform
    };
    Ok(Engine {
        version: Some(version),
        ..root.any_engine(platform)
    })
}
