//! `iacup sbom`, and the one in an export. `cargo xtask e2e policy` checks both against CycloneDX's schema.

use std::collections::BTreeSet;

use iacup_testkit::executables::{foreign, host};
use iacup_testkit::{Sandbox, sha256};
use serde_json::Value;

use crate::bare;

fn repository() -> Sandbox {
    let mut sandbox = bare().set_up().trusting_companions();
    sandbox.add_git();
    sandbox.write_repository_with_every_kind();
    sandbox
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn property<'a>(component: &'a Value, name: &str) -> Option<&'a str> {
    items(&component["properties"]).find(|it| it["name"] == format!("iacup:{name}"))?["value"]
        .as_str()
}

/// As `Sandbox::installed` spells them, each with its hash.
fn listed(bom: &Value) -> BTreeSet<(String, String)> {
    let describe = |it: &Value| {
        let prefix = if property(it, "kind") == Some("module") {
            "module:"
        } else {
            ""
        };
        let (name, version) = (
            it["name"].as_str().unwrap(),
            it["version"].as_str().unwrap_or("-"),
        );
        let hash = it["hashes"][0]["content"]
            .as_str()
            .or(property(it, "hash"))
            .unwrap_or("-");
        (
            format!(
                "{prefix}{name} {version} {}",
                property(it, "platform").unwrap_or("any")
            ),
            hash.replace("m1:", ""),
        )
    };
    items(&bom["components"]).map(describe).collect()
}

#[test]
fn from_a_full_lock_it_is_the_same_on_a_machine_with_nothing_and_has_no_secret_or_path() {
    let sandbox = repository();
    sandbox.iacup("lock --recursive --full").ok();
    let first = sandbox.iacup("sbom --recursive").ok();
    assert_eq!(first.stderr, "");

    let mut other = sandbox.teammate();
    other.project = other.root.join("another clone");
    assert!(
        std::process::Command::new("cp")
            .arg("-r")
            .args([&sandbox.project, &other.project])
            .status()
            .unwrap()
            .success()
    );
    other.configure("[policy]\ndeny = [\"terraform\", \"module:*\"]\n[defaults]\ntofu = \"1\"");
    sandbox.vendor.forget_requests();
    other.run("IACUP_TERRAFORM_VERSION=1.0.0 IACUP_MIRROR=/absent iacup sbom --recursive --output ../it.json").ok();
    assert_eq!(
        (other.read("../it.json"), sandbox.vendor.count("")),
        (first.stdout.clone(), 0)
    );

    let bom = first
        .never_mentions("s3cret")
        .never_mentions(&sandbox.root.to_string_lossy())
        .json();
    assert_eq!(bom["compositions"][0]["aggregate"], "complete");
    let named = |reference: &str| {
        items(&bom["components"])
            .find(|it| it["bom-ref"] == reference)
            .unwrap()
    };
    let terraform = named(&format!("tool:terraform@1.9.8/{}", foreign()));
    let url = format!(
        "releases.hashicorp.com/terraform/1.9.8/terraform_1.9.8_{}.zip",
        foreign()
    );
    assert_eq!(
        terraform["hashes"][0]["content"],
        sha256(&sandbox.vendor.get(&url).unwrap())
    );
    assert_eq!(
        terraform["externalReferences"][0]["url"],
        format!("https://{url}")
    );
    assert_eq!(
        property(terraform, "signer"),
        Some(&*sandbox.vendor.signer.fingerprint())
    );

    let used_by = |root: &str| {
        let entry = items(&bom["dependencies"])
            .find(|it| it["ref"] == format!("root:{root}"))
            .unwrap();
        let names = items(&entry["dependsOn"])
            .map(|it| named(it.as_str().unwrap())["name"].as_str().unwrap());
        Vec::from_iter(BTreeSet::from_iter(
            names.map(|name| name.rsplit('/').next().unwrap()),
        ))
        .join(" ")
    };
    assert_eq!(used_by("app"), "aws cloud net null terraform tflint thing");
    assert_eq!(used_by("k8s"), "base kustomize terraform tflint");
}

#[test]
fn a_layer_holds_exactly_what_its_own_sbom_and_the_repositorys_list() {
    let mut sandbox = repository();
    sandbox.iacup("lock --recursive --full").ok();
    let of_repository = listed(
        &sandbox
            .iacup(&format!("sbom --recursive --platform {}", host()))
            .ok()
            .json(),
    );
    sandbox
        .iacup(&format!(
            "export --recursive --platform {} --output ../out.tar",
            host()
        ))
        .ok();
    sandbox.use_image("../out.tar");

    sandbox.set("IACUP_HOME", sandbox.home.clone());
    let report = sandbox.iacup("list --json").ok().json();
    let hashes =
        items(&report["packages"]).map(|package| package["sha256"].as_str().unwrap().to_owned());
    let mut held = BTreeSet::from_iter(sandbox.installed().into_iter().zip(hashes));
    assert_eq!((held.len(), &of_repository), (9, &held));

    let text = sandbox.read(sandbox.home.join("iacup-sbom.cdx.json"));
    assert!(!text.contains("s3cret") && !text.contains(&*sandbox.root.to_string_lossy()));
    held.insert((
        format!("iacup - {}", host()),
        sha256(&std::fs::read(sandbox.shim("iacup")).unwrap()),
    ));
    assert_eq!(listed(&serde_json::from_str(&text).unwrap()), held);
}

#[test]
fn without_a_full_lock_it_lists_what_it_can_and_names_its_gaps() {
    let sandbox = repository();
    let run = sandbox
        .iacup("sbom --recursive")
        .ok()
        .says("no lock has a version of terraform");
    let bom = run
        .says("iacup lock --full")
        .never_mentions("s3cret")
        .json();
    assert_eq!(
        (
            &bom["compositions"][0]["aggregate"],
            sandbox.vendor.count("")
        ),
        (&"incomplete".into(), 0)
    );
    let gaps = Vec::from_iter(
        items(&bom["metadata"]["properties"]).map(|it| it["value"].as_str().unwrap()),
    );
    assert!(
        gaps.contains(&"k8s: not-locked: iacup.lock has no hash of kustomize 5.8.1"),
        "{gaps:#?}"
    );
    assert!(
        gaps.iter()
            .any(|gap| gap.starts_with("app: remote-module at app/main.tf:")),
        "{gaps:#?}"
    );
    assert!(listed(&bom).contains(&(
        "module:github.com/acme/net v1.0.0 any".to_owned(),
        "-".to_owned()
    )));

    sandbox.write("k8s/.kustomize-version", "five");
    sandbox
        .iacup("sbom --recursive --output ../it.json")
        .exits(1)
        .says(".kustomize-version:1");
    assert!(!sandbox.path("../it.json").exists());
}

#[test]
fn the_version_of_cyclonedx_is_1_6_unless_another_is_asked_for() {
    let sandbox = repository();
    let version = |arguments: &str| sandbox.iacup(arguments).ok().json()["specVersion"].clone();
    assert_eq!(version("sbom --recursive"), "1.6");
    assert_eq!(version("sbom --recursive --spec-version 1.7"), "1.7");
    sandbox
        .iacup("sbom --spec-version 1.5")
        .exits(2)
        .says("choose 1.6 or 1.7");
}
