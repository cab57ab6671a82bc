//! A cold install of real Terraform.

use std::sync::Arc;

use anyhow::Result;
use iacup_testkit::{Fault, Sandbox, Vendor, archives};

use super::measure::{case, compare, time_and_memory};
use super::peers::Peer;
use super::{Setup, TERRAFORM};
use crate::real_tools;

pub fn run(setup: &Setup) -> Result<()> {
    let vendor = Arc::new(Vendor::start());
    let release = vendor.publish("terraform", TERRAFORM);
    let archive = archives::zip_at_level(
        &[(
            "terraform",
            &std::fs::read(real_tools::executable("terraform", TERRAFORM)?)?,
        )],
        6,
    );
    let title = format!(
        "Cold install of Terraform {TERRAFORM}, a zip of {:.1} MB",
        archive.len() as f64 / 1e6
    );
    vendor.republish(&release, archive);

    let cold = || Sandbox::with_vendor(&setup.binaries, vendor.clone());
    let iacup = || {
        let sandbox = cold();
        time_and_memory(
            &sandbox,
            &sandbox.line(
                "",
                &format!(
                    "IACUP_MIRROR={} iacup install terraform@{TERRAFORM}",
                    vendor.mirror_url()
                ),
            ),
        )
    };
    let peer = |peer: Peer| {
        let mut sandbox = cold();
        peer.configure(&mut sandbox);
        time_and_memory(&sandbox, &peer.install(&sandbox)?)
    };
    let download = || {
        let sandbox = cold();
        time_and_memory(
            &sandbox,
            sandbox.command("/usr/bin/curl").args([
                "-fsS",
                "-o",
                "it.zip",
                &format!("{}/{}", vendor.mirror_url(), release.asset()),
            ]),
        )
    };
    let cases = || {
        vec![
            case("mise", || peer(Peer::Mise)),
            case("iacup", iacup),
            case("aqua, with one run of Terraform", || peer(Peer::Aqua)),
            case("the bare download", download),
        ]
    };
    compare(&title, 41, cases())?;
    vendor.fail_always(".zip", Fault::Throttle(20_000_000));
    compare(
        "The same at 20 MB/s",
        3,
        cases().into_iter().rev().collect(),
    )
}
