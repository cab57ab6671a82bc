//! How the recursive commands grow with a monorepo.

use anyhow::Result;
use iacup_testkit::{Binaries, Sandbox};

use super::Setup;
use super::measure::{case, compare, time_and_memory};
use crate::e2e::TEAM;

const VERSIONS: [&str; 5] = ["1.3.9", "1.5.7", "1.7.5", "1.9.8", "1.15.5"];

pub const COMMANDS: [&str; 3] = [
    "status --recursive",
    "install --recursive",
    "lock --recursive --check",
];

/// A locked and installed repository on five versions, with half its roots pinned.
pub fn monorepo(binaries: &Binaries, roots: usize) -> Sandbox {
    let sandbox = Sandbox::new(binaries);
    sandbox.vendor.publish_all("terraform", &VERSIONS);
    sandbox.write("iacup.toml", format!("platforms = {TEAM:?}\n"));
    for (index, version) in VERSIONS.iter().cycle().take(roots).enumerate() {
        let root = format!("team-{}/root-{index}", index % 10);
        let constraint = if index % 2 == 0 {
            format!("~> {version}")
        } else {
            ">= 1.0".to_owned()
        };
        sandbox.write(
            format!("{root}/versions.tf"),
            format!("terraform {{\n  required_version = \"{constraint}\"\n}}\n"),
        );
        sandbox.write(
            format!("{root}/main.tf"),
            "resource \"terraform_data\" \"it\" {}\n",
        );
        if index % 2 == 1 {
            sandbox.write(format!("{root}/.terraform-version"), version);
        }
    }
    sandbox.iacup("lock --recursive").ok();
    sandbox.iacup("install --recursive").ok();
    sandbox
}

pub fn run(setup: &Setup) -> Result<()> {
    let sizes = [
        ("200 roots", 200),
        ("1,000 roots", 1000),
        ("2,000 roots", 2000),
    ]
    .map(|(name, roots)| (name, monorepo(&setup.binaries, roots)));
    for command in COMMANDS {
        let cases = sizes.iter().map(|(name, sandbox)| {
            case(name, move || {
                time_and_memory(sandbox, &sandbox.line("", &format!("iacup {command}")))
            })
        });
        compare(&format!("{command}, on five versions"), 5, cases.collect())?;
    }
    Ok(())
}
