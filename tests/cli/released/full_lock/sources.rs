//! Where the stored project's remote modules come from.
//!
//! The generator makes the Git repositories and keeps each as a bundle, so that the tests can serve
//! the same commits again.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use iacup_testkit::{Repository, Sandbox, Vendor, archives};

pub const VPC: &str = "registry.terraform.io/acme/vpc/aws";
pub const LABEL: &str = "registry.terraform.io/acme/label/null";

/// The Git repositories below `github.com/acme`.
const REPOSITORIES: [&str; 5] = ["apps", "inner", "net", "tags", "vpc"];

const VPC_MODULE: &str = r#"terraform {
  required_version = ">= 1.3, < 2"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 3.0" }
  }
}
module "subnets" {
  source = "../subnets"
}
"#;

const SUBNETS_MODULE: &str = r#"module "tags" {
  source = "git::https://github.com/acme/tags.git?ref=v2.0.0"
}
"#;

const TAGS_MODULE: &str = r#"module "label" {
  source  = "acme/label/null"
  version = "1.0.0"
}
"#;

const NET_MODULE: &str = "resource \"aws_vpc\" \"main\" {}\n";

fn new_repository(vendor: &Vendor, name: &str) -> Repository {
    vendor.repository(&format!("github.com/acme/{name}"))
}

/// Makes the Git repositories, and returns the commit of `net` that the project names by its hash.
pub fn make_repositories(vendor: &Vendor) -> String {
    let vpc_files = [
        ("modules/vpc/main.tf", VPC_MODULE),
        ("modules/subnets/main.tf", SUBNETS_MODULE),
    ];
    new_repository(vendor, "vpc").release("v1.1.0", &vpc_files);
    new_repository(vendor, "tags").release("v2.0.0", &[("main.tf", TAGS_MODULE)]);
    let base = "configMapGenerator:\n- name: apps\n";
    new_repository(vendor, "apps").release("v1.0.0", &[("base/kustomization.yaml", base)]);

    let net = new_repository(vendor, "net");
    let first_commit = net.commit(&[("main.tf", "# first\n")]);

    // A module's hash has a line for a file, an executable, a link and a folder. This has each.
    let inner_commit = new_repository(vendor, "inner").commit(&[("word.txt", "inner\n")]);
    net.add_submodule("vendor/inner", "../inner.git", &inner_commit);
    symlink("vendor/inner/word.txt", net.dir.join("word.txt")).unwrap();
    let script = net.dir.join("run.sh");
    fs::write(&script, "#!/bin/sh\n").unwrap();
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    net.release("v1.0.0", &[("main.tf", NET_MODULE)]);

    net.commit(&[("main.tf", "# on main\n")]);
    first_commit
}

pub fn save_repositories(vendor: &Vendor, folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    for name in REPOSITORIES {
        let repository = Repository {
            dir: vendor.repositories().join("github.com/acme").join(name),
        };
        repository.git("bundle create saved.bundle --branches --tags");
        let bundle = folder.join(format!("{name}.bundle"));
        fs::copy(repository.dir.join("saved.bundle"), bundle).unwrap();
    }
}

pub fn restore_repositories(vendor: &Vendor, folder: &Path) {
    for name in REPOSITORIES {
        let repository = new_repository(vendor, name);
        let bundle = folder.join(format!("{name}.bundle"));
        fs::copy(bundle, repository.dir.join(".git/saved.bundle")).unwrap();
        repository.git("fetch --update-head-ok .git/saved.bundle refs/*:refs/*");
    }
}

/// Publishes the registry's modules and the archives.
pub fn publish_modules(sandbox: &Sandbox) {
    let vendor = &sandbox.vendor;
    vendor.publish_module(VPC, "1.1.0", "git::https://github.com/acme/vpc?ref=v1.1.0");
    publish_label(sandbox, "1.0.0");
    publish_label(sandbox, "1.2.0");
    for name in ["bucket", "queue"] {
        let code = format!("# {name}\n");
        let archive = archives::zip(&[("main.tf", code.as_bytes())]);
        vendor.put(&format!("files.example.test/{name}.zip"), archive);
    }
}

pub fn publish_label(sandbox: &Sandbox, version: &str) {
    let target = format!("files.example.test/label-{version}.tar.gz");
    let code = format!("# label {version}\n");
    let archive = archives::tar_gz(&[("label/main.tf", code.as_bytes())]);
    sandbox.vendor.put(&target, archive);
    let location = format!("https://{target}//label");
    sandbox.vendor.publish_module(LABEL, version, &location);
}
