//! Whether the sources answer, and with signatures that iacup trusts. No package is downloaded.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::pins::Search;
use iacup_shims::platform::Platform;
use iacup_shims::tool::Tool;
use iacup_shims::version::{Request, Version};
use iacup_shims::{Error, Result};

use super::{Check, Finding};
use crate::concurrent;
use crate::manager::Manager;
use crate::project::Survey;
use crate::providers::{Engine, Want};

pub fn examine(manager: &Manager, search: &Search<'_>, survey: &Survey) -> Vec<Finding> {
    let context = &manager.context;
    let demands: Vec<_> = survey.needs().filter_map(|need| need.demand.as_ref().ok()).collect();
    // A demand that fails without the network is reported with the pins.
    let sound = demands.iter().filter(|demand| demand.fixed_version().is_ok());
    let sound: Vec<_> = sound.filter(|demand| demand.deciding_pin().request != Request::System).collect();
    let mut releases = BTreeSet::new();
    let mut errors = Vec::new();
    for demand in &sound {
        match manager.version_of(demand) {
            Ok(version) => drop(releases.insert((demand.tool.clone(), version, demand.likely_build(context.host)))),
            Err(error) => errors.push(error),
        }
    }
    let releases = Vec::from_iter(releases);
    let outcomes = concurrent::map(&releases, |(tool, version, platform)| release(manager, tool, version, *platform));
    errors.extend(outcomes.into_iter().filter_map(Result::err));

    let mut providers = BTreeMap::new();
    for directory in &survey.directories {
        let engine = Engine::offline(context, &directory.engine, directory.engine_demand());
        for want in Want::of_directory(search, &directory.path, &engine).unwrap_or_default() {
            if !manager.cli_config(&engine.tool).is_in_own_folder(&want.address, &engine.tool) {
                providers.insert((want.address.clone(), want.version.clone(), engine.platform), (want, engine.clone()));
            }
        }
    }
    let providers: Vec<_> = providers.into_values().collect();
    let outcomes = concurrent::map(&providers, |(want, engine)| {
        let package = want.product().package(&manager.settle_provider(want, engine)?, engine.platform);
        manager.provider_artifact(want, &package, &engine.tool)
    });
    errors.extend(outcomes.into_iter().filter_map(Result::err));

    let mut findings: Vec<Finding> = errors.iter().map(classify).collect();
    if sound.is_empty() && providers.is_empty() {
        // Nothing here needs Terraform, and a mirror need not carry it.
        let failure = newest_terraform(manager).err();
        findings.extend(failure.map(|error| classify(&error).only_warning_if(manager.network.has_mirror())));
    }
    findings
}

/// Fetches the release's checksum list and checks its signature, as an install does first.
fn release(manager: &Manager, tool: &Tool, version: &Version, platform: Platform) -> Result<()> {
    manager.release(tool, version)?.hash(platform).map(drop)
}

fn newest_terraform(manager: &Manager) -> Result<()> {
    let published = manager.published_versions(&Tool::TERRAFORM)?;
    let newest = published.iter().rfind(|version| !version.is_prerelease());
    newest.map_or(Ok(()), |version| release(manager, &Tool::TERRAFORM, version, manager.context.host))
}

/// Anything but a refused certificate, signature or key means that the source does not give what is asked of it.
fn classify(error: &Error) -> Finding {
    let message = error.message().to_ascii_lowercase();
    let is_trust = ["certificate", "signature", "fingerprint", "trust "].iter().any(|word| message.contains(word));
    if is_trust { Check::SourceUntrusted } else { Check::SourceUnreachable }.failed_with(error)
}
