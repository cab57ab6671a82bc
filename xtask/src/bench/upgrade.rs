//! One `upgrade` of Terraform, a provider and a module in 200 roots, on a machine with an empty home.

use anyhow::Result;
use iacup_testkit::Sandbox;

use super::Setup;
use super::measure::{case, compare, time_and_memory};
use crate::e2e::TEAM;
use crate::e2e::upgrade::{COMMAND, NULL, ROOTS, TERRAFORM, write_repository};
use crate::real_tools;

pub fn run(setup: &Setup) -> Result<()> {
    let first = Sandbox::new(&setup.binaries);
    first.vendor.publish("terraform", TERRAFORM[1]);
    let program = std::fs::read(real_tools::provider("null", NULL.1[1])?)?;
    first
        .vendor
        .publish_provider_for(NULL.0, NULL.1[1], &TEAM, Some(&program));
    write_repository(&first);
    let files = first.files();
    let round = || {
        let sandbox = Sandbox::with_vendor(&setup.binaries, first.vendor.clone());
        files
            .iter()
            .for_each(|(name, bytes)| drop(sandbox.write(name, bytes)));
        time_and_memory(&sandbox, &sandbox.line("", COMMAND))
    };
    compare(
        &format!("upgrade in {ROOTS} roots, for four platforms"),
        7,
        vec![case("iacup", round)],
    )
}
