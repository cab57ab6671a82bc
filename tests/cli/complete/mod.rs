//! No command reports success over something that it missed. The inputs that need a real tool as their judge are in
//! `cargo xtask e2e complete`.

mod agreement;
mod locks;
mod roots;

use iacup_testkit::executables::host;
use iacup_testkit::{Run, Sandbox};

use crate::with_terraform;

const LOCK: &str = ".terraform.lock.hcl";

/// A Git repository, and a vendor with both engines and two versions of `hashicorp/null` in each registry.
fn repository(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = with_terraform(&["1.3.0", "1.3.9", "1.5.5", "1.5.7", "1.6.0"]);
    sandbox.vendor.publish("tofu", "1.9.1");
    for host_name in ["registry.terraform.io", "registry.opentofu.org"] {
        for version in ["3.2.0", "3.3.0"] {
            sandbox.vendor.publish_provider_for(
                &format!("{host_name}/hashicorp/null"),
                version,
                &[&host(), "darwin_arm64"],
                None,
            );
        }
    }
    sandbox.write(".git/HEAD", "");
    files
        .iter()
        .for_each(|(path, text)| drop(sandbox.write(path, text)));
    sandbox
}

const PIN: (&str, &str) = (".terraform-version", "1.5.7\n");
const NULL: &str = "resource \"null_resource\" \"it\" {}\n";

/// Each gap of a `--json` report as `kind directory`.
fn gaps(sandbox: &Sandbox, run: &Run) -> Vec<String> {
    let describe = |gap: &serde_json::Value| {
        format!(
            "{} {}",
            gap["kind"].as_str().unwrap(),
            relative(sandbox, &gap["directory"])
        )
    };
    run.json()["gaps"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

fn relative(sandbox: &Sandbox, path: &serde_json::Value) -> String {
    let path = std::path::Path::new(path.as_str().unwrap())
        .strip_prefix(&sandbox.project)
        .unwrap();
    path.to_str().unwrap().replace('\\', "/")
}

/// The directories below the top that `status --recursive` reports on.
fn roots(sandbox: &Sandbox) -> Vec<String> {
    let report = sandbox.iacup("status --recursive --json").ok().json();
    report["directories"]
        .as_array()
        .unwrap()
        .iter()
        .skip(1)
        .map(|root| relative(sandbox, &root["directory"]))
        .collect()
}

fn calling(source: &str) -> String {
    format!("module \"it\" {{\n  source = \"{source}\"\n}}\n")
}
