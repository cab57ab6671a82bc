//! An `init` that fails leaves the root as the tool alone would.

use anyhow::Result;
use iacup_testkit::Fault;

use super::Case;
use super::three_ways::{ThreeWays, needing};

pub const CASES: &[Case] = &[
    ("first-fails", first),
    ("upgrade-fails", upgrade),
    ("source-fails", source),
];

const DENIED: &str =
    "terraform {\n  backend \"http\" {\n    address = \"http://state.example/denied\"\n  }\n}\n";
const TOO_NEW: &str = "terraform {\n  required_version = \"> 9\"\n}\n";

fn first(root: &ThreeWays<'_>) -> Result<()> {
    root.fails("init -upgarde")?;
    for mistake in [
        TOO_NEW,
        "resource {",
        "module \"m\" {\n  source = \"./absent\"\n}\n",
    ] {
        root.write("more.tf", mistake).fails("init")?;
    }
    let [.., mirror] = root
        .write("more.tf", "")
        .write("main.tf", &needing("absent", "1.0.0"))
        .compare("init", false)?;
    mirror.says("iacup: error:");
    root.write("main.tf", &needing("a", "> 7"))
        .fails("init")
        .map(drop)
}

fn upgrade(root: &ThreeWays<'_>) -> Result<()> {
    root.succeeds("init")?.publish("a", "2.0.0");
    root.sandbox
        .vendor
        .fail_always("denied", Fault::Status(403, Vec::new()));
    root.fails("init -upgrade -upgarde")?;
    for mistake in [DENIED, TOO_NEW, "resource \"mistyped_thing\" \"it\" {}\n"] {
        root.write("more.tf", mistake).fails("init -upgrade")?;
        root.write("more.tf", "")
            .shell("rm -f .terraform/terraform.tfstate")
            .succeeds("version")?;
    }
    root.succeeds("init -upgrade").map(drop)
}

fn source(root: &ThreeWays<'_>) -> Result<()> {
    let (vendor, no_retries) = (
        &root.sandbox.vendor,
        "TF_REGISTRY_DISCOVERY_RETRY=1 TF_PROVIDER_DOWNLOAD_RETRY=1",
    );
    root.succeeds("init")?.publish("a", "2.0.0");
    for part in ["/versions", "_2.0.0_linux"] {
        vendor.fail_always(part, Fault::Status(503, Vec::new()));
        root.fails(&format!("{no_retries} init -upgrade"))?;
        vendor.release();
    }
    // The provider that could be installed stays, so the root works once the other is taken out again.
    root.shell("rm -r .terraform")
        .write("more.tf", "resource \"mistyped_thing\" \"it\" {}\n")
        .fails("init")?;
    root.write("more.tf", "").succeeds("version").map(drop)
}
