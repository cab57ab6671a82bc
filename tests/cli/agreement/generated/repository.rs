//! A generated repository: its files, the remote modules that it calls, and what is installed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use iacup_testkit::Sandbox;

use super::super::{RULESET_SOURCE, project};
use super::features::Feature;
use super::releases::{self, RemoteModule, Wave};
use crate::hcl::signed_ruleset;

#[derive(Default)]
pub struct Repository {
    pub files: BTreeMap<String, String>,
    pub roots: Vec<Root>,
    pub modules: Vec<RemoteModule>,
    /// The SPECs that a machine has installed before it comes to the repository.
    pub installed: Vec<String>,
    pub features: BTreeSet<Feature>,
}

pub struct Root {
    pub dir: String,
    pub version_from: VersionFrom,
}

/// What says which Terraform runs a root.
#[derive(Clone, Copy, PartialEq)]
pub enum VersionFrom {
    Pin,
    Constraint,
    Workflow,
}

impl Repository {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// A machine with this repository and an empty home, whose vendor has the first wave.
    pub fn check_out(&self) -> Sandbox {
        let sandbox = project();
        for (name, text) in &self.files {
            sandbox.write(name, text);
        }
        if self.has(Feature::Ruleset) {
            let plugin = signed_ruleset(RULESET_SOURCE, "1.0.0", &sandbox.vendor.signer);
            sandbox.write("lint/.tflint.hcl", plugin);
        }
        self.publish(&sandbox, Wave::First);
        sandbox
    }

    pub fn publish(&self, sandbox: &Sandbox, wave: Wave) {
        releases::publish_packages(sandbox, wave);
        if self.has(Feature::Ruleset) {
            releases::publish_linting(sandbox, wave);
        }
        for module in &self.modules {
            module.publish(sandbox, wave);
        }
    }

    /// Installs from outside the repository, where its policy does not hold. It needs both waves.
    pub fn install_beforehand(&self, sandbox: &Sandbox) {
        let install = format!("iacup install {}", self.installed.join(" "));
        sandbox.run_in(&sandbox.user, &install).ok();
    }

    /// The command that gives the repository its first lock. Only `init` reads a workflow.
    pub fn first_lock(&self) -> &'static str {
        if self.has(Feature::Workflow) {
            "init"
        } else {
            "lock --recursive --full"
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, text) in &self.files {
            writeln!(f, "--- {name}\n{text}")?;
        }
        for module in &self.modules {
            let RemoteModule { name, home, .. } = module;
            writeln!(f, "--- {name} ({home:?}), at first\n{}", module.first_code)?;
            writeln!(f, "--- {name} ({home:?}), later\n{}", module.second_code)?;
        }
        writeln!(f, "--- installed beforehand: {}", self.installed.join(" "))
    }
}
