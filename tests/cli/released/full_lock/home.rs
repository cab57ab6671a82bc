//! The stored home: its modules, its ruleset, and its receipts of Sigstore's signatures.

use std::fs;

use iacup_testkit::Sandbox;

use super::super::fixture::files;
use super::{
    MODULES, PACKAGES, RULESET_SOURCE, UNUSED_MODULE, all_in_use, assert_unchanged, installed,
    name_of, named, stored, with_home,
};
use crate::report::{items, text};

fn all_in_home() -> Vec<String> {
    let mut all = all_in_use();
    all.push(UNUSED_MODULE.to_owned());
    all.sort();
    all
}

#[track_caller]
fn assert_store_is_unchanged(sandbox: &Sandbox) {
    for folder in ["modules", "providers", "receipts", "rulesets", "tools"] {
        assert_unchanged(&stored("home").join(folder), &sandbox.home.join(folder));
    }
}

#[test]
fn every_package_is_listed_with_all_that_its_receipt_says() {
    let sandbox = with_home();
    let report = sandbox.iacup("list --json").ok().json();
    assert_eq!(named(&report["packages"]), all_in_home());

    for (name, verified) in PACKAGES {
        let mut packages = items(&report["packages"]).iter();
        let package = packages.find(|package| name_of(package) == name).unwrap();
        assert_eq!(package["verified"], verified, "{name}");

        let kind = text(&package["kind"]);
        let release = name.replace(' ', "/");
        let receipt = format!("home/receipts/{kind}s/{release}/linux_amd64.toml");
        let receipt = sandbox.read(stored(&receipt));
        for key in ["source", "sha256", "signer", "signed_with", "signed_at"] {
            let prefix = format!("{key} = ");
            let written = receipt.lines().find_map(|line| line.strip_prefix(&prefix));
            let listed = package[key].to_string();
            assert_eq!(listed, written.unwrap_or("null"), "{key} of {name}");
        }
    }
}

#[test]
fn every_module_is_listed_with_its_locked_hash_and_commit() {
    let sandbox = with_home();
    let report = sandbox.iacup("list --json").ok().json();
    let lock = sandbox.read("iacup.lock");
    for name in MODULES {
        let mut packages = items(&report["packages"]).iter();
        let module = packages.find(|module| name_of(module) == name).unwrap();
        let mut locked = format!("hash = \"m1:{}\"", text(&module["sha256"]));
        if name.contains("github.com") || name.contains("/vpc/") {
            locked = format!("commit = \"{}\"\n{locked}", text(&module["commit"]));
        }
        assert!(lock.contains(&locked), "{name} is listed with {locked}");
    }
}

#[test]
fn it_verifies_whole_and_a_changed_module_or_ruleset_is_found() {
    let sandbox = with_home();
    sandbox
        .iacup("verify")
        .prints("checked 22 packages: all intact");

    let ruleset = sandbox.iacup(&format!("which {RULESET_SOURCE}/cloud@1.0.0"));
    sandbox.write(ruleset.ok().stdout.trim_end(), "changed");
    let modules = sandbox.iacup("list module:acme/vpc/aws --json").ok().json();
    let module_folder = text(&modules["packages"][0]["path"]);
    sandbox.write(format!("{module_folder}/added.tf"), "");
    sandbox
        .iacup("verify")
        .exits(1)
        .says("found 2 damaged packages");
}

#[test]
fn status_finds_everything_locked_and_installed() {
    let sandbox = with_home();
    let report = sandbox.iacup("status --recursive --json").ok().json();
    assert!(items(&report["gaps"]).is_empty(), "{report}");

    let mut used = Vec::new();
    for directory in items(&report["directories"]) {
        for kind in ["tools", "providers", "modules"] {
            for choice in items(&directory[kind]) {
                assert_eq!(choice["state"], "installed", "{choice}");
                assert_eq!(choice["locked"], true, "{choice}");
                used.push(text(&choice["path"]));
            }
        }
    }
    used.sort();
    used.dedup();
    assert_eq!(used.len(), all_in_use().len(), "{used:#?}");
}

