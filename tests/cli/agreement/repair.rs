//! How was it verified? A repair restores a package's files, and leaves its receipt as it was.

use iacup_testkit::executables::{header, host};
use iacup_testkit::{Sandbox, archives, sha256};

use super::publish::{self, OLD, WEEK};
use super::store::{assert_repair_keeps_receipts, damage_everything};
use super::{AWS, RULESET_SOURCE, THING, project};
use crate::hcl::{calling, calling_version, needing_aws, signed_ruleset};

const OFFLINE_INSTALL: &str = "install --recursive --offline";

fn add_signed_ruleset(sandbox: &Sandbox) {
    publish::tflint(sandbox);
    publish::ruleset(sandbox, &["1.0.0"]);
    sandbox.write("lint/iacup.toml", "[tools]\ntflint = \"0.62.1\"\n");
    let plugin = signed_ruleset(RULESET_SOURCE, "1.0.0", &sandbox.vendor.signer);
    sandbox.write("lint/.tflint.hcl", plugin);
}

/// Adds a provider that its vendor signs, and a pinned one that only its registry vouches for.
fn add_providers(sandbox: &Sandbox) {
    publish::terraform(sandbox, &["1.5.7"]);
    publish::provider(sandbox, AWS, "3.1.0", OLD);
    publish::provider(sandbox, THING, "1.0.0", OLD);
    let pins = "[tools]\nterraform = \"1.5.7\"\n[providers]\n\"acme/thing\" = \"1.0.0\"\n";
    sandbox.write("cloud/iacup.toml", pins);
    sandbox.write("cloud/main.tf", needing_aws("~> 3.0"));
}

/// Adds a module from a registry, one from Git and one from an archive.
fn add_modules(sandbox: &Sandbox) {
    publish::terraform(sandbox, &["1.5.7"]);
    publish::module(sandbox, "net", "1.0.0", OLD, "");
    let tags = sandbox.vendor.repository("github.com/acme/tags");
    tags.release("v1.0.0", &[("main.tf", "# tags\n")]);
    let archive = archives::zip(&[("main.tf", b"# queue\n")]);
    sandbox.vendor.put("files.example.test/queue.zip", archive);

    let calls = [
        calling_version("net", "acme/net/aws", "~> 1.0"),
        calling("tags", "github.com/acme/tags?ref=v1.0.0"),
        calling("queue", "https://files.example.test/queue.zip?edition=2"),
    ];
    sandbox.write("app/main.tf", calls.concat());
    sandbox.write("app/.terraform-version", "1.5.7\n");
}

fn lock_and_install(sandbox: &Sandbox) {
    sandbox.iacup("lock --recursive --full").ok();
    sandbox.iacup("install --recursive").ok();
}

/// A home with two tools, a ruleset, two providers and three modules, for a locked project.
pub fn with_every_kind() -> Sandbox {
    let sandbox = project();
    add_signed_ruleset(&sandbox);
    add_providers(&sandbox);
    add_modules(&sandbox);
    lock_and_install(&sandbox);
    sandbox
}

#[test]
fn a_signed_ruleset_is_still_accepted_offline_after_a_repair() {
    let sandbox = project();
    add_signed_ruleset(&sandbox);
    sandbox.iacup("install --recursive").ok();
    sandbox.iacup(OFFLINE_INSTALL).ok();

    assert_eq!(damage_everything(&sandbox), 2);
    sandbox.iacup("verify --repair").ok();
    sandbox.iacup(OFFLINE_INSTALL).ok();
}

#[test]
fn a_signed_ruleset_keeps_its_receipt() {
    let sandbox = project();
    add_signed_ruleset(&sandbox);
    lock_and_install(&sandbox);
    assert_eq!(assert_repair_keeps_receipts(&sandbox), 2);
    sandbox.iacup(OFFLINE_INSTALL).ok();
}

#[test]
fn tools_that_are_signed_with_sigstore_keep_their_receipts() {
    let sandbox = project();
    let program = header(&host());
    for (tool, version) in [("kubectl", "1.34.3"), ("trivy", "0.70.0")] {
        let vendor = &sandbox.vendor;
        vendor.publish_companion(tool, version, Some(&program));
        sandbox.iacup(&format!("pin {tool}@{version}")).ok();
    }
    sandbox.iacup("install").ok();
    assert_eq!(assert_repair_keeps_receipts(&sandbox), 2);
    sandbox.iacup(OFFLINE_INSTALL).ok();
}

