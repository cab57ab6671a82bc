//! The flags and variables of `init` that no other case needs.

use anyhow::Result;

use super::Case;
use super::three_ways::{REMOTE_MODULE, ThreeWays, needing};
use crate::e2e::providers::LOCK;

pub const CASES: &[Case] = &[
    ("harmless", harmless),
    ("backend-flags", backend),
    ("module-flags", modules),
    ("folder-flags", folders),
    ("reattach", reattach),
];

fn afresh<'a>(root: &'a ThreeWays<'a>) -> &'a ThreeWays<'a> {
    root.shell(&format!("rm -rf .terraform {LOCK}"))
}

fn harmless(root: &ThreeWays<'_>) -> Result<()> {
    let variables = "TF_LOG=trace TF_LOG_CORE=info TF_LOG_PROVIDER=info TF_LOG_PATH=log TF_INPUT=0 TF_IN_AUTOMATION=1 \
        TF_REGISTRY_DISCOVERY_RETRY=2 TF_REGISTRY_CLIENT_TIMEOUT=20 TF_PROVIDER_DOWNLOAD_RETRY=1 TF_TOKEN_other_example=x \
        TF_CLOUD_ORGANIZATION=x TF_CLOUD_HOSTNAME=other.example TF_CLOUD_PROJECT=x TF_STATE_PERSIST_INTERVAL=30 \
        TF_CLI_ARGS=-no-color";
    root.succeeds("init -help")?.succeeds(&format!(
        "{variables} init -no-color -input=false -lock=false -lock-timeout=1s"
    ))?;
    // Each engine refuses some of these.
    for flags in [
        "-json",
        "-ignore-remote-version",
        "-compact-warnings -consolidate-warnings=false -consolidate-errors",
        "-enable-pluggable-state-storage-experiment -create-default-workspace=false",
        "-upgrade -lockfile=readonly",
        "--upgrade=false -lockfile readonly",
        "operand",
    ] {
        afresh(root).compare(&format!("init {flags}"), None)?;
    }
    Ok(())
}

fn backend(root: &ThreeWays<'_>) -> Result<()> {
    root.write("backend.tf", "terraform {\n  backend \"local\" {}\n}\n")
        .write("first", &root.state());
    root.succeeds("init -backend=false")?
        .succeeds("init -backend-config=path=first")?;
    root.fails("init -backend-config=path=second")?
        .succeeds("init -backend-config=path=second -migrate-state -force-copy")?;
    root.succeeds("init -backend-config=path=third -reconfigure")?;
    Ok(())
}

fn modules(root: &ThreeWays<'_>) -> Result<()> {
    let test = "run \"it\" {\n  module {\n    source = \"./helper\"\n  }\n}\n";
    root.write("helper/main.tf", &needing("a", "1.0.0"))
        .write("checks/it.tftest.hcl", test);
    root.compare("init -test-directory=checks", None)?;
    afresh(root)
        .write("m.tf", REMOTE_MODULE)
        .fails("init -get=false")?;
    root.shell("rm -rf ./* .terraform")
        .succeeds("init")?
        .succeeds("init -from-module=https://modules.example/m.zip")?;
    root.links(".terraform", &["a", "c"])?;
    Ok(())
}

fn folders(root: &ThreeWays<'_>) -> Result<()> {
    root.succeeds("TF_DATA_DIR=elsewhere init")?
        .links("elsewhere", &["a"])?;
    root.write("below/main.tf", &needing("b", "1.0.0"))
        .succeeds("-chdir=below init")?
        .links("below/.terraform", &["b"])?;
    root.fails("-chdir=absent init")?;
    afresh(root)
        .succeeds("init")?
        .write(&root.own_provider("own", "9.0.0"), "mine")
        .fails("init -plugin-dir=own")?;
    root.succeeds("init -upgrade -plugin-dir=own")?;
    afresh(root)
        .shell("mkdir terraform.d; mv own terraform.d/plugins")
        .succeeds("init")?
        .links(".terraform", &[])?;
    Ok(())
}

fn reattach(root: &ThreeWays<'_>) -> Result<()> {
    let process = serde_json::json!({ "Protocol": "grpc", "Pid": 0, "Test": true, "Addr": { "Network": "unix", "String": "absent" } });
    let providers = serde_json::json!({ format!("{}/twin/a", root.host): process });
    root.succeeds(&format!("TF_REATTACH_PROVIDERS={providers} init"))
        .map(drop)
}
