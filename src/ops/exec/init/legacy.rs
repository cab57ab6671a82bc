//! `init` for Terraform before 0.14, which has no lock file, so that `[providers]` decides.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::launch::Launch;
use iacup_shims::model::{Installed, Origin, Pin, ProviderAddress};
use iacup_shims::project::RequiredProviders;
use iacup_shims::resolve::Dependency;

use super::EngineCall;
use crate::plan::{Prefer, choose_version, providers_in_state};
use crate::sources::CliConfig;
use crate::sys::{concurrent, files};

pub(super) fn prepare(
    call: &EngineCall<'_>,
    config: &CliConfig,
    required: &RequiredProviders,
    launch: &mut Launch,
) -> Result<()> {
    let links = call.links();
    let (sources, engine, host) = (
        &call.services.sources,
        &call.engine,
        call.services.settings.host,
    );
    let flat = engine.has_flat_plugin_folder();
    let is = |dependency: &Dependency, address: &ProviderAddress| {
        dependency
            .name
            .as_provider()
            .is_some_and(|own| engine.is_same_provider(own, address))
    };
    let constraints_on = |dependency: &Dependency| {
        required
            .providers
            .iter()
            .find(|(address, _)| is(dependency, address))
            .map(|(_, required)| required)
    };

    let (mut pinned, in_state) = (
        call.root.pinned_providers(engine)?,
        providers_in_state(&call.root, &call.services.settings.env),
    );
    pinned.retain(|pin| {
        let is_in_state = pin
            .name
            .as_provider()
            .is_some_and(|address| in_state.contains(address));
        constraints_on(pin).is_some() || !required.is_complete() || is_in_state
    });
    if pinned.is_empty() && !call.registry_forbidden {
        return links.clear();
    }
    let unpinned = required
        .providers
        .keys()
        .chain(&in_state)
        .filter(|address| !pinned.iter().any(|pin| is(pin, address)));
    let unpinned: Vec<_> = unpinned
        .map(|address| call.unlocked(address, constraints_on(&call.unlocked(address, None))))
        .collect();
    // `-plugin-dir` is all or nothing. A flat folder also serves when Terraform must fetch some
    // providers itself.
    let exclusive =
        call.registry_forbidden || !flat || (unpinned.is_empty() && required.is_complete());
    let unpinned = unpinned
        .into_iter()
        .filter(|provider| exclusive && !sources.is_in_own_folder(provider));
    let providers: Vec<Dependency> = pinned.into_iter().chain(unpinned).collect();

    let install = |dependency: &Dependency| {
        let Dependency {
            name,
            pin: Pin { origin, .. },
            ..
        } = dependency;
        let version = match origin {
            Origin::File(_) => choose_version(sources, dependency, Prefer::Installed(Some(host)))?,
            _ => choose_version(sources, dependency, Prefer::Listed(host))?,
        };
        if let Some(required) =
            constraints_on(dependency).filter(|required| !required.combined().holds_for(&version))
        {
            let error = Error::new(format!(
                "{name} {version} is {origin}, but the module refuses it"
            ));
            return Err(required
                .explain(error, Some(&version))
                .help("change one of them"));
        }
        let installed = call.fetch(dependency, &version)?;
        dependency.check_installed(&installed).map(|()| installed)
    };
    let packages: Vec<Installed> = concurrent::map_fetching(&providers, install)
        .into_iter()
        .collect::<Result<_>>()?;
    if !flat {
        links.offer(&packages)?;
        call.add_flags(
            launch,
            [links.mirror()]
                .into_iter()
                .chain(config.folders())
                .map(plugin_dir),
        );
        return Ok(());
    }
    let folder = if exclusive {
        links.flat_folder()
    } else {
        call.root
            .data_dir
            .join("plugins")
            .join(engine.platform.to_string())
    };
    [&folder, &links.flat_folder()]
        .into_iter()
        .try_for_each(|folder| links.check_inside(folder))?;
    fs::create_dir_all(links.flat_folder()).cannot("create", &folder)?;
    let mut wanted = BTreeMap::new();
    for installed in &packages {
        let prefix = format!(
            "terraform-provider-{}",
            installed
                .package
                .name
                .as_provider()
                .map_or("", ProviderAddress::name)
        );
        let link = folder.join(format!(
            "{prefix}_v{}{}",
            installed.package.version,
            engine.platform.os.executable_suffix()
        ));
        // Of the versions that it finds, Terraform takes the newest.
        named(&folder, &format!("{prefix}_v"))
            .filter(|other| *other != link)
            .try_for_each(|other| files::remove(&other))?;
        wanted.extend(
            named(&installed.folder(), &prefix)
                .min()
                .map(|executable| (link, executable)),
        );
    }
    links.replace_with(wanted)?;
    if exclusive {
        call.add_flags(launch, [plugin_dir(folder)]);
    }
    Ok(())
}

/// With this flag, Terraform takes providers from the folders that it names and from nowhere else.
fn plugin_dir(folder: PathBuf) -> OsString {
    [OsString::from("-plugin-dir"), folder.into()].join("=".as_ref())
}

fn named(folder: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path())
}
