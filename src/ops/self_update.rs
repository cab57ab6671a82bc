//! `iacup self update`.

use iacup_shims::base::{Error, Result, real_path};
use iacup_shims::model::{Origin, PackageName, Request, Version};
use iacup_shims::resolve::Dependency;
use serde::Serialize;

use super::{Services, setup};
use crate::fetch::{WantedPackage, fetch_executable};
use crate::plan::{Prefer, choose_version};
use crate::store::{IACUP, carried_shim, place_programs};

#[derive(Serialize)]
pub struct Report {
    pub current: Version,
    pub offered: Version,
    pub updated: bool,
}

/// Moves to the `wanted` release, or to the newest. With `only_check` it changes nothing.
pub fn run(
    services: &Services,
    wanted: Option<Version>,
    allow_downgrade: bool,
    only_check: bool,
) -> Result<Report> {
    let (dependency, host) = (release_of_iacup(wanted), services.settings.host);
    let (current, offered) = (
        Version::of_iacup(),
        choose_version(&services.sources, &dependency, Prefer::Listed(host))?,
    );
    let updated = offered != current && !only_check;
    if updated {
        if offered < current && !allow_downgrade {
            return Err(Error::new(format!(
                "refusing to go back from iacup {current} to {offered}"
            ))
            .help(format!(
                "if that is what you want: iacup self update {offered} --allow-downgrade"
            )));
        }
        require_running_from_home(services)?;
        let lock = services
            .store
            .lock_package(&dependency.name.package(&offered, host))?;
        let wanted = WantedPackage {
            dependency,
            version: offered.clone(),
            target: host,
        };
        let program = fetch_executable(
            &services.sources,
            &wanted,
            services.store.stage(&lock)?.path(),
        )?;
        let (shim, tools) = (
            carried_shim(&program).unwrap_or(&program),
            setup::shimmed_tools(services, &[]),
        );
        place_programs(&services.store, &program, shim, &tools)?;
    }
    Ok(Report {
        current,
        offered,
        updated,
    })
}

pub(super) fn release_of_iacup(version: Option<Version>) -> Dependency {
    let request = version.map_or(Request::LatestPre, Request::Exact);
    Dependency::new(
        PackageName::Iacup,
        request,
        Origin::CommandLine,
        &Default::default(),
    )
}

/// Another copy may have another version than the home's, or belong to a package manager.
fn require_running_from_home(services: &Services) -> Result<()> {
    let (running, placed) = (
        setup::running_program(&services.settings)?,
        services.store.program(IACUP),
    );
    if real_path(running).is_some_and(|running| Some(running) == real_path(&placed)) {
        return Ok(());
    }
    Err(Error::new(format!(
        "only {} updates itself, and this is {}",
        placed.display(),
        running.display()
    ))
    .help("run that one, after `iacup setup` if it is missing"))
}
