//! `format-2/`: a project with a full lock, a home with modules and a ruleset, and their mirror.

mod generate;
mod home;
mod mirror;
mod project;
mod sources;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use iacup_testkit::Sandbox;

pub use mirror::client as with_signed_mirror;

use super::fixture::{ROOT, copy, files, move_records};
use crate::report::{items, text};

const RULESET_SOURCE: &str = "github.com/acme/tflint-ruleset-cloud";

/// Every package that the stored project uses, with how it was verified at its vendor.
const PACKAGES: [(&str, &str); 10] = [
    (
        "github.com/acme/tflint-ruleset-cloud/cloud 1.0.0",
        "signed-without-version",
    ),
    ("kustomize 5.8.1", "checksum-only"),
    ("registry.corp.example/team/thing 1.0.0", "registry-key"),
    ("registry.terraform.io/hashicorp/aws 3.74.0", "signed"),
    ("terraform 0.13.7", "signed"),
    ("terraform 1.5.7", "signed"),
    ("terraform 1.9.8", "signed"),
    ("terragrunt 1.0.6", "signed-without-version"),
    ("tflint 0.62.1", "signed"),
    ("trivy 0.70.0", "signed"),
];

/// Every module that the stored project uses.
const MODULES: [&str; 11] = [
    "module:files.example.test/bucket.zip archive",
    "module:files.example.test/queue.zip archive",
    "module:github.com/acme/apps v1.0.0",
    "module:github.com/acme/net 60e4d1f533abb90c1f24fb9ff4b9c5502bdd63f2",
    "module:github.com/acme/net main",
    "module:github.com/acme/net v1.0.0",
    "module:github.com/acme/tags HEAD",
    "module:github.com/acme/tags v2.0.0",
    "module:registry.terraform.io/acme/label/null 1.0.0",
    "module:registry.terraform.io/acme/label/null 1.2.0",
    "module:registry.terraform.io/acme/vpc/aws 1.1.0",
];

/// The one thing in the stored home that the project does not use.
const UNUSED_MODULE: &str = "module:registry.terraform.io/acme/label/null 0.9.0";

fn stored(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/cli/released/format-2")
        .join(relative)
}

/// `PACKAGES` and `MODULES`, in the form and order that `named` gives.
fn all_in_use() -> Vec<String> {
    let packages = PACKAGES.iter().map(|(package, _)| package);
    let mut all: Vec<String> = packages.chain(&MODULES).map(ToString::to_string).collect();
    all.sort();
    all
}

/// The packages in a list of a report, each as `name version`, sorted.
fn named(packages: &serde_json::Value) -> Vec<String> {
    let mut names: Vec<String> = items(packages).iter().map(name_of).collect();
    names.sort();
    names
}

fn name_of(package: &serde_json::Value) -> String {
    format!("{} {}", text(&package["name"]), text(&package["version"]))
}

fn installed(sandbox: &Sandbox) -> Vec<String> {
    named(&sandbox.iacup("list --json").ok().json()["packages"])
}

/// The stored project, and an empty home that trusts those who signed the stored releases.
fn with_project() -> Sandbox {
    let sandbox = crate::bare();
    copy(&stored("project"), &sandbox.project);
    sandbox.write(".git/HEAD", "");
    for name in ["config.toml", "sigstore.json", "vendor.asc"] {
        fs::copy(stored("home").join(name), sandbox.home.join(name)).unwrap();
    }
    sandbox
}

/// The stored project and the stored home, with this build's programs in its `bin/`.
fn with_home() -> Sandbox {
    let sandbox = with_project();
    copy(&stored("home"), &sandbox.home);
    let device = sandbox.root.metadata().unwrap().dev();
    move_records(&sandbox.home, ROOT, sandbox.root.to_str().unwrap(), device);
    sandbox.set_up()
}

/// Makes the vendor publish every release and module that the project was locked from.
pub fn publish_stored_sources(sandbox: &mut Sandbox) {
    for (name, contents) in files(&stored("mirror")) {
        if !name.starts_with("_iacup/") {
            sandbox.vendor.put(&name, contents);
        }
    }
    for (package, _) in PACKAGES {
        let (name, version) = package.split_once(' ').unwrap();
        let is_tool = !name.contains('/');
        if is_tool {
            sandbox.vendor.announce(name, version);
        }
    }
    sources::publish_modules(sandbox);
    sources::restore_repositories(&sandbox.vendor, &stored("repositories"));
    sandbox.add_git();
}

/// Asserts that each file below `expected` has the same bytes below `actual`.
#[track_caller]
fn assert_unchanged(expected: &Path, actual: &Path) {
    for (name, contents) in files(expected) {
        let now = fs::read(actual.join(&name)).unwrap_or_else(|error| panic!("{name}: {error}"));
        let now_as_text = String::from_utf8_lossy(&now);
        assert!(now == contents, "{name} has changed to:\n{now_as_text}");
    }
}
