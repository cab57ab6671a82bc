//! Writes `format-2/` with a release's binaries.

use std::fs;
use std::path::{Path, PathBuf};

use iacup_testkit::executables::{header, labelled};
use iacup_testkit::{Binaries, Release, Run, Sandbox};

use super::super::fixture::{ROOT, copy, files, move_records};
use super::super::generate::{PLATFORMS, minisign, printing};
use super::super::{AWS, THING};
use super::{RULESET_SOURCE, sources};

const SETTINGS: &str = r#"platforms = ["linux_amd64", "darwin_arm64"]

[tools]
terraform = "1.9"
terragrunt = "1.0.6"
kustomize = "latest"
tflint = "0.62.1"
trivy = "0.70"
"#;

const APP: &str = r#"terraform {
  required_version = ">= 1.5"
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 3.74" }
  }
}
module "vpc" {
  source  = "acme/vpc/aws//modules/vpc"
  version = "~> 1.0"
}
module "label" {
  source = "acme/label/null"
}
module "storage" {
  source = "../modules/storage"
}
"#;

const STORAGE: &str = r#"module "bucket" {
  source = "https://files.example.test/bucket.zip"
}
module "queue" {
  source = "https://files.example.test/queue.zip?edition=2"
}
"#;

const BY_GIT_REF: &str = r#"module "by_tag" {
  source = "git::https://github.com/acme/net.git?ref=v1.0.0"
}
module "by_branch" {
  source = "git::https://github.com/acme/net.git?ref=main"
}
module "by_commit" {
  source = "git::https://github.com/acme/net.git?ref=COMMIT"
}
module "by_default_branch" {
  source = "github.com/acme/tags"
}
"#;

const GIT_UNIT: &str = r#"terraform {
  source = "git::https://github.com/acme/net.git?ref=v1.0.0"
}
"#;

/// The unit's own files lie on top of its source, so the lock keeps this unit's needs apart.
const REGISTRY_UNIT: &str = r#"terraform {
  source = "tfr:///acme/vpc/aws//modules/vpc?version=1.1.0"
}
generate "versions" {
  path      = "versions_override.tf"
  if_exists = "overwrite"
  contents  = <<-HCL
    terraform {
      required_providers {
        aws = { source = "hashicorp/aws", version = "< 4.0" }
      }
    }
  HCL
}
"#;

const KUSTOMIZATION: &str =
    "resources:\n- https://github.com/acme/apps//base?ref=v1.0.0&submodules=false\n";

/// Each release is signed long ago, so that no machine's clock is behind its signature.
fn backdate(sandbox: &Sandbox, release: &Release) {
    sandbox.vendor.sign_days_ago(release, 400);
}

fn publish_packages(sandbox: &Sandbox) {
    let vendor = &sandbox.vendor;
    for (tool, version) in [
        ("terraform", "0.13.7"),
        ("terraform", "1.5.7"),
        ("terraform", "1.9.8"),
        ("terragrunt", "1.0.6"),
        ("kustomize", "5.8.1"),
    ] {
        let label = format!("{tool} {version}");
        let programs = [
            ("darwin_arm64", labelled(&header("darwin_arm64"), &label)),
            ("linux_amd64", printing(&label)),
        ];
        backdate(sandbox, &vendor.publish_programs(tool, version, &programs));
    }

    // tflint is signed with a cosign pair, and trivy with a Sigstore bundle.
    vendor.publish_companion("tflint", "0.62.1", Some(&printing("tflint 0.62.1")));
    vendor.publish_companion("trivy", "0.70.0", Some(&printing("trivy 0.70.0")));

    let program = printing("cloud 1.0.0");
    let ruleset = vendor.publish_ruleset(RULESET_SOURCE, "cloud", "1.0.0", Some(&program));
    backdate(sandbox, &ruleset);

    for (address, version) in [(AWS, "3.74.0"), (THING, "1.0.0")] {
        let provider = vendor.publish_provider_for(address, version, &PLATFORMS, None);
        backdate(sandbox, &provider);
    }
}

