//! The stored mirror, which is signed with minisign.

use iacup_testkit::Sandbox;

use super::fixture::{
    assert_same_files, copy, files, mirror_key, publish_stored_releases, stored, with_project,
};
use super::{AWS, THING};

fn with_mirror() -> Sandbox {
    let sandbox = with_project();
    copy(&stored("mirror"), &sandbox.root.join("mirror"));
    sandbox
}

fn client() -> Sandbox {
    let mut sandbox = with_mirror();
    sandbox.set("IACUP_MIRROR", sandbox.root.join("mirror"));
    sandbox.set("IACUP_MIRROR_KEY", mirror_key());
    sandbox.vendor.stop();
    sandbox
}

#[test]
fn it_verifies_whole_and_a_changed_file_is_found() {
    let sandbox = client();
    let report = sandbox
        .iacup("mirror ../mirror --verify --json")
        .ok()
        .says("and its signature")
        .json();
    // The manifest lists all but itself and its signature.
    assert_eq!(report["checked"], files(&stored("mirror")).len() - 2);
    sandbox.write("../mirror/_iacup/versions/tofu.json", "{}");
    sandbox
        .iacup("mirror ../mirror --verify")
        .exits(1)
        .says("tofu.json");
}

#[test]
fn its_signature_already_tells_its_age() {
    let sandbox = client();
    sandbox.write("../user/iacup.toml", "[policy]\nmirror_max_age = \"1s\"\n");
    sandbox
        .iacup("-C ../user install tofu@1.9.1")
        .exits(1)
        .says("the mirror was last signed at 20");
    sandbox.write("../user/iacup.toml", "[policy]\nmirror_max_age = \"99y\"\n");
    sandbox.iacup("-C ../user install tofu@1.9.1").ok();
    // The shorter of two ages holds.
    sandbox.write("../user/policy.toml", "[policy]\nmirror_max_age = \"1s\"\n");
    let again = "IACUP_POLICY=policy.toml iacup install --force tofu@1.9.1";
    sandbox
        .run_in("../user", again)
        .exits(1)
        .says("mirror_max_age \"1s\"");
}

#[test]
fn it_serves_the_whole_project_with_the_vendor_stopped() {
    let sandbox = client().set_up();
    sandbox
        .iacup("list terraform --remote")
        .prints("0.13.7\n1.5.7\n1.9.8");
    sandbox
        .iacup(&format!("list {THING} --remote"))
        .prints("1.0.0");
    sandbox
        .run_in("app", "terraform init")
        .prints("terraform 1.9.8");
    assert!(
        sandbox
            .path(format!("app/.terraform/providers/{AWS}/3.74.0/linux_amd64"))
            .is_dir()
    );
    sandbox.iacup("install --recursive --locked").ok();
    sandbox
        .run_in("app", "iacup install --locked --platform darwin_arm64")
        .ok();
    assert_eq!(sandbox.installed().len(), 11);
    sandbox
        .iacup("which kustomize --json")
        .ok()
        .shows("\"verified\": \"mirror-key\"");
    sandbox.iacup("lock --recursive --check").ok();
}

#[test]
fn a_refresh_changes_nothing_and_needs_no_new_signature() {
    let sandbox = with_mirror();
    publish_stored_releases(&sandbox);
    let report = sandbox
        .iacup("mirror ../mirror --recursive --json")
        .ok()
        .json();
    assert!(
        report["written"] == 0 && report["removed"] == 0 && report["needs_signing"] == false,
        "{report}"
    );
    assert_eq!(
        sandbox.vendor.count(".zip") + sandbox.vendor.count(".tar.gz"),
        0
    );
    let (before, after) = (
        files(&stored("mirror")),
        files(&sandbox.root.join("mirror")),
    );
    for (name, contents) in &before {
        assert!(after.get(name) == Some(contents), "{name} has changed");
    }
    // A refresh first puts the signed state aside, for clients that come in the middle of it.
    assert!(
        after
            .keys()
            .all(|name| before.contains_key(name) || name.starts_with("_iacup/last-signed."))
    );
}

#[test]
fn prune_knows_which_files_make_up_each_package() {
    let sandbox = with_mirror();
    publish_stored_releases(&sandbox);
    sandbox.iacup("mirror ../mirror --recursive --prune").ok();
    let mirror = sandbox.root.join("mirror");
    assert!(
        files(&mirror)
            .keys()
            .all(|name| !name.starts_with("tools.example.com") && !name.contains("v5.8.0"))
    );
    for host in [
        "releases.hashicorp.com",
        "registry.terraform.io",
        "registry.corp.example",
    ] {
        assert_same_files(&stored("mirror").join(host), &mirror.join(host));
    }
}

#[test]
fn doctor_calls_a_changed_file_in_it_untrusted() {
    let mut sandbox = with_mirror().set_up();
    sandbox.set("IACUP_MIRROR", sandbox.root.join("mirror"));
    sandbox.set("IACUP_MIRROR_KEY", mirror_key());
    sandbox.iacup("doctor").ok();
    sandbox.write(
        "../mirror/releases.hashicorp.com/terraform/1.9.8/terraform_1.9.8_SHA256SUMS",
        "changed",
    );
    let report = sandbox
        .iacup("doctor --json")
        .exits(1)
        .shows("differs from the mirror's signed manifest")
        .json();
    assert_eq!(report["findings"][0]["check"], "source-untrusted");
}
