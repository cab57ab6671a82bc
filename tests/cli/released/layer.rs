//! The stored export, unpacked and used as a home.

use std::process::Command;

use iacup_testkit::Sandbox;

use super::fixture::{stored, with_project};
use super::{AWS, THING};

fn unpacked() -> Sandbox {
    let mut sandbox = with_project();
    let status = Command::new("tar")
        .arg("-xf")
        .arg(stored("layer.tar"))
        .current_dir(&sandbox.root)
        .status();
    assert!(status.unwrap().success());
    sandbox.home = sandbox.root.join("opt/iacup");
    sandbox.set("IACUP_HOME", sandbox.home.clone());
    sandbox
}

#[test]
fn it_is_a_whole_home() {
    let sandbox = unpacked();
    let expected = [
        "kustomize 5.8.1",
        &format!("{THING} 1.0.0"),
        &format!("{AWS} 3.74.0"),
        "terraform 0.13.7",
        "terraform 1.5.7",
        "terraform 1.9.8",
        "terragrunt 1.0.6",
        "tofu 1.9.1",
    ];
    let mut installed = sandbox.installed();
    installed.sort();
    assert_eq!(
        installed,
        expected.map(|package| format!("{package} linux_amd64"))
    );
    sandbox.iacup("verify").ok().shows("8 packages");
    sandbox
        .iacup("status --recursive")
        .ok()
        .never_mentions("not installed");
    sandbox
        .run_in("app", "iacup which terraform")
        .ok()
        .shows("opt/iacup/tools/terraform/1.9.8/linux_amd64/terraform");
    sandbox
        .run_in("app", "iacup which hashicorp/aws")
        .ok()
        .shows(&format!("opt/iacup/providers/{AWS}/3.74.0/linux_amd64"));
    sandbox
        .run_in("../user", "iacup exec terraform version")
        .prints("terraform 1.5.7");
    assert_eq!(sandbox.vendor.count(""), 0);
}

#[test]
fn it_serves_init_from_beneath_a_writable_home() {
    let sandbox = unpacked();
    let upper = sandbox.root.join("upper");
    sandbox
        .run_in(
            "app",
            &format!(
                "IACUP_WRITABLE_HOME={} iacup exec terraform init",
                upper.display()
            ),
        )
        .prints("terraform 1.9.8");
    let link = sandbox.path(format!("app/.terraform/providers/{AWS}/3.74.0/linux_amd64"));
    assert!(link.canonicalize().unwrap().starts_with(&sandbox.home));
    assert_eq!(sandbox.vendor.count(""), 0);
}
