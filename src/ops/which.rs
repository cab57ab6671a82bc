//! `iacup which`.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::Spec;
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::{Located, Query, Scope, fixed_version, locate, unit_dependency};
use serde::Serialize;

use super::install::provide;
use super::{InstalledPackage, ReportPath, Services};
use crate::fetch::{FetchOptions, WantedPackage, fetch_package};
use crate::plan::{Prefer, choose_version, find_installed, spec_dependency};
use crate::store::{Stored, Usage, remember_project};

#[derive(Serialize)]
#[serde(untagged)]
pub enum Report {
    Installed(Box<InstalledPackage>),
    OnPath {
        kind: &'static str,
        path: ReportPath,
    },
}

pub fn run(services: &Services, spec: &Spec, may_install: bool) -> Result<Report> {
    let Services {
        settings,
        sources,
        store,
        ..
    } = services;
    let (reader, host) = (ProjectReader::new(settings, settings.host), settings.host);
    let dependency = match spec.tool() {
        Ok(tool) => unit_dependency(
            &reader,
            Query {
                request: spec.request.clone(),
                ..Query::new(tool, &settings.cwd)
            },
        )?,
        Err(_) => spec_dependency(&reader, spec, Scope::User)?,
    };
    let choice = if !dependency.is_provider() {
        if may_install {
            provide(services, &dependency, false)?
        } else {
            locate(&dependency, settings, host)?
        }
    } else if may_install || find_installed(settings, &dependency, host)?.is_some() {
        let version = choose_version(sources, &dependency, Prefer::Installed(Some(host)))?;
        let wanted = WantedPackage::new(&dependency, version, host);
        Located::Installed(fetch_package(sources, &wanted, FetchOptions::default())?.installed)
    } else {
        fixed_version(&dependency)?.map_or(Located::NeedsReleaseList, Located::Missing)
    };
    if may_install {
        remember_project(store, &settings.cwd, Usage::Alone);
    }
    let missing = match choice {
        Located::Installed(installed) => {
            let row = InstalledPackage::of(&Stored::Package(installed));
            return Ok(Report::Installed(row.into()));
        }
        Located::OnPath(path) => {
            return Ok(Report::OnPath {
                kind: "system",
                path: ReportPath(path),
            });
        }
        Located::Missing(version) => format!("{} {version}", dependency.name),
        Located::NeedsReleaseList => dependency.key().to_string(),
    };
    Err(dependency
        .explain(Error::new(format!("{missing} is not installed")))
        .help("add --install, or run `iacup install`"))
}
