//! `prune` and `verify` beside commands that use the store.

use std::fs;

use iacup_testkit::executables::host;
use iacup_testkit::wait_until;

use super::{THING, USING_THING, held_at};
use crate::with_terraform;

#[test]
fn prune_takes_nothing_from_a_running_command() {
    let export = format!(
        "iacup export --recursive --platform {} --output ../out.tar",
        host()
    );
    for line in ["iacup install --recursive", &export] {
        let sandbox = with_terraform(&["1.0.0", "1.5.7", "1.9.8"]);
        sandbox
            .run_in("../user", "iacup install terraform@1.0.0")
            .ok();
        sandbox.write("one/.terraform-version", "1.5.7");
        sandbox.write("two/.terraform-version", "1.9.8");
        let running = held_at(
            &sandbox,
            &format!("1.9.8_{}", host()),
            sandbox.line("", line),
        );
        wait_until("the other version is installed", || {
            sandbox.installed().len() == 2
        });
        sandbox
            .run_in("../user", "iacup prune --verbose")
            .ok()
            .says("a running command uses it")
            .shows("1.0.0");
        sandbox.vendor.release();
        running.finish().ok();
        assert_eq!(
            sandbox.installed(),
            ["1.5.7", "1.9.8"].map(|version| format!("terraform {version} {}", host()))
        );
    }
}

#[test]
fn prune_leaves_the_providers_of_a_first_init_and_not_those_of_a_killed_one() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.vendor.publish_provider(THING, "1.0.0");
    sandbox
        .vendor
        .publish_provider("registry.terraform.io/hashicorp/slow", "1.0.0");
    sandbox.write("iacup.toml", "[tools]\nterraform = \"1.5.7\"\n");
    sandbox.write(
        "main.tf",
        format!("{USING_THING}resource \"slow_it\" \"it\" {{}}\n"),
    );
    let running = held_at(
        &sandbox,
        &format!("slow_1.0.0_{}", host()),
        sandbox.line("", "terraform init"),
    );
    wait_until("the other provider is installed", || {
        sandbox.installed().len() == 2
    });
    fs::remove_file(sandbox.path("main.tf")).unwrap();
    sandbox.iacup("prune").ok().shows("nothing was removed");
    running.kill();
    sandbox.iacup("prune").ok().shows("thing");
}

#[test]
fn verify_waits_for_a_package_that_is_half_in_place() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.iacup("install terraform@1.5.7").ok();
    // An install puts the receipt in place first.
    fs::rename(
        sandbox.home.join("tools/terraform/1.5.7"),
        sandbox.path("moved"),
    )
    .unwrap();
    sandbox.iacup("verify").exits(1).shows("its files are gone");
    let installing = held_at(
        &sandbox,
        ".zip",
        sandbox.line("", "iacup install terraform@1.5.7"),
    );
    let mut verifying = sandbox.spawn("", "iacup verify");
    verifying.wait_until_it_says("waiting for process");
    sandbox.vendor.release();
    [installing, verifying]
        .into_iter()
        .for_each(|running| drop(running.finish().ok()));
}

#[test]
fn an_update_that_was_killed_between_its_renames_is_finished_by_the_next_run() {
    let sandbox = with_terraform(&["1.5.7"]);
    let interim = |name: &str| sandbox.shim(name).with_extension("com");
    for name in ["iacup", "kustomize"] {
        fs::rename(sandbox.shim(name), interim(name)).unwrap();
    }
    // This one was killed before the old program had been moved away.
    fs::rename(sandbox.shim("tofu"), interim("tofu")).unwrap();
    fs::write(sandbox.shim("tofu"), "the old shim").unwrap();
    sandbox.run("terraform +1.5.7").prints("terraform 1.5.7");
    assert!(
        ["iacup", "kustomize", "tofu"]
            .iter()
            .all(|name| sandbox.shim(name).exists() && !interim(name).exists())
    );
    assert_eq!(
        fs::read(sandbox.shim("tofu")).unwrap(),
        fs::read(sandbox.shim("terraform")).unwrap()
    );
}
