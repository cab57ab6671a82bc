//! The rules in force, and what breaks them.

use std::collections::BTreeSet;

use iacup_shims::base::ErrorKind;
use iacup_shims::resolve::{Dependency, locate};
use iacup_shims::settings::Policy;

use super::{Check, Finding};
use crate::fetch::check_stored;
use crate::ops::ReportedRule;
use crate::plan::{Inventory, breaches_of};
use crate::sources::Sources;
use crate::store::Stored;

fn all_of(sources: &Sources, inventory: &Inventory) -> Policy {
    inventory
        .roots
        .iter()
        .fold(sources.settings.config.policy.clone(), |all, root| {
            all.and(&root.policy)
        })
}

pub fn rules(sources: &Sources, inventory: &Inventory) -> Vec<ReportedRule> {
    all_of(sources, inventory)
        .rules()
        .iter()
        .map(ReportedRule::from)
        .collect()
}

pub fn examine(sources: &Sources, inventory: &Inventory) -> Vec<Finding> {
    let (settings, all, mut breaches) = (&sources.settings, all_of(sources, inventory), Vec::new());
    if all.paths().is_empty() {
        return Vec::new();
    }
    for root in &inventory.roots {
        // Locked mode refuses too, and is reported with the pins.
        let is_by_policy = |tool: &&Dependency| {
            locate(
                &Dependency {
                    policy: Policy::default(),
                    ..(*tool).clone()
                },
                settings,
                root.target,
            )
            .is_ok()
        };
        let of_tools = root.tool_dependencies().filter(is_by_policy);
        breaches.extend(of_tools.filter_map(|tool| locate(tool, settings, root.target).err()));
        breaches.extend(breaches_of(sources, root));
    }
    breaches.extend(
        sources
            .network
            .check_mirror_age(&all)
            .err()
            .filter(|error| error.kind() == ErrorKind::Denied),
    );
    let mut seen = BTreeSet::from_iter(breaches.iter().map(|error| error.message().to_owned()));
    let mut findings = Vec::from_iter(
        breaches
            .iter()
            .map(|error| Check::Policy.failed_with(error)),
    );

    for stored in Stored::installed(&settings.home) {
        if let Err(error) = check_stored(&settings.config.policy, &stored, &"it is installed")
            && seen.insert(error.message().to_owned())
        {
            let fix = format!(
                "run `iacup uninstall {}@{}`",
                stored.name(),
                stored.version()
            );
            findings.push(Check::Policy.found(error.summary(), fix).only_warning());
        }
    }
    for (name, rule) in all
        .tools_named()
        .into_iter()
        .filter(|(name, _)| settings.config.find_tool(name).is_none())
    {
        let fix = format!(
            "correct it, unless others define [tool.{name}]; a provider is written NAMESPACE/TYPE"
        );
        findings.push(
            Check::Policy
                .found(format!("{rule} names no tool that is known here"), fix)
                .only_warning(),
        );
    }
    findings
}