fn write_project(sandbox: &Sandbox, commit: &str) {
    sandbox.write(".git/HEAD", "");
    sandbox.write("iacup.toml", SETTINGS);
    sandbox.write("app/main.tf", APP);
    sandbox.write("modules/storage/main.tf", STORAGE);
    sandbox.write("refs/main.tf", BY_GIT_REF.replace("COMMIT", commit));
    sandbox.write("refs/.terraform-version", "1.5.7\n");
    sandbox.write("units/git/terragrunt.hcl", GIT_UNIT);
    sandbox.write("units/registry/terragrunt.hcl", REGISTRY_UNIT);
    sandbox.write("k8s/kustomization.yaml", KUSTOMIZATION);

    let legacy = format!("[tools]\nterraform = \"0.13.7\"\n\n[providers]\n\"{THING}\" = \"1.0\"\n");
    sandbox.write("legacy/iacup.toml", legacy);
    sandbox.write("legacy/main.tf", "");

    let plugin = crate::hcl::signed_ruleset(RULESET_SOURCE, "1.0.0", &sandbox.vendor.signer);
    sandbox.write("app/.tflint.hcl", plugin);
}

/// Copies what the release wrote, less what belongs to this machine.
fn save(sandbox: &Sandbox, output: &Path) {
    copy(&sandbox.home, &output.join("home"));
    copy(&sandbox.project, &output.join("project"));
    copy(&sandbox.root.join("mirror"), &output.join("mirror"));
    fs::copy(
        sandbox.root.join("minisign.pub"),
        output.join("minisign.pub"),
    )
    .unwrap();
    sources::save_repositories(&sandbox.vendor, &output.join("repositories"));

    let mut make_writable = sandbox.command("/bin/chmod");
    Run::of(make_writable.args(["-R", "u+w"]).arg(output)).ok();
    for name in ["home/bin", "home/locks", "project/.git"] {
        fs::remove_dir_all(output.join(name)).unwrap();
    }

    let root = sandbox.root.to_str().unwrap();
    move_records(&output.join("home"), root, ROOT, 0);
    let temporary = std::env::temp_dir().join("").display().to_string();
    for (name, contents) in files(output) {
        let text = String::from_utf8_lossy(&contents);
        let is_portable = !text.contains(root) && !text.contains(&temporary);
        assert!(is_portable, "{name} names this machine's folder");
    }
}

fn path_in(variable: &str) -> PathBuf {
    let value = std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} must be set"));
    PathBuf::from(value)
}

#[test]
#[ignore = "writes the stored files; see README.md"]
fn write_a_full_lock_with_its_home_and_mirror() {
    let binaries = Binaries(path_in("IACUP_RELEASED_BINARIES"));
    let output = path_in("IACUP_RELEASED_OUTPUT");
    assert!(!output.exists(), "stored files are never written again");

    let mut sandbox = Sandbox::new(&binaries).set_up().trusting_companions();
    sandbox.add_git();
    publish_packages(&sandbox);
    sources::publish_modules(&sandbox);
    let commit = sources::make_repositories(&sandbox.vendor);
    write_project(&sandbox, &commit);

    sandbox.iacup("lock --recursive --full").ok();
    sandbox.iacup("install --recursive --locked").ok();
    // No project uses this module, so `prune` has something to remove.
    sources::publish_label(&sandbox, "0.9.0");
    sandbox.iacup("install module:acme/label/null@0.9.0").ok();

    sandbox.iacup("mirror ../mirror --recursive").ok();
    minisign(&sandbox, "-G -W -p minisign.pub -s minisign.key");
    minisign(
        &sandbox,
        "-S -s minisign.key -m mirror/_iacup/manifest.json",
    );

    save(&sandbox, &output);
}
