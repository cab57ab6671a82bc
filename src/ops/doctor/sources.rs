//! Whether the sources answer, and with signatures that iacup trusts. No package is downloaded.

use iacup_shims::base::ErrorKind;
use iacup_shims::model::{Origin, PackageName, Request, Tool};
use iacup_shims::resolve::{Dependency, Prefer, fixed_version};
use iacup_shims::settings::Policy;

use super::{Check, Finding};
use crate::fetch::allowed_artifact;
use crate::plan::{DependencySet, Inventory, choose_version};
use crate::sources::Sources;
use crate::sys::concurrent;

pub fn examine(sources: &Sources, inventory: &Inventory) -> Vec<Finding> {
    let (mut dependencies, host) = (DependencySet::default(), sources.settings.host);
    for root in &inventory.roots {
        let providers = root
            .providers(&root.engine_offline(&sources.settings))
            .unwrap_or_default();
        // What fails without the network is reported with the pins.
        let sound = root
            .tools_and_rulesets()
            .chain(&providers)
            .filter(|found| fixed_version(found).is_ok());
        let fetched = sound.filter(|found| !found.uses_path() && !sources.is_in_own_folder(found));
        fetched.for_each(|dependency| dependencies.add(dependency.clone(), host));
    }
    if dependencies.is_empty() {
        // Nothing here needs Terraform, so a mirror that lacks it is only worth a warning.
        let newest = Dependency::new(
            PackageName::Tool(Tool::TERRAFORM),
            Request::Latest,
            Origin::CommandLine,
            &Policy::default(),
        );
        let finding = check(sources, &newest, Prefer::Published);
        return Vec::from_iter(
            finding.map(|finding| finding.only_warning_if(sources.network.has_mirror())),
        );
    }
    let findings = concurrent::map_fetching(&dependencies.distinct(), |(dependency, _)| {
        check(sources, dependency, Prefer::Installed)
    });
    findings.into_iter().flatten().collect()
}

/// Fetches the release's checksum list and checks its signature, as an install does first.
fn check(sources: &Sources, dependency: &Dependency, prefer: Prefer<'_>) -> Option<Finding> {
    let (source, host) = (sources.of(&dependency.name), sources.settings.host);
    let outcome = choose_version(sources, dependency, Some(host), prefer).and_then(|version| {
        let package = dependency
            .name
            .package(&version, dependency.likely_build(host));
        match allowed_artifact(sources, dependency, &package, &dependency.hashes(&package))? {
            // A tool may have another build that runs here, or a hash that the user gave.
            None if dependency.is_provider() => Err(source.no_build(dependency, &version, host)),
            _ => Ok(()),
        }
    });
    outcome.err().map(|error| match error.kind() {
        ErrorKind::Untrusted | ErrorKind::UntrustedServer => {
            Check::SourceUntrusted.failed_with(&error)
        }
        ErrorKind::Denied => Check::Policy.failed_with(&error),
        _ => Check::SourceUnreachable.failed_with(&error),
    })
}
