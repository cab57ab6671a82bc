//! Serving a terragrunt unit its locked source.

use anyhow::Result;
use iacup_testkit::{Binaries, Sandbox};

use super::measure::{case, compare, time};
use super::shim::Call;
use super::{Setup, TERRAFORM, modules};
use crate::e2e::TERRAGRUNT;
use crate::real_tools;

const SOURCES: [(&str, &str); 2] = [
    ("git", "git::https://github.com/acme/vpc?ref=v1.29.0"),
    ("registry", "tfr:///acme/vpc/aws?version=1.29.0"),
];

/// A locked and installed repository with a unit for each kind of source.
pub fn with_units(binaries: &Binaries) -> Result<Sandbox> {
    let mut sandbox = Sandbox::new(binaries).set_up();
    sandbox.add_git();
    real_tools::publish(&sandbox.vendor, "terraform", TERRAFORM)?;
    real_tools::publish(&sandbox.vendor, "terragrunt", TERRAGRUNT)?;
    modules::publish(&sandbox, &["vpc"]);

    let pins = format!("[tools]\nterraform = \"{TERRAFORM}\"\nterragrunt = \"{TERRAGRUNT}\"\n");
    sandbox.write("iacup.toml", pins);
    sandbox.write(".git/HEAD", "");
    for (unit, source) in SOURCES {
        let config = format!("terraform {{\n  source = \"{source}\"\n}}\n");
        sandbox.write(format!("{unit}/terragrunt.hcl"), config);
    }
    sandbox.iacup("lock --recursive --full").ok();
    sandbox.iacup("install --recursive").ok();
    Ok(sandbox)
}

pub fn calls(sandbox: &Sandbox) -> Vec<Call> {
    const IN_EMPTY_CACHE: &str = "rm -rf .terragrunt-cache && exec terragrunt init";
    const IN_FILLED_CACHE: &str = "exec terragrunt init";

    let mut calls = Vec::new();
    for (name, unit, script) in [
        ("init, from Git into an empty cache", "git", IN_EMPTY_CACHE),
        ("init, from Git and cached", "git", IN_FILLED_CACHE),
        (
            "init, from tfr:// into an empty cache",
            "registry",
            IN_EMPTY_CACHE,
        ),
        ("init, from tfr:// and cached", "registry", IN_FILLED_CACHE),
    ] {
        let mut command = sandbox.command("/bin/sh");
        command.args(["-c", script]).current_dir(sandbox.path(unit));
        calls.push(Call { name, command });
    }
    calls
}

pub fn run(setup: &Setup) -> Result<()> {
    let sandbox = with_units(&setup.binaries)?;
    let mut cases = Vec::new();
    for Call { name, mut command } in calls(&sandbox) {
        cases.push(case(name, move || time(&mut command)));
    }
    compare(
        "a terragrunt unit with a locked source of 121 files",
        15,
        cases,
    )?;
    Ok(())
}
