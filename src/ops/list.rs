//! `iacup list`.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{
    Installed, MODULE_PREFIX, ModuleSpec, Origin, Request, Spec, SpecName, Version,
};
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::{Dependency, Scope};
use iacup_shims::settings::Home;
use serde::Serialize;

use super::{InstalledPackage, Services};
use crate::plan::working_root;
use crate::sources::{ModuleOrigin, RemoteModule, spec_names_module};
use crate::store::StoredModule;

#[derive(Serialize)]
pub struct InstalledReport {
    pub packages: Vec<InstalledPackage>,
}

#[derive(Serialize)]
pub struct PublishedReport {
    name: String,
    pub versions: Vec<String>,
}

pub fn installed(services: &Services, spec: Option<&Spec>) -> InstalledReport {
    let (builds, modules) = (
        matching(&services.settings.home, spec),
        matching_modules(&services.settings.home, spec),
    );
    let packages = builds
        .iter()
        .map(InstalledPackage::of)
        .chain(modules.iter().map(InstalledPackage::of_module));
    InstalledReport {
        packages: packages.collect(),
    }
}

/// The stored modules that `spec` matches, or all of them.
pub(super) fn matching_modules(home: &Home, spec: Option<&Spec>) -> Vec<StoredModule> {
    let matches = |stored: &StoredModule| {
        let Some(spec) = spec else { return true };
        spec.module()
            .and_then(|spec| Some((spec, stored.receipt().ok()?.release)))
            .is_some_and(|(spec, release)| {
                spec_names_module(spec, &release.address) && spec.admits(&release.version)
            })
    };
    let mut modules = Vec::from_iter(
        home.layers()
            .flat_map(StoredModule::in_layer)
            .filter(matches),
    );
    modules.sort_by_cached_key(|stored| stored.receipt().ok().map(|receipt| receipt.release));
    modules
}

/// A registry's versions, or a repository's tags.
fn published_module(
    Services {
        settings, sources, ..
    }: &Services,
    spec: &ModuleSpec,
) -> Result<PublishedReport> {
    let engine = working_root(&ProjectReader::new(settings, settings.host), Scope::User).engine;
    let module = RemoteModule::of_module(&spec.source, None, &engine)?;
    let mut versions: Vec<String> = match &module.origin {
        ModuleOrigin::Registry(registry) => sources
            .modules()
            .versions(registry)?
            .iter()
            .map(Version::to_string)
            .collect(),
        ModuleOrigin::Git(source) => sources
            .modules()
            .refs(source)?
            .tags()
            .map(str::to_owned)
            .collect(),
        ModuleOrigin::Web(_) => {
            return Err(Error::usage("an archive has no versions")
                .help("name a registry's module, or one in Git"));
        }
    };
    versions.retain(|version| spec.admits(version));
    versions.sort_by_cached_key(|version| version.parse::<Version>().ok());
    Ok(PublishedReport {
        name: format!("{MODULE_PREFIX}{}", module.key().address),
        versions,
    })
}

/// The installed builds that `spec` matches, or all of them.
pub(super) fn matching(home: &Home, spec: Option<&Spec>) -> Vec<Installed> {
    let builds = home.names().into_iter().flat_map(|name| home.builds(&name));
    builds
        .filter(|build| {
            spec.is_none_or(|spec| spec.matches(&build.package.name, &build.package.version))
        })
        .collect()
}

/// No pin or lock is read, so that the list is there to mend a broken one with.
pub fn published(
    services @ Services {
        settings, sources, ..
    }: &Services,
    spec: &Spec,
) -> Result<PublishedReport> {
    let policy = &settings.config.policy;
    let dependency = match &spec.name {
        SpecName::Package(name) => {
            Dependency::new(name.clone(), Request::Latest, Origin::CommandLine, policy)
        }
        SpecName::Module(module) => return published_module(services, module),
        SpecName::Provider(source) => {
            let engine = working_root(&ProjectReader::new(settings, settings.host), Scope::User)
                .any_engine(settings.host);
            Dependency::provider(
                &source.for_engine(&engine.tool),
                Request::Latest,
                Origin::CommandLine,
                &engine,
                policy,
            )
        }
    };
    let (releases, name) = (
        sources.of(&dependency.name).releases(&dependency)?,
        dependency.name,
    );
    let versions = releases
        .iter()
        .filter(|version| spec.matches(&name, version))
        .map(Version::to_string)
        .collect();
    Ok(PublishedReport {
        name: name.to_string(),
        versions,
    })
}
