//! Publishes dated releases that are quick to download. Their programs are bare headers.

use iacup_testkit::executables::{foreign, header, host, labelled};
use iacup_testkit::{Sandbox, archives};

/// An age in days that the tests' `minimum_release_age` lets through.
pub const OLD: u32 = 100;
/// An age in days that it holds back.
pub const YOUNG: u32 = 1;

pub const WEEK: &str = "minimum_release_age = \"7d\"\n";

/// This machine's platform, another one, and that of the workflows' runners.
fn platforms() -> Vec<String> {
    let mut platforms = vec![host(), foreign(), "linux_amd64".to_owned()];
    platforms.sort();
    platforms.dedup();
    platforms
}

pub fn tool(sandbox: &Sandbox, name: &str, version: &str, days: u32) {
    let platforms = platforms();
    let mut programs = Vec::new();
    for platform in &platforms {
        programs.push((platform.as_str(), labelled(&header(platform), version)));
    }
    let release = sandbox.vendor.publish_programs(name, version, &programs);
    sandbox.vendor.sign_days_ago(&release, days);
}

/// Publishes releases of Terraform that are all old enough.
pub fn terraform(sandbox: &Sandbox, versions: &[&str]) {
    for version in versions {
        tool(sandbox, "terraform", version, OLD);
    }
}

pub fn provider(sandbox: &Sandbox, address: &str, version: &str, days: u32) {
    let platforms = platforms();
    let platforms: Vec<&str> = platforms.iter().map(String::as_str).collect();
    let vendor = &sandbox.vendor;
    let release = vendor.publish_provider_for(address, version, &platforms, None);
    vendor.sign_days_ago(&release, days);
}

/// Publishes a version of the registry's module `acme/NAME/aws`, whose `main.tf` has `code`.
pub fn module(sandbox: &Sandbox, name: &str, version: &str, days: u32, code: &str) {
    let address = format!("registry.terraform.io/acme/{name}/aws");
    let target = format!("files.example.test/{name}-{version}.zip");
    let code = format!("# {name} {version}\n{code}");

    let vendor = &sandbox.vendor;
    vendor.put(&target, archives::zip(&[("main.tf", code.as_bytes())]));
    vendor.publish_module(&address, version, &format!("https://{target}"));
    vendor.date_in_registry(&address, version, days);
}

/// Publishes tflint 0.62.1, which is signed with a cosign pair.
pub fn tflint(sandbox: &Sandbox) {
    let program = header(&host());
    sandbox
        .vendor
        .publish_companion("tflint", "0.62.1", Some(&program));
}

/// Publishes these versions of the ruleset `cloud`, and their tags.
pub fn ruleset(sandbox: &Sandbox, versions: &[&str]) {
    let vendor = &sandbox.vendor;
    let mut tags = Vec::new();
    for version in versions {
        let program = labelled(&header(&host()), version);
        let source = super::RULESET_SOURCE;
        let release = vendor.publish_ruleset(source, "cloud", version, Some(&program));
        vendor.sign_days_ago(&release, OLD);
        date_on_github(sandbox, "acme/tflint-ruleset-cloud", &format!("v{version}"));
        tags.push(format!("v{version}"));
    }
    let target = format!("{}.git/info/refs", super::RULESET_SOURCE);
    vendor.put(&target, iacup_testkit::Vendor::git_advertisement(&tags));
}

/// Makes GitHub's API say that a release is old enough.
pub fn date_on_github(sandbox: &Sandbox, repository: &str, tag: &str) {
    let target = format!("api.github.com/repos/{repository}/releases/tags/{tag}");
    let reply = serde_json::json!({ "published_at": iacup_testkit::days_ago(OLD) });
    sandbox.vendor.put(&target, reply.to_string());
}
