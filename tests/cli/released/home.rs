//! The stored home: its packages, receipts, settings, cache, keys and records of projects.

use std::collections::BTreeSet;
use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use iacup_testkit::Sandbox;

use super::fixture::{
    assert_same_files, files, publish_stored_releases, serve_mirror, stored, with_home,
};
use super::{AWS, THING};

/// Turns off the settings that would keep a command from the vendor.
const UNRESTRICTED: &str = "IACUP_OFFLINE=0 IACUP_LOCKED=0";

fn without_mirror(sandbox: &Sandbox) {
    let path = sandbox.home.join("config.toml");
    let kept: Vec<_> = sandbox
        .read(&path)
        .lines()
        .filter(|line| !line.starts_with("mirror"))
        .map(str::to_owned)
        .collect();
    sandbox.write(&path, kept.join("\n"));
}

#[test]
fn every_package_is_listed_with_all_that_its_receipt_says_and_verifies() {
    let sandbox = with_home();
    let (list, mut found) = (sandbox.iacup("list --json").ok().json(), BTreeSet::new());
    for package in list["packages"].as_array().unwrap() {
        let [kind, name, version, platform, verified] =
            ["kind", "name", "version", "platform", "verified"]
                .map(|key| package[key].as_str().unwrap());
        let receipt = sandbox.read(stored(&format!(
            "home/receipts/{kind}s/{name}/{version}/{platform}.toml"
        )));
        for key in ["source", "sha256", "signer"] {
            let written = receipt
                .lines()
                .find_map(|line| line.strip_prefix(&format!("{key} = ")));
            assert_eq!(
                package[key].to_string(),
                written.unwrap_or("null"),
                "{key} of {name} {version}"
            );
        }
        found.insert(format!("{name} {version} {platform} {verified}"));
    }
    let expected = [
        "deployer 2.0.0 linux_amd64 signed",
        "kustomize 5.8.0 linux_amd64 mirror-key",
        "kustomize 5.8.1 linux_amd64 checksum-only",
        "packer 1.11.2 linux_amd64 signed",
        &format!("{THING} 1.0.0 linux_amd64 registry-key"),
        &format!("{AWS} 3.74.0 linux_amd64 signed"),
        "terraform 0.13.7 linux_amd64 signed",
        "terraform 1.5.7 linux_amd64 signed",
        "terraform 1.9.8 darwin_arm64 signed",
        "terraform 1.9.8 linux_amd64 signed",
        "terragrunt 0.18.0 linux_amd64 given-hash",
        "terragrunt 1.0.6 linux_amd64 signed-without-version",
        "tofu 1.9.1 linux_amd64 signed",
    ];
    assert_eq!(Vec::from_iter(found), expected);
    sandbox.iacup("verify").ok().shows("13 packages");
    sandbox.write(
        sandbox
            .home
            .join("tools/tofu/1.9.1/linux_amd64/LICENSE.txt"),
        "changed",
    );
    sandbox.iacup("verify").exits(1).shows("damaged");
}

#[test]
fn the_project_runs_from_it_and_nothing_stored_is_rewritten() {
    let sandbox = with_home();
    // The default packer is in no lock.
    sandbox
        .run("IACUP_LOCKED=0 iacup status --recursive")
        .ok()
        .never_mentions("not installed");
    sandbox
        .run("IACUP_LOCKED=0 iacup install --recursive")
        .ok()
        .never_mentions("downloading");
    sandbox
        .run_in("app", "terraform init")
        .prints("terraform 1.9.8");
    sandbox
        .run_in("legacy", "terraform version")
        .prints("terraform 0.13.7");
    sandbox.run_in("tofu", "tofu version").prints("tofu 1.9.1");
    sandbox
        .run_in("unit", "terragrunt version")
        .prints("terragrunt 1.0.6");
    sandbox.run("kustomize version").prints("kustomize 5.8.1");
    let link = sandbox.path(format!("app/.terraform/providers/{AWS}/3.74.0/linux_amd64"));
    assert_eq!(
        link.canonicalize().unwrap(),
        sandbox
            .home
            .join(format!("providers/{AWS}/3.74.0/linux_amd64"))
    );
    assert_eq!(sandbox.vendor.count(""), 0);
    for (name, contents) in files(&stored("home"))
        .into_iter()
        .filter(|(name, _)| !name.starts_with("projects/"))
    {
        assert!(
            fs::read(sandbox.home.join(&name)).unwrap() == contents,
            "{name} was rewritten"
        );
    }
}

