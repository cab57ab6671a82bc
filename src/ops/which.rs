//! `iacup which`.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::Spec;
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::{
    Dependency, Located, Query, Scope, fixed_version, locate, unit_dependency,
};
use iacup_shims::settings::Settings;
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
    let settings = &services.settings;
    let dependency = dependency_of(settings, spec)?;
    let located = if dependency.is_provider() {
        locate_provider(services, &dependency, may_install)?
    } else if may_install {
        provide(services, &dependency, false)?
    } else {
        locate(&dependency, settings, settings.host)?
    };
    if may_install {
        remember_project(&services.store, &settings.cwd, Usage::Alone);
    }

    match located {
        Located::Installed(installed) => {
            let package = InstalledPackage::of(&Stored::Package(installed));
            Ok(Report::Installed(Box::new(package)))
        }
        Located::OnPath(path) => Ok(Report::OnPath {
            kind: "system",
            path: ReportPath(path),
        }),
        Located::Missing(version) => {
            let release = format!("{} {version}", dependency.name);
            Err(not_installed(&dependency, &release))
        }
        Located::NeedsReleaseList => Err(not_installed(&dependency, &dependency.key().to_string())),
    }
}

/// What `spec` asks for in the working directory. A tool is looked up as its shim would look it up.
fn dependency_of(settings: &Settings, spec: &Spec) -> Result<Dependency> {
    let reader = ProjectReader::new(settings, settings.host);
    let Ok(tool) = spec.tool() else {
        return spec_dependency(&reader, spec, Scope::User);
    };
    let query = Query {
        request: spec.request.clone(),
        ..Query::new(tool, &settings.cwd)
    };
    unit_dependency(&reader, query)
}

fn locate_provider(
    services: &Services,
    provider: &Dependency,
    may_install: bool,
) -> Result<Located> {
    let host = services.settings.host;
    if !may_install && find_installed(&services.settings, provider, host)?.is_none() {
        return Ok(match fixed_version(provider)? {
            Some(version) => Located::Missing(version),
            None => Located::NeedsReleaseList,
        });
    }

    // A provider that is installed is not downloaded again, but `fetch_package` still checks it.
    let version = choose_version(&services.sources, provider, Prefer::Installed(Some(host)))?;
    let wanted = WantedPackage::new(provider, version, host);
    let fetched = fetch_package(&services.sources, &wanted, FetchOptions::default())?;
    Ok(Located::Installed(fetched.installed))
}

fn not_installed(dependency: &Dependency, missing: &str) -> Error {
    dependency
        .explain(Error::new(format!("{missing} is not installed")))
        .help("add --install, or run `iacup install`")
}
