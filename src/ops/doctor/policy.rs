//! The rules in force, and what breaks them.

use std::collections::BTreeSet;

use iacup_shims::base::{Error, ErrorKind};
use iacup_shims::model::Platform;
use iacup_shims::resolve::{Dependency, locate};
use iacup_shims::settings::{Policy, Settings};

use super::finding::{Check, Finding};
use crate::fetch::check_stored;
use crate::ops::ReportedRule;
use crate::plan::{Inventory, breaches_of};
use crate::sources::Sources;
use crate::store::Stored;

pub fn rules(sources: &Sources, inventory: &Inventory) -> Vec<ReportedRule> {
    let policy = joined_policy(&sources.settings, inventory);
    policy.rules().iter().map(ReportedRule::from).collect()
}

pub fn examine(sources: &Sources, inventory: &Inventory) -> Vec<Finding> {
    let settings = &sources.settings;
    let policy = joined_policy(settings, inventory);
    if policy.paths().is_empty() {
        return Vec::new();
    }

    let mut breaches = breaches_in_roots(sources, inventory);
    if let Err(error) = sources.network.check_mirror_age(&policy)
        && error.kind() == ErrorKind::Denied
    {
        breaches.push(error);
    }

    let mut findings = Vec::new();
    for breach in &breaches {
        findings.push(Check::Policy.problem_from(breach));
    }
    findings.extend(refused_in_store(settings, &breaches));
    findings.extend(rules_for_unknown_tools(settings, &policy));
    findings
}

/// The machine's policy together with that of every root.
fn joined_policy(settings: &Settings, inventory: &Inventory) -> Policy {
    let mut policy = settings.config.policy.clone();
    for root in &inventory.roots {
        policy = policy.and(&root.policy);
    }
    policy
}

fn breaches_in_roots(sources: &Sources, inventory: &Inventory) -> Vec<Error> {
    let mut breaches = Vec::new();
    for root in &inventory.roots {
        for tool in root.tool_dependencies() {
            if let Some(refusal) = refusal_by_policy(&sources.settings, tool, root.target) {
                breaches.push(refusal);
            }
        }
        breaches.extend(breaches_of(sources, root));
    }
    breaches
}

/// The error that a tool's shim would give, if the policy alone is the cause. Locked mode refuses
/// tools too, and is reported with the pins.
fn refusal_by_policy(settings: &Settings, tool: &Dependency, target: Platform) -> Option<Error> {
    let without_policy = Dependency {
        policy: Policy::default(),
        ..tool.clone()
    };
    if locate(&without_policy, settings, target).is_err() {
        return None;
    }
    locate(tool, settings, target).err()
}

/// Finds what is installed against the machine's policy, and is not among the `reported` breaches.
fn refused_in_store(settings: &Settings, reported: &[Error]) -> Vec<Finding> {
    let mut messages = BTreeSet::new();
    for breach in reported {
        messages.insert(breach.message().to_owned());
    }

    let mut findings = Vec::new();
    for stored in Stored::installed(&settings.home) {
        if let Err(error) = check_stored(&settings.config.policy, &stored, &"it is installed")
            && messages.insert(error.message().to_owned())
        {
            let fix = format!(
                "run `iacup uninstall {}@{}`",
                stored.name(),
                stored.version()
            );
            findings.push(Check::Policy.warning(error.summary(), fix));
        }
    }
    findings
}

fn rules_for_unknown_tools(settings: &Settings, policy: &Policy) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, rule) in policy.tools_named() {
        if settings.config.find_tool(name).is_none() {
            let message = format!("{rule} names no tool that is known here");
            let fix = format!(
                "correct it, unless others define [tool.{name}]; \
                 a provider is written NAMESPACE/TYPE"
            );
            findings.push(Check::Policy.warning(message, fix));
        }
    }
    findings
}
