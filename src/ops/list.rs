//! `iacup list`.

use iacup_shims::base::Result;
use iacup_shims::model::{Installed, Origin, PackageName, Request, Spec, SpecName, Version};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::{Dependency, Scope};
use iacup_shims::settings::Home;
use serde::Serialize;

use super::{InstalledPackage, Services};
use crate::plan::working_root;

#[derive(Serialize)]
pub struct InstalledReport {
    pub packages: Vec<InstalledPackage>,
}

#[derive(Serialize)]
pub struct PublishedReport {
    name: PackageName,
    pub versions: Vec<Version>,
}

pub fn installed(services: &Services, spec: Option<&Spec>) -> InstalledReport {
    InstalledReport { packages: matching(&services.settings.home, spec).iter().map(InstalledPackage::of).collect() }
}

/// The installed builds that `spec` matches, or all of them.
pub(super) fn matching(home: &Home, spec: Option<&Spec>) -> Vec<Installed> {
    let builds = home.names().into_iter().flat_map(|name| home.builds(&name));
    builds.filter(|build| spec.is_none_or(|spec| spec.matches(&build.package.name, &build.package.version))).collect()
}

/// No pin or lock is read, so that the list is there to mend a broken one with.
pub fn published(Services { settings, sources, .. }: &Services, spec: &Spec) -> Result<PublishedReport> {
    let dependency = match &spec.name {
        SpecName::Package(name) => Dependency::new(name.clone(), Request::Latest, Origin::CommandLine),
        SpecName::Provider(source) => {
            let engine =
                working_root(&ProjectReader::new(settings, settings.host), Scope::User).any_engine(settings.host);
            Dependency::provider(&source.for_engine(&engine.tool), Request::Latest, Origin::CommandLine, &engine)
        }
    };
    let (releases, name) = (sources.of(&dependency.name).releases(&dependency)?, dependency.name);
    let versions = releases.iter().filter(|version| spec.matches(&name, version)).cloned().collect();
    Ok(PublishedReport { name, versions })
}
