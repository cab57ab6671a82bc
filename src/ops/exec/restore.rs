//! Mends a root whose links lead into a home that is not here, as when CI runs `init` and `apply`
//! in two jobs.

use std::path::PathBuf;

use iacup_shims::base::{Result, shown};
use iacup_shims::model::Version;
use iacup_shims::project::{TerraformLock, dangling_provider_links};
use iacup_shims::resolve::Dependency;

use super::call::EngineCall;
use crate::store::{Usage, remember_project};
use crate::sys::concurrent;

/// A locked provider whose link dangles.
struct MissingProvider<'a> {
    dependency: Dependency,
    version: &'a Version,
    link: PathBuf,
}

/// Installs the locked providers whose links dangle, and links them again.
pub fn links(call: &EngineCall<'_>) -> Result<()> {
    let root = &call.root;
    let links = call.links();
    let mut dangling = dangling_provider_links(&root.data_dir, call.engine.platform);
    dangling.retain(|link| links.leads_to_a_store(link));
    let Some(lock) = call.lock_file() else {
        return Ok(());
    };

    let missing = missing_providers(call, lock, &dangling);
    for outcome in concurrent::map_fetching(&missing, |provider| restore(call, provider)) {
        if let Err(error) = outcome {
            let data_dir = shown(&root.data_dir);
            return Err(error.note(format!("{data_dir} links to it in a home that lacks it")));
        }
    }

    // A link that still dangles is of a version that is not locked. It would make the shim hand
    // every call over.
    for link in &dangling {
        if !link.exists() {
            links.remove(link)?;
        }
    }
    let usage = Usage::Linked(&root.data_dir);
    remember_project(&call.services.store, &root.path, usage);
    Ok(())
}

fn missing_providers<'a>(
    call: &EngineCall<'_>,
    lock: &'a TerraformLock,
    dangling: &[PathBuf],
) -> Vec<MissingProvider<'a>> {
    let mut missing = Vec::new();
    for (address, entry) in &lock.entries {
        let Some(dependency) = call.locked_provider(address, &call.engine) else {
            continue;
        };
        let version = &entry.version;
        let package = dependency.name.package(version, call.engine.platform);
        let link = call.links().place_of(&package);
        if dangling.contains(&link) {
            missing.push(MissingProvider {
                dependency,
                version,
                link,
            });
        }
    }
    missing
}

fn restore(call: &EngineCall<'_>, provider: &MissingProvider<'_>) -> Result<()> {
    let installed = call.fetch(&provider.dependency, provider.version)?;
    provider.dependency.check_installed(&installed)?;
    call.links().replace(&provider.link, &installed.folder())
}
