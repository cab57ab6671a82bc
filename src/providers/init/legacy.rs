//! `init` for Terraform before 0.14, which has no lock file, so that `[providers]` decides.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use iacup_shims::home::Installed;
use iacup_shims::launch::Launch;
use iacup_shims::pins::{Origin, Search};
use iacup_shims::provider::Address;
use iacup_shims::{Error, Result};

use super::links::Links;
use super::{Init, state};
use crate::install::Options;
use crate::providers::{Configuration, Want};
use crate::{concurrent, files};

pub(super) fn prepare(
    init: &Init<'_>,
    search: &Search<'_>,
    configuration: &Configuration,
    links: &Links,
    launch: &mut Launch,
) -> Result<()> {
    let (manager, engine) = (init.manager, &init.engine);
    // Before 0.13 a provider has only a name, and no namespace.
    let flat = engine.is_before(13);
    let same = |left: &Address, right: &Address| left == right || (flat && left.name() == right.name());
    let required = |address: &Address| {
        configuration.providers.iter().find(|(other, _)| same(address, other)).map(|(_, required)| required)
    };

    let mut wants = Want::of_manifests(search, init.root(), &engine.tool)?;
    let in_state = state::providers(init);
    wants.retain(|want| {
        required(&want.address).is_some() || !configuration.is_complete() || in_state.contains(&want.address)
    });
    if wants.is_empty() && !init.sealed {
        return links.clear();
    }
    let cli_config = manager.cli_config(&engine.tool);
    let unpinned: Vec<&Address> = configuration
        .providers
        .keys()
        .chain(&in_state)
        .filter(|address| !wants.iter().any(|want| same(&want.address, address)))
        .collect();
    // `-plugin-dir` is all or nothing. Before 0.13 there is another way, for when Terraform must fetch some itself.
    let exclusive = init.sealed || !flat || (unpinned.is_empty() && configuration.is_complete());
    for address in
        unpinned.into_iter().filter(|address| exclusive && !cli_config.is_in_own_folder(address, &engine.tool))
    {
        wants.push(Want::new(
            address.clone(),
            required(address).map(|required| required.combined()).unwrap_or_default(),
            Origin::CommandLine,
        ));
    }

    let install = |want: &Want| {
        let version = if want.origin == Origin::CommandLine {
            manager.newest_provider(want, engine)
        } else {
            manager.settle_provider(want, engine)
        }?;
        if let Some(required) = required(&want.address).filter(|required| !required.combined().holds_for(&version)) {
            let error = Error::new(format!("{} {version} is {}, but the module refuses it", want.address, want.origin));
            return Err(required.explain(error, Some(&version)).help("change one of them"));
        }
        Ok(manager.install_provider(want, &version, engine, Options::default())?.installed)
    };
    let packages: Vec<Installed> = concurrent::map(&wants, install).into_iter().collect::<Result<_>>()?;
    if !flat {
        links.offer(&packages, false)?;
        init.restrict_to([vec![links.mirror()], cli_config.folders()].concat(), launch);
        return Ok(());
    }
    let folder =
        if exclusive { links.flat_folder() } else { init.data_dir.join("plugins").join(engine.platform.to_string()) };
    [&folder, &links.flat_folder()].into_iter().try_for_each(|folder| links.check_inside(folder))?;
    fs::create_dir_all(links.flat_folder()).map_err(|cause| Error::io("create", &folder, &cause))?;
    let mut wanted = BTreeMap::new();
    for (want, installed) in wants.iter().zip(&packages) {
        let prefix = format!("terraform-provider-{}", want.address.name());
        let link =
            folder.join(format!("{prefix}_v{}{}", installed.package.version, engine.platform.os.executable_suffix()));
        // Of the versions that it finds, Terraform takes the newest.
        named(&folder, &format!("{prefix}_v"))
            .filter(|other| *other != link)
            .try_for_each(|other| files::remove(&other))?;
        wanted.extend(named(&installed.folder(), &prefix).min().map(|executable| (link, executable)));
    }
    links.replace_with(wanted)?;
    if exclusive {
        init.restrict_to(vec![folder], launch);
    }
    Ok(())
}

fn named(folder: &Path, prefix: &str) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(move |entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path())
}
