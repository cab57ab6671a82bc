//! The stand-in plays terragrunt here; the real one is in `cargo xtask e2e`.

use iacup_testkit::Sandbox;

use crate::with_terraform;

/// The name that terragrunt gives a cache folder, here of a unit that does not exist.
const SOME_HASH: &str = "2jmj7l5rSw0yVb_vlWAYkK_YBwk";

fn repository() -> Sandbox {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.vendor.publish("terragrunt", "1.0.6");
    sandbox.vendor.publish("tofu", "1.9.1");
    sandbox.iacup("default terragrunt@1.0.6 tofu@1.9.1").ok();
    sandbox.write(".git/HEAD", "");
    sandbox.write(".terraform-version", "1.5.7");
    sandbox.write("a/terragrunt.hcl", "");
    sandbox.write("b/terragrunt.hcl", "");
    sandbox
}

#[test]
fn the_units_pin_wins_over_one_copied_into_its_cache() {
    let sandbox = repository();
    sandbox.write("a/.terragrunt-cache/x/y/.terraform-version", "1.9.8");
    sandbox
        .run_in("a/.terragrunt-cache/x/y", "terraform")
        .prints("terraform 1.5.7");
}

#[test]
fn where_the_unit_cannot_be_told_the_pins_must_agree() {
    let sandbox = repository();
    sandbox.iacup("default terraform@1.9.8").ok();
    let folders = [
        "../outside/12345".to_owned(),
        format!("../outside/{SOME_HASH}/{SOME_HASH}"),
    ];
    for folder in &folders {
        sandbox.write(format!("{folder}/main.tf"), "");
        sandbox
            .run(&format!("terragrunt run {folder} terraform version"))
            .prints("terraform 1.5.7");
    }
    sandbox
        .run_in(&folders[1], "terraform")
        .exits(125)
        .says("cannot tell which terragrunt unit");
    sandbox.write("b/.terraform-version", "1.9.8");
    for folder in &folders {
        sandbox
            .run(&format!("terragrunt run {folder} terraform version"))
            .exits(125)
            .says("cannot tell")
            .says("b/.terraform-version:1");
    }
}

#[test]
fn terragrunt_is_steered_to_the_pinned_tool_unless_the_user_chose() {
    let sandbox = repository();
    sandbox
        .run_in("a", "terragrunt env TG_TF_PATH")
        .prints("terraform");
    sandbox
        .run_in("a", "TG_TF_PATH=mine terragrunt env TG_TF_PATH")
        .prints("mine");
    sandbox
        .run_in("a", "terragrunt --tf-path=tofu env TG_TF_PATH")
        .prints("(unset)");
    sandbox.run_in("a", "tofu").prints("tofu 1.9.1");

    for (name, text) in [
        ("b/terragrunt.hcl", "terraform_binary = \"tofu\"\n"),
        ("b/.opentofu-version", "1.9.1"),
    ] {
        sandbox.write(name, text);
        sandbox.run("terragrunt env TG_TF_PATH").prints("(unset)");
        sandbox
            .run("terragrunt run a tofu version")
            .prints("terraform 1.5.7");
        sandbox
            .run("terragrunt run b tofu version")
            .prints("tofu 1.9.1");
        sandbox
            .run("terragrunt run b terraform version")
            .prints("tofu 1.9.1");
        sandbox.write("b/terragrunt.hcl", "");
    }
}
