//! Real programs, published through the loopback vendor and driven through the shims.

mod bootstrap;
mod complete;
mod daemon;
pub mod generated;
mod images;
mod init;
mod manual;
mod mirrors;
mod oracle;
mod pins;
pub mod providers;
mod terragrunt;
mod tools;
mod upkeep;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use iacup_testkit::{Binaries, Sandbox, Signer, Vendor};

use crate::tally::Tally;
use crate::{real_tools, workspace};

pub const TOFU: &str = "1.11.5";
pub const TERRAGRUNT: &str = "1.0.6";
pub const KUSTOMIZE: &str = "5.8.1";

pub const PROVIDERS: [(&str, &str); 3] = [("null", "3.3.0"), ("random", "3.9.0"), ("tls", "4.3.0")];
pub const TEAM: [&str; 4] = ["darwin_arm64", "linux_amd64", "linux_arm64", "windows_amd64"];

type Scenario = (&'static str, fn(&World) -> Result<()>);

/// One vendor for all scenarios, since packing a real release takes seconds.
pub struct World {
    binaries: Binaries,
    vendor: Arc<Vendor>,
    published: RefCell<BTreeSet<String>>,
}

impl World {
    pub fn new() -> Result<Self> {
        let vendor = Arc::new(Vendor::signing_with(Signer::for_any_terraform()));
        Ok(Self { binaries: workspace::build()?, vendor, published: RefCell::default() })
    }

    /// Publishes real providers of HashiCorp's in both public registries, for four platforms.
    fn publish_providers(&self) -> Result<()> {
        for (name, version) in
            PROVIDERS.into_iter().filter(|(name, _)| self.published.borrow_mut().insert(name.to_string()))
        {
            let program = std::fs::read(real_tools::provider(name, version)?)?;
            for host in ["registry.terraform.io", "registry.opentofu.org"] {
                self.vendor.publish_provider_for(&format!("{host}/hashicorp/{name}"), version, &TEAM, Some(&program));
            }
        }
        Ok(())
    }

    /// An empty home with its shims, whose vendor has these real releases.
    fn sandbox(&self, releases: &[(&str, &str)]) -> Result<Sandbox> {
        for (tool, version) in releases {
            if self.published.borrow_mut().insert(format!("{tool} {version}")) {
                real_tools::publish(&self.vendor, tool, version)?;
            }
        }
        self.vendor.release();
        self.vendor.forget_requests();
        let mut sandbox = Sandbox::with_vendor(&self.binaries, self.vendor.clone()).set_up();
        sandbox.add_system_path();
        Ok(sandbox)
    }
}

pub fn run(filter: Option<String>, native_only: bool) -> Result<()> {
    let world = World::new()?;
    let mut tally = Tally::only(filter);
    for (name, scenario) in [
        bootstrap::SCENARIOS,
        tools::SCENARIOS,
        providers::SCENARIOS,
        init::SCENARIOS,
        pins::SCENARIOS,
        terragrunt::SCENARIOS,
        complete::SCENARIOS,
        generated::SCENARIOS,
        mirrors::SCENARIOS,
        images::SCENARIOS,
        upkeep::SCENARIOS,
    ]
    .concat()
    {
        if native_only && name == images::CROSS_BUILT {
            tally.skip(name, "it needs a release build for another CPU");
            continue;
        }
        tally.check(name, || scenario(&world));
    }
    tally.finish("e2e")
}
