use std::fs;

use iacup_testkit::{Sandbox, executables};

use super::{AWS, locking_aws, native, path_of};
use crate::with_terraform;

const VERSIONS: [&str; 4] = ["1.5.5", "1.5.7", "1.9.7", "1.9.8"];

/// A store with all of `VERSIONS`, and no pin.
fn stocked() -> Sandbox {
    let sandbox = with_terraform(&VERSIONS);
    sandbox
        .iacup(&format!(
            "install terraform@{}",
            VERSIONS.join(" terraform@")
        ))
        .ok();
    sandbox
}

fn pin_in(sandbox: &Sandbox, dir: &str, version: &str) {
    fs::create_dir_all(sandbox.path(dir)).unwrap();
    sandbox
        .run_in(dir, &format!("iacup pin terraform@{version}"))
        .ok();
}

#[track_caller]
fn leaves(sandbox: &Sandbox, arguments: &str, versions: &[&str]) {
    sandbox.iacup(&format!("prune {arguments}")).ok();
    assert_eq!(
        sandbox.installed(),
        versions
            .iter()
            .map(|version| native("terraform", version))
            .collect::<Vec<_>>()
    );
}

#[test]
fn a_dry_run_changes_nothing_and_foretells_the_space() {
    let sandbox = stocked();
    pin_in(&sandbox, "app", "1.5");
    sandbox.iacup("default terraform@1.9.7").ok();
    let size = |version| {
        fs::metadata(path_of(&sandbox, &format!("terraform@{version}")))
            .unwrap()
            .len()
            + 6
    };
    let expected = size("1.5.5") + size("1.9.8");
    sandbox.vendor.forget_requests();
    sandbox
        .iacup("prune --dry-run")
        .ok()
        .shows("1.5.5")
        .shows("would remove 2 packages and free ");
    assert_eq!(sandbox.installed().len(), 4);
    assert_eq!(
        sandbox.iacup("prune --json").ok().json()["freed_bytes"],
        expected
    );
    leaves(&sandbox, "", &["1.5.7", "1.9.7"]);
    assert!(!sandbox.home.join("tools/terraform/1.5.5").exists() && sandbox.staging_is_empty());
    assert!(sandbox.vendor.requests().is_empty());
}

#[test]
fn each_way_of_using_a_directory_makes_it_known() {
    let sandbox = with_terraform(&VERSIONS);
    sandbox
        .iacup("install terraform@1.9.7 terraform@1.9.8")
        .ok();
    for (version, line) in
        VERSIONS
            .iter()
            .zip(["terraform", "iacup install", "iacup lock", "iacup prune ."])
    {
        sandbox.write(format!("{version}/.terraform-version"), version);
        sandbox.run_in(version, line).ok();
    }
    leaves(&sandbox, "", &VERSIONS);
    fs::remove_dir_all(sandbox.path("1.5.7")).unwrap();
    leaves(&sandbox, "--forget 1.9.8", &["1.5.5", "1.9.7"]);
}

#[test]
fn a_known_directory_speaks_for_its_repository_whatever_the_variables_say() {
    let mut sandbox = stocked();
    sandbox.write("repo/.git/HEAD", "");
    sandbox.write("repo/unvisited/.terraform-version", "1.5.5");
    pin_in(&sandbox, "repo/visited", "1.5.7");
    sandbox.set("IACUP_TERRAFORM_VERSION", "1.9.8");
    leaves(&sandbox, "", &["1.5.5", "1.5.7", "1.9.8"]);
}

#[test]
fn a_mistyped_directory_or_a_damaged_record_removes_nothing() {
    let sandbox = stocked();
    sandbox.iacup("prune nowhere").exits(1).says("nowhere");
    sandbox
        .iacup("prune --forget nowhere")
        .exits(1)
        .says("no known project");
    sandbox.write(
        sandbox.home.join("projects").join("abcd1234".repeat(4)),
        "damaged",
    );
    sandbox
        .iacup("prune")
        .exits(1)
        .says("abcd1234")
        .says("damaged record");
    assert_eq!(sandbox.installed().len(), 4);
}

#[test]
fn what_cannot_be_read_keeps_all_that_it_might_name() {
    let sandbox = stocked();
    sandbox.vendor.publish("kustomize", "5.4.3");
    sandbox.vendor.publish_provider(AWS, "3.0.0");
    sandbox
        .iacup("install kustomize@5.4.3 hashicorp/aws@3.0.0")
        .ok();
    pin_in(&sandbox, "app", "1.5.7");
    sandbox.write(
        "app/iacup.toml",
        "[tools]\nterraform = \"one\"\nundefined = \"1.0.0\"\n",
    );
    sandbox.write("app/.terraform.lock.hcl", "<<<<<<< ours\n");
    sandbox
        .iacup("prune")
        .ok()
        .says("keeping every terraform")
        .says("keeping every provider")
        .shows("kustomize");
    assert_eq!(sandbox.installed().len(), 5);
}

#[test]
fn a_locked_provider_stays_in_every_platforms_build() {
    let sandbox = with_terraform(&[]);
    let foreign = executables::foreign();
    for version in ["3.0.0", "3.1.0"] {
        sandbox.vendor.publish_provider(AWS, version);
        sandbox
            .iacup(&format!("install hashicorp/aws@{version}"))
            .ok();
        sandbox
            .iacup(&format!(
                "install hashicorp/aws@{version} --platform {foreign}"
            ))
            .ok();
    }
    sandbox.write("app/main.tf", "");
    sandbox.write("app/.terraform.lock.hcl", locking_aws("3.0.0"));
    sandbox.iacup("prune .").ok();
    let mut expected = [native(AWS, "3.0.0"), format!("{AWS} 3.0.0 {foreign}")];
    expected.sort();
    assert_eq!(sandbox.installed(), expected);
}

#[test]
#[cfg(unix)]
fn a_linked_provider_stays_though_no_lock_names_it() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.configure("provider_store = true");
    sandbox.vendor.publish_provider(AWS, "3.0.0");
    sandbox.write("app/.terraform-version", "1.5.7");
    sandbox.write("app/main.tf", super::needing_aws("3.0.0"));
    sandbox
        .run_in("app", "TF_DATA_DIR=../data terraform init")
        .ok();
    sandbox.write("app/.terraform.lock.hcl", locking_aws("3.1.0"));
    sandbox
        .iacup("prune --verbose")
        .ok()
        .shows("nothing was removed")
        .says("data links to it");
    fs::remove_dir_all(sandbox.path("data")).unwrap();
    leaves(&sandbox, "", &["1.5.7"]);
}

#[test]
#[cfg(unix)]
fn a_running_tool_stays_until_it_ends() {
    use std::io::Read;

    let sandbox = stocked();
    let mut command = sandbox.line("", "terraform +1.5.5 signals");
    let mut running = iacup_testkit::Spawned::of(command.stdin(std::process::Stdio::piped()));
    running
        .child()
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut [0; 6])
        .unwrap();
    leaves(&sandbox, "", &["1.5.5"]);
    running.finish().exits(7);
    leaves(&sandbox, "", &[]);
}

#[test]
fn the_read_only_home_is_left_alone() {
    let mut sandbox = stocked();
    sandbox.set("IACUP_WRITABLE_HOME", sandbox.root.join("upper"));
    sandbox.vendor.publish("terraform", "1.10.0");
    sandbox.iacup("install terraform@1.10.0").ok();
    leaves(&sandbox, "", &VERSIONS);
}
