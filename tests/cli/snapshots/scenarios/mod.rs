//! The scenarios, and the releases and files that they share.

mod choosing_providers;
mod choosing_tools;
mod command_line;
mod engines;
mod init;
mod installing;
mod locking;
mod pinning;
mod platforms;
mod refusals;
mod setup;
mod shipping;
mod upkeep;

use iacup_testkit::executables::{header, host};
use iacup_testkit::{Release, Sandbox};

use super::harness::Transcript;
use crate::bare;

const AWS: &str = "registry.terraform.io/hashicorp/aws";
const THING: &str = "registry.corp.example/team/thing";

/// Publishes a tool, or a provider by its full address, for this machine and for darwin_arm64.
fn publish(sandbox: &Sandbox, name: &str, version: &str) -> Release {
    let platforms = ["darwin_arm64", &host()];
    match name.contains('/') {
        true => sandbox
            .vendor
            .publish_provider_for(name, version, &platforms, None),
        false => sandbox.vendor.publish_for(name, version, &platforms),
    }
}

/// A home that is set up, an empty Git repository, and a vendor with `releases`, each a name and its versions.
///
/// `../iacup` is a small stand-in for `export --with-iacup`.
fn start(releases: &[(&str, &str)]) -> Transcript {
    let sandbox = bare().set_up();
    for (name, versions) in releases {
        versions
            .split(' ')
            .for_each(|version| drop(publish(&sandbox, name, version)));
    }
    sandbox.write(".git/HEAD", "");
    sandbox.write("../iacup", header(&host()));
    Transcript::new(sandbox)
}

fn needing(source: &str, version: &str) -> String {
    let name = source.rsplit('/').next().unwrap();
    let provider = format!("{name} = {{ source = \"{source}\", version = \"{version}\" }}");
    format!("terraform {{\n  required_providers {{\n    {provider}\n  }}\n}}\n")
}

fn pinning_terraform(request: &str) -> String {
    format!("[tools]\nterraform = \"{request}\"\n")
}