#[test]
fn the_project_installs_and_runs_from_it_offline_and_nothing_is_rewritten() {
    let mut sandbox = with_home();
    sandbox.set("IACUP_OFFLINE", "1");
    sandbox.set("IACUP_LOCKED", "1");
    let report = sandbox.iacup("install --recursive --json").ok().json();
    assert_eq!(named(&report["packages"]), all_in_use());
    for package in items(&report["packages"]) {
        assert_eq!(package["new"], false, "{package}");
    }

    for (dir, tool, version) in [
        ("app", "terraform", "1.9.8"),
        ("app", "tflint", "0.62.1"),
        ("app", "trivy", "0.70.0"),
        ("k8s", "kustomize", "5.8.1"),
        ("legacy", "terraform", "0.13.7"),
        ("refs", "terraform", "1.5.7"),
        ("units/git", "terragrunt", "1.0.6"),
    ] {
        let program = format!("tools/{tool}/{version}/linux_amd64/{tool}");
        sandbox
            .run_in(dir, &format!("iacup which {tool}"))
            .prints(sandbox.home.join(program).to_str().unwrap());
        sandbox
            .run_in(dir, &format!("{tool} version"))
            .prints(&format!("{tool} {version}"));
    }
    assert_eq!(sandbox.vendor.count(""), 0);
    assert_store_is_unchanged(&sandbox);
}

#[test]
fn its_modules_are_served_to_terraform_and_terragrunt() {
    let mut sandbox = with_home();
    sandbox.set("IACUP_OFFLINE", "1");
    sandbox.set("IACUP_LOCKED", "1");
    sandbox.run_in("app", "terraform init").ok();
    sandbox.run_in("refs", "terraform init").ok();
    for (root, file, contents) in [
        ("app", "label/label/main.tf", "# label 1.2.0\n"),
        (
            "app",
            "vpc.subnets.tags.label/label/main.tf",
            "# label 1.0.0\n",
        ),
        ("app", "storage.bucket/main.tf", "# bucket\n"),
        ("app", "storage.queue/main.tf", "# queue\n"),
        ("refs", "by_tag/word.txt", "inner\n"),
        ("refs", "by_branch/main.tf", "# on main\n"),
        ("refs", "by_commit/main.tf", "# first\n"),
    ] {
        let served = sandbox.read(format!("{root}/.terraform/modules/{file}"));
        assert_eq!(served, contents, "{file}");
    }

    sandbox.run_in("units/registry", "terragrunt init").ok();
    let cached = files(&sandbox.path("units/registry/.terragrunt-cache"));
    assert!(
        cached
            .keys()
            .any(|name| name.ends_with("/modules/vpc/main.tf"))
    );
    assert_store_is_unchanged(&sandbox);
}

#[test]
fn prune_keeps_all_that_its_recorded_project_uses() {
    let sandbox = with_home();
    let report = sandbox.run_in("../user", "iacup prune --json").ok().json();
    assert_eq!(named(&report["removed"]), [UNUSED_MODULE]);
    assert!(items(&report["warnings"]).is_empty(), "{report}");
    assert_eq!(installed(&sandbox), all_in_use());

    fs::remove_dir_all(&sandbox.project).unwrap();
    fs::create_dir(&sandbox.project).unwrap();
    sandbox.run_in("../user", "iacup prune").ok();
    assert!(installed(&sandbox).is_empty());
}

#[test]
fn self_uninstall_knows_every_file_of_it() {
    let sandbox = with_home();
    sandbox.iacup("self uninstall --yes").ok();
    let left: Vec<String> = files(&sandbox.home).into_keys().collect();
    assert_eq!(left, ["config.toml", "sigstore.json", "vendor.asc"]);
}
