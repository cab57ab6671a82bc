//! May it be fetched? The policy holds for a repair as it does for an install.

use iacup_testkit::{Run, Sandbox};

use super::repair::with_every_kind;
use super::store::damage_everything;
use super::{AWS, THING};
use crate::report::{items, text};

const RULESET: &str = "github.com/acme/tflint-ruleset-cloud/cloud";
const FROM_ARCHIVE: &str = "module:files.example.test/queue.zip";
const FROM_GIT: &str = "module:github.com/acme/tags";
const FROM_REGISTRY: &str = "module:registry.terraform.io/acme/net/aws";

/// Damages every package, and repairs the home under `policy`.
fn repair_under(sandbox: &mut Sandbox, policy: &str) -> Run {
    assert_eq!(damage_everything(sandbox), 8);
    let policy_file = sandbox.write("../policy.toml", policy);
    sandbox.set("IACUP_POLICY", policy_file);
    sandbox.vendor.forget_requests();
    sandbox.iacup("verify --repair --json")
}

/// Asserts that the repair refused these packages, and mended all the others.
#[track_caller]
fn assert_refused(repair: Run, refused: &[&str]) {
    let report = repair.json();
    let mut damaged = Vec::new();
    for package in items(&report["packages"]) {
        if package["state"] != "repaired" {
            damaged.push(text(&package["name"]));
        }
    }
    damaged.sort();
    let mut refused = refused.to_vec();
    refused.sort();
    assert_eq!(damaged, refused, "{}", repair.stderr);
    repair.exits(1).says("policy.toml:2");
}

#[test]
fn a_denied_module_is_not_fetched() {
    let mut sandbox = with_every_kind();
    let policy = "[policy]\ndeny = [\"module:acme/net/aws\"]\n";
    assert_refused(repair_under(&mut sandbox, policy), &[FROM_REGISTRY]);
    assert_eq!(sandbox.vendor.count("acme/net"), 0);
    assert_eq!(sandbox.vendor.count("net-1.0.0.zip"), 0);
}

#[test]
fn a_denied_module_from_git_or_from_an_archive_is_not_fetched() {
    let mut sandbox = with_every_kind();
    let policy = "[policy]\ndeny = [\"github.com/acme/tags\", \"files.example.test/queue.zip\"]\n";
    let repair = repair_under(&mut sandbox, policy);
    assert_refused(repair, &[FROM_GIT, FROM_ARCHIVE]);
    assert_eq!(sandbox.vendor.count("acme/tags"), 0);
    assert_eq!(sandbox.vendor.count("queue.zip"), 0);
}

#[test]
fn a_rule_about_a_modules_version_holds_for_that_version() {
    let mut sandbox = with_every_kind();
    let rules = r#""module:acme/net/aws@< 2", "module:github.com/acme/tags@v1.0.0""#;
    let repair = repair_under(&mut sandbox, &format!("[policy]\ndeny = [{rules}]\n"));
    assert_refused(repair, &[FROM_GIT, FROM_REGISTRY]);
}

#[test]
fn a_rule_about_other_versions_stops_no_repair() {
    let mut sandbox = with_every_kind();
    let rules = r#""module:acme/net/aws@>= 2", "module:github.com/acme/tags@v2.0.0""#;
    let policy = format!("[policy]\ndeny = [{rules}, \"terraform@1.9\"]\n");
    repair_under(&mut sandbox, &policy).ok();
    sandbox.iacup("verify").ok();
}

#[test]
fn a_denied_tool_provider_or_ruleset_is_not_fetched() {
    let mut sandbox = with_every_kind();
    let rules = format!(
        r#""terraform@1.5", "acme/thing", "{}""#,
        super::RULESET_SOURCE
    );
    let repair = repair_under(&mut sandbox, &format!("[policy]\ndeny = [{rules}]\n"));
    assert_refused(repair, &["terraform", THING, RULESET]);
    for name in ["terraform_1.5.7", "thing", "ruleset"] {
        assert_eq!(sandbox.vendor.count(name), 0, "{name}");
    }
}

#[test]
fn a_tool_outside_its_allowed_versions_is_not_fetched() {
    let mut sandbox = with_every_kind();
    let repair = repair_under(&mut sandbox, "[allow]\nterraform = \">= 1.6\"\n");
    assert_refused(repair, &["terraform"]);
}

#[test]
fn only_the_allowed_sources_are_asked() {
    let mut sandbox = with_every_kind();
    let policy = "[policy]\nallow_sources = [\"hashicorp/*\", \"acme/net/aws\"]\n";
    let repair = repair_under(&mut sandbox, policy);
    assert_refused(repair, &[THING, RULESET, FROM_GIT, FROM_ARCHIVE]);
}

#[test]
fn a_mirror_does_not_repair_a_denied_module() {
    let mut sandbox = with_every_kind();
    sandbox.iacup("mirror ../mirror --recursive").ok();
    sandbox.set("IACUP_MIRROR", sandbox.root.join("mirror"));
    let policy = "[policy]\ndeny = [\"module:acme/net/aws\"]\n";
    assert_refused(repair_under(&mut sandbox, policy), &[FROM_REGISTRY]);
}

#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn a_signed_mirror_repairs_only_while_it_is_fresh() {
    let sandbox = crate::released::full_lock::with_signed_mirror();
    sandbox.iacup("install --recursive").ok();
    damage_everything(&sandbox);
    let repair = "IACUP_POLICY=../policy.toml iacup verify --repair";

    sandbox.write("../policy.toml", "[policy]\nmirror_max_age = \"1s\"\n");
    sandbox
        .run(repair)
        .exits(1)
        .says("the mirror was last signed at")
        .never_mentions("repaired");
    sandbox.write("../policy.toml", "[policy]\nmirror_max_age = \"99y\"\n");
    sandbox.run(repair).ok();
}

/// A mirror that is not signed has no age, so every `mirror_max_age` refuses it.
#[test]
fn a_mirror_that_is_not_known_to_be_fresh_repairs_nothing() {
    let mut sandbox = with_every_kind();
    sandbox.iacup("mirror ../mirror --recursive").ok();
    sandbox.set("IACUP_MIRROR", sandbox.root.join("mirror"));
    let repair = repair_under(&mut sandbox, "[policy]\nmirror_max_age = \"30d\"\n");
    let everything = [
        "terraform",
        "tflint",
        AWS,
        THING,
        RULESET,
        FROM_ARCHIVE,
        FROM_GIT,
        FROM_REGISTRY,
    ];
    assert_refused(repair, &everything);
}