#[test]
fn providers_keep_their_receipts() {
    let sandbox = project();
    add_providers(&sandbox);
    lock_and_install(&sandbox);
    assert_eq!(assert_repair_keeps_receipts(&sandbox), 3);
    sandbox.iacup(OFFLINE_INSTALL).ok();
}

#[test]
fn modules_keep_their_receipts() {
    let sandbox = project();
    add_modules(&sandbox);
    lock_and_install(&sandbox);
    assert_eq!(assert_repair_keeps_receipts(&sandbox), 4);
    sandbox.iacup(OFFLINE_INSTALL).ok();
}

/// Kustomize 3.2.3 has no checksums, and 5.8.1 has unsigned ones.
#[test]
fn tools_that_were_installed_by_a_given_hash_keep_their_receipts() {
    let sandbox = project();
    for version in ["3.2.3", "5.8.1"] {
        let vendor = &sandbox.vendor;
        let release = vendor.publish_for("kustomize", version, &[&host()]);
        let hash = sha256(&vendor.get(release.asset()).unwrap());
        let install = format!("install kustomize@{version} --sha256 {hash}");
        sandbox.iacup(&install).ok();
    }
    assert_eq!(assert_repair_keeps_receipts(&sandbox), 2);
}

/// The shim holds a floating pin to the minimum age by this date, which only a project's policy
/// made iacup ask for.
#[test]
fn an_unsigned_tool_keeps_its_date_of_release() {
    let sandbox = project();
    publish::tool(&sandbox, "kustomize", "5.8.1", OLD);
    publish::date_on_github(&sandbox, "kubernetes-sigs/kustomize", "kustomize/v5.8.1");
    let settings = format!("[tools]\nkustomize = \"5\"\n[policy]\n{WEEK}");
    sandbox.write("iacup.toml", settings);
    sandbox.iacup("install").ok();
    let receipt = format!("receipts/tools/kustomize/5.8.1/{}.toml", host());
    let receipt = sandbox.read(sandbox.home.join(receipt));
    assert!(receipt.contains("released_at"), "{receipt}");

    assert_eq!(assert_repair_keeps_receipts(&sandbox), 1);
}

#[test]
fn a_release_that_was_signed_again_keeps_the_date_that_it_had() {
    let sandbox = project();
    publish::tool(&sandbox, "terraform", "1.5.7", OLD);
    let settings = format!("[tools]\nterraform = \"1.5\"\n[policy]\n{WEEK}");
    sandbox.write("iacup.toml", settings);
    sandbox.iacup("install").ok();

    publish::tool(&sandbox, "terraform", "1.5.7", 0);
    assert_eq!(assert_repair_keeps_receipts(&sandbox), 1);
    sandbox.iacup(OFFLINE_INSTALL).ok();
}

#[test]
fn every_kind_keeps_its_receipt_when_a_mirror_repairs_it() {
    let mut sandbox = with_every_kind();
    sandbox.iacup("mirror ../mirror --recursive").ok();
    sandbox.vendor.stop();
    sandbox.set("IACUP_MIRROR", sandbox.root.join("mirror"));
    assert_eq!(assert_repair_keeps_receipts(&sandbox), 8);

    sandbox.env.remove("IACUP_MIRROR");
    sandbox.iacup(OFFLINE_INSTALL).ok();
}

#[test]
fn every_kind_keeps_its_receipt_when_it_came_from_a_mirror_and_its_vendor_repairs_it() {
    let first = with_every_kind();
    first.iacup("mirror ../mirror --recursive").ok();
    let mut sandbox = first.teammate().trusting_companions();
    sandbox.add_git();
    sandbox
        .run("IACUP_MIRROR=../mirror iacup install --recursive --offline")
        .ok();

    assert_eq!(assert_repair_keeps_receipts(&sandbox), 8);
    sandbox.iacup(OFFLINE_INSTALL).ok();
}

/// Kustomize is `mirror-key` there, and from its vendor it would be `checksum-only`.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn what_a_signed_mirror_vouched_for_keeps_that_when_its_vendor_repairs_it() {
    use crate::released::full_lock::{publish_stored_sources, with_signed_mirror};

    let mut sandbox = with_signed_mirror();
    sandbox.iacup("install --recursive").ok();
    sandbox.env.remove("IACUP_MIRROR");
    sandbox.env.remove("IACUP_MIRROR_KEY");
    publish_stored_sources(&mut sandbox);

    assert_eq!(assert_repair_keeps_receipts(&sandbox), 21);
    sandbox.iacup(OFFLINE_INSTALL).ok();
}
