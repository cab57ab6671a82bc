//! What was there before the rule: a program on PATH, an installed package, a root that has run `init`.

use std::env::consts::EXE_SUFFIX;

use iacup_testkit::executables::{self, host};

use super::{AWS, THING, needing, set_policy};
use crate::with_terraform;

#[test]
fn a_program_on_path_is_held_to_allow_and_is_never_started_under_deny() {
    let mut sandbox = with_terraform(&[]);
    let put = |sandbox: &iacup_testkit::Sandbox, label: &str| {
        sandbox.write_program(
            format!("../path/terraform{EXE_SUFFIX}"),
            executables::program(&host(), label),
        );
    };
    sandbox.configure("[allow]\nterraform = \"<= 1.5.7\"");
    put(&sandbox, "Terraform v1.5.7");
    sandbox.run("terraform plan").prints("Terraform v1.5.7");
    put(&sandbox, "Terraform v1.9.8");
    sandbox
        .run("terraform plan")
        .exits(125)
        .says("terraform 1.9.8 is not allowed")
        .says("config.toml:2");
    sandbox
        .run("iacup exec terraform@system plan")
        .exits(125)
        .says("is that version");
    put(&sandbox, "a wrapper");
    sandbox
        .run("terraform plan")
        .exits(125)
        .says("does not tell its version");

    sandbox.configure("");
    for rule in [
        "deny = [\"terraform@1.9.8\"]",
        "require_signature = [\"terraform\"]",
    ] {
        set_policy(&mut sandbox, rule);
        sandbox
            .run("terraform plan")
            .exits(125)
            .says("from PATH is not allowed")
            .says("policy.toml:2");
        sandbox
            .iacup("default terraform@system")
            .exits(1)
            .says("policy.toml:2");
        sandbox
            .iacup("pin terraform@system")
            .exits(1)
            .says("policy.toml:2");
    }
    set_policy(
        &mut sandbox,
        "deny = [\"tofu\"]\nminimum_release_age = \"7d\"",
    );
    sandbox.run("terraform plan").prints("a wrapper");
}

#[test]
fn a_weakly_verified_copy_is_installed_again_once_its_key_is_trusted() {
    let mut sandbox = with_terraform(&[]);
    sandbox.vendor.publish_provider(THING, "1.0.0");
    sandbox
        .iacup("install acme/thing@1.0.0")
        .ok()
        .says("signed with the registry's own key")
        .never_mentions("signed by");
    set_policy(&mut sandbox, "require_signature = [\"acme/*\"]");
    sandbox
        .iacup("which acme/thing@1.0.0")
        .exits(1)
        .says("only verified as `registry-key`");
    let config = sandbox.home.join("config.toml");
    sandbox.write(
        &config,
        sandbox.read(&config) + "\"registry.terraform.io/acme\" = [\"vendor.asc\"]\n",
    );
    assert_eq!(
        sandbox
            .iacup("install acme/thing@1.0.0 --json")
            .ok()
            .says("signed by")
            .json()["packages"][0]["verified"],
        "signed"
    );
}

#[test]
fn a_denied_provider_stops_plan_however_the_lock_file_is_laid_out_until_the_root_moves_on() {
    let mut sandbox = with_terraform(&["1.5.7"]);
    sandbox.vendor.publish_provider(AWS, "3.1.0");
    sandbox.write("iacup.toml", "[tools]\nterraform = \"1.5.7\"\n");
    sandbox.write("main.tf", needing(AWS, "~> 3.0"));
    sandbox.run("terraform init").ok();
    set_policy(&mut sandbox, "deny = [\"hashicorp/aws@3.1.0\"]");
    let lock = sandbox.read(".terraform.lock.hcl");
    for text in [
        lock.replace("provider \"", "provider\t\""),
        lock.replace("{\n", "{\n  # a note\n"),
        lock,
    ] {
        sandbox.write(".terraform.lock.hcl", text);
        sandbox
            .run("terraform plan")
            .exits(125)
            .says("pinned by .terraform.lock.hcl:4");
    }
    sandbox.run("terraform fmt").ok();
    sandbox.vendor.publish_provider(AWS, "3.0.0");
    sandbox.run("terraform init -upgrade").ok();
    assert!(sandbox.read(".terraform.lock.hcl").contains("\"3.0.0\""));
    sandbox.run("terraform plan").prints("terraform 1.5.7");
}
