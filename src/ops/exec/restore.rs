//! Mends a root whose links lead into a home that is not here, as when CI runs `init` and `apply` in two jobs.

use std::path::PathBuf;

use iacup_shims::base::{Result, shown};
use iacup_shims::model::Version;
use iacup_shims::project::dangling_provider_links;
use iacup_shims::resolve::Dependency;

use super::call::EngineCall;
use crate::store::{Usage, remember_project};
use crate::sys::concurrent;

/// Installs the locked providers whose links dangle, and links them again.
pub fn links(call: &EngineCall<'_>) -> Result<()> {
    let (EngineCall { root, engine, .. }, links) = (call, call.links());
    let mut dangling = dangling_provider_links(&root.data_dir, engine.platform);
    dangling.retain(|link| links.leads_to_a_store(link));
    // Terraform reports a broken lock file itself.
    let Ok(Some(lock)) = root.terraform_lock() else {
        return Ok(());
    };
    let mut needed = Vec::new();
    for (address, entry) in &lock.entries {
        let Ok(Some(dependency)) = root.locked_provider(address, engine) else {
            continue;
        };
        let link = links.place_of(&dependency.name.package(&entry.version, engine.platform));
        needed.extend(
            dangling
                .contains(&link)
                .then_some((dependency, &entry.version, link)),
        );
    }
    let restore = |(dependency, version, link): &(Dependency, &Version, PathBuf)| {
        let installed = call.fetch(dependency, version)?;
        dependency.check_installed(&installed)?;
        links.replace(link, &installed.folder())
    };
    let outcome: Result<()> = concurrent::map_fetching(&needed, restore)
        .into_iter()
        .collect();
    outcome.map_err(|error| {
        error.note(format!(
            "{} links to it in a home that lacks it",
            shown(&root.data_dir)
        ))
    })?;
    // The others are of versions that are no longer locked, and would bring every call here.
    for link in dangling.iter().filter(|link| !link.exists()) {
        links.remove(link)?;
    }
    remember_project(
        &call.services.store,
        &root.path,
        Usage::Linked(&root.data_dir),
    );
    Ok(())
}