#[test]
fn its_defaults_limits_and_switches_apply() {
    let sandbox = with_home();
    let elsewhere = |line: &str| sandbox.run_in("../user", line);
    elsewhere("terraform version")
        .exits(125)
        .says("locked mode is on");
    elsewhere("IACUP_LOCKED=0 terraform version").prints("terraform 1.5.7");
    elsewhere("IACUP_LOCKED=0 kustomize version").prints("kustomize 5.8.0");
    elsewhere("IACUP_LOCKED=0 packer version").prints("packer 1.11.2");
    elsewhere("IACUP_LOCKED=0 deployer +2 version").prints("deployer 2.0.0");
    elsewhere("iacup default").prints("kustomize@5.8.0\npacker@1.11.2\nterraform@1.5");
    elsewhere("IACUP_LOCKED=0 iacup install terraform@1.10.0")
        .exits(1)
        .says("< 1.10");
    elsewhere("IACUP_LOCKED=0 iacup install terraform@1.4.0")
        .exits(1)
        .says("offline");
    elsewhere(&format!("{UNRESTRICTED} terraform +1.4.0 version"))
        .exits(125)
        .says("automatic installation is off");
    assert_eq!(sandbox.vendor.count(""), 0);
}

#[test]
fn its_mirror_key_rewrite_and_logins_apply() {
    let sandbox = with_home();
    serve_mirror(&sandbox, &stored("mirror"));
    for (name, contents) in files(&stored("mirror/github.com/opentofu")) {
        sandbox
            .vendor
            .put(&format!("artifacts.example.com/opentofu/{name}"), contents);
    }
    sandbox
        .run(&format!(
            "{UNRESTRICTED} iacup install tofu@1.9.1 kustomize@5.8.1 --force"
        ))
        .ok();
    sandbox
        .iacup("which kustomize --json")
        .ok()
        .shows("\"verified\": \"mirror-key\"");
    let login = |request: iacup_testkit::Request| {
        format!(
            "{} {}",
            request.target.split('/').next().unwrap(),
            request.headers["authorization"]
        )
    };
    let logins: BTreeSet<_> = sandbox.vendor.requests().into_iter().map(login).collect();
    let basic = format!(
        "mirror.example.com Basic {}",
        BASE64_STANDARD.encode("builder:written")
    );
    assert_eq!(
        Vec::from_iter(logins),
        ["artifacts.example.com Bearer from-variable", &basic]
    );
}

#[test]
fn its_own_tools_install_again_with_the_key_that_it_kept() {
    let sandbox = with_home();
    without_mirror(&sandbox);
    publish_stored_releases(&sandbox);
    sandbox.vendor.remove("key.asc");
    let line = format!("{UNRESTRICTED} iacup install packer@1.11.2 deployer@2.0.0 --force");
    sandbox
        .run(&line)
        .ok()
        .says("downloading packer")
        .says("downloading deployer");
    assert_same_files(&stored("home/tools"), &sandbox.home.join("tools"));
    fs::remove_dir_all(sandbox.home.join("keys")).unwrap();
    sandbox.run(&line).exits(1).says("key.asc");
}

#[test]
fn its_cache_serves_a_list_of_versions_and_another_platforms_provider_hash() {
    let sandbox = with_home();
    sandbox
        .iacup("list terraform --remote")
        .prints("0.13.7\n1.5.7\n1.9.8");
    without_mirror(&sandbox);
    sandbox.iacup("list packer --remote").prints("1.11.2");

    publish_stored_releases(&sandbox);
    fs::remove_file(sandbox.path("app/.terraform.lock.hcl")).unwrap();
    sandbox
        .run_in("app", &format!("{UNRESTRICTED} iacup lock"))
        .ok();
    assert_same_files(&stored("project"), &super::project::without_git(&sandbox));
    assert_eq!(sandbox.vendor.count(".zip"), 0);
}

#[test]
fn its_records_of_projects_keep_their_packages_from_prune() {
    let sandbox = with_home();
    let removed = || {
        let report = sandbox
            .run_in("../user", "iacup prune --dry-run --json")
            .ok()
            .json();
        let describe = |package: &serde_json::Value| {
            ["name", "version"]
                .map(|key| package[key].as_str().unwrap())
                .join(" ")
        };
        report["removed"]
            .as_array()
            .unwrap()
            .iter()
            .map(describe)
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(
        Vec::from_iter(removed()),
        ["deployer 2.0.0", "terragrunt 0.18.0"]
    );

    // The same project gets the same records, and no second set.
    let records = files(&sandbox.home.join("projects"));
    sandbox.run("IACUP_LOCKED=0 iacup install --recursive").ok();
    sandbox.run_in("app", "terraform init").ok();
    assert_eq!(files(&sandbox.home.join("projects")), records);

    fs::remove_dir_all(sandbox.home.join("projects")).unwrap();
    assert!(removed().contains("terraform 1.9.8"));
}

#[test]
fn self_uninstall_knows_every_file_of_it() {
    let sandbox = with_home();
    sandbox.iacup("self uninstall --yes").ok();
    assert_eq!(
        Vec::from_iter(files(&sandbox.home).into_keys()),
        ["config.toml", "stored.asc", "vendor.asc"]
    );
}
