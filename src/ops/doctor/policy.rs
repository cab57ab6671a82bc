//! The rules in force, and what breaks them.

use std::collections::BTreeSet;

use iacup_shims::base::ErrorKind;
use iacup_shims::model::{Installed, Origin, Request};
use iacup_shims::resolve::{Dependency, locate};
use iacup_shims::settings::{Policy, Subject};

use super::{Check, Finding};
use crate::ops::{ReportedRule, list};
use crate::plan::{Inventory, breaches_of};
use crate::sources::Sources;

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

    let policy = &settings.config.policy;
    let of_package = |installed: &Installed| {
        let (name, version) = (&installed.package.name, &installed.package.version);
        let dependency = Dependency::new(
            name.clone(),
            Request::Exact(version.clone()),
            Origin::CommandLine,
            policy,
        );
        let subject = dependency.subject(Some(version));
        let signature = |found| policy.check_signature(&subject, found, &"it is installed");
        let outcome = policy.check(&subject, &"it is installed");
        (
            outcome.and_then(|()| {
                installed
                    .receipt()
                    .map_or(Ok(()), |it| signature(it.assurance))
            }),
            format!("{name}@{version}"),
        )
    };
    let modules = list::matching_modules(&settings.home, None)
        .into_iter()
        .filter_map(|stored| {
            let release = stored.receipt().ok()?.release;
            let outcome = policy.check(
                &Subject::module(&release.address, Some(&release.version)),
                &"it is installed",
            );
            Some((
                outcome,
                format!("module:{}@{}", release.address, release.version),
            ))
        });
    for (outcome, spec) in list::matching(&settings.home, None)
        .iter()
        .map(of_package)
        .chain(modules)
    {
        if let Some(error) = outcome
            .err()
            .filter(|error| seen.insert(error.message().to_owned()))
        {
            findings.push(
                Check::Policy
                    .found(error.summary(), format!("run `iacup uninstall {spec}`"))
                    .only_warning(),
            );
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
