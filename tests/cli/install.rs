use iacup_testkit::executables::host;
use iacup_testkit::{Fault, sha256};

use crate::{bare, with_terraform};

#[test]
fn each_tool_installs_from_its_vendors_own_urls_with_no_index() {
    let sandbox = bare();
    let releases = [
        ("terraform", "0.11.15"),
        ("terraform", "1.16.0-rc2"),
        ("tofu", "1.9.1"),
        ("terragrunt", "0.67.16"),
        ("terragrunt", "1.0.6"),
        ("kustomize", "2.0.3"),
        ("kustomize", "3.10.0"),
        ("kustomize", "5.8.1"),
    ];
    for (tool, version) in releases {
        sandbox.vendor.publish(tool, version);
        sandbox
            .iacup(&format!("exec {tool}@{version} -- version"))
            .ok()
            .shows(&format!("{tool} {version}"));
    }
    let listings = ["index.json", "api.json", "info/refs", "api.github.com"];
    assert_eq!(listings.map(|part| sandbox.vendor.count(part)), [0; 4]);
    assert!(
        sandbox
            .vendor
            .requests()
            .iter()
            .any(|request| request.target.starts_with("release-assets."))
    );
}

#[test]
fn a_release_with_no_checksum_needs_a_hash_from_the_user() {
    let sandbox = bare();
    for (tool, version) in [
        ("kustomize", "3.2.3"),
        ("kustomize", "5.2.0"),
        ("kustomize", "5.2.1"),
        ("terragrunt", "0.18.0"),
    ] {
        let hash = sha256(
            &sandbox
                .vendor
                .get(sandbox.vendor.publish(tool, version).asset())
                .unwrap(),
        );
        sandbox
            .iacup(&format!("install {tool}@{version}"))
            .exits(1)
            .says("no published checksum")
            .says("--sha256");
        sandbox
            .iacup(&format!(
                "install {tool}@{version} --sha256 {}",
                "0".repeat(64)
            ))
            .exits(1)
            .says("checksum mismatch");
        sandbox
            .iacup(&format!("install {tool}@{version} --sha256 {hash}"))
            .ok();
        sandbox
            .iacup(&format!("exec {tool}@{version}"))
            .prints(&format!("{tool} {version}"));
    }
}

#[test]
fn a_given_hash_is_checked_beside_the_signature_and_not_instead_of_it() {
    let sandbox = bare();
    let release = sandbox.vendor.publish("terraform", "1.5.7");
    sandbox
        .iacup(&format!(
            "install terraform@1.5.7 --sha256 {}",
            "0".repeat(64)
        ))
        .exits(1)
        .says("given with --sha256");
    sandbox.vendor.remove(".sig");
    let hash = sha256(&sandbox.vendor.get(release.asset()).unwrap());
    sandbox
        .iacup(&format!("install terraform@1.5.7 --sha256 {hash}"))
        .exits(1)
        .says("is missing");
}

#[test]
fn prefixes_and_latest_take_the_newest_stable_release() {
    let sandbox = with_terraform(&[
        "1.1.9",
        "1.10.1",
        "1.9.8",
        "1.9.10",
        "1.11.0-rc2",
        "1.11.0-rc10",
    ]);
    for (request, expected) in [
        ("1.1", "1.1.9"),
        ("1.9", "1.9.10"),
        ("latest", "1.10.1"),
        ("latest-pre", "1.11.0-rc10"),
    ] {
        sandbox
            .iacup(&format!("install terraform@{request}"))
            .ok()
            .says(&format!("installed terraform {expected} "));
    }
    assert_eq!(sandbox.vendor.count("index.json"), 1, "the list is cached");
    sandbox
        .iacup("install terraform@1.11")
        .exits(1)
        .says("no release of terraform matches 1.11")
        .says("1.10.1");
}

#[test]
fn a_floating_pin_keeps_to_what_is_installed() {
    let sandbox = with_terraform(&["1.9.7", "1.9.8"]);
    sandbox.iacup("install terraform@1.9.7").ok();
    sandbox.write(".terraform-version", "1.9");
    sandbox.vendor.forget_requests();
    sandbox.run("terraform").prints("terraform 1.9.7");
    sandbox.iacup("install").ok().says("already installed");
    assert_eq!(sandbox.vendor.count(""), 0);
}

#[test]
fn version_lists_are_cached_until_refreshed_and_serve_offline() {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox
        .iacup("list terraform --remote --offline")
        .exits(1)
        .says("offline");
    sandbox.iacup("list terraform --remote").prints("1.5.7");
    sandbox.vendor.publish("terraform", "1.10.0");
    sandbox
        .iacup("list terraform --remote --offline")
        .prints("1.5.7");
    sandbox
        .iacup("list terraform --remote --refresh")
        .prints("1.5.7\n1.10.0");
    assert_eq!(
        sandbox
            .iacup("list terraform@1.10 --remote --json")
            .ok()
            .json()["versions"][0],
        "1.10.0"
    );
}

#[test]
fn github_tools_are_listed_from_their_own_tags_without_the_api() {
    let sandbox = bare();
    sandbox.vendor.publish_all("kustomize", &["3.2.0", "5.4.3"]);
    sandbox.vendor.announce("kustomize", "5.5.0");
    sandbox
        .iacup("list kustomize --remote")
        .prints("3.2.0\n5.4.3\n5.5.0");
    sandbox
        .iacup("install kustomize@latest")
        .ok()
        .says("5.5.0 is tagged, but has no release")
        .says("installed kustomize 5.4.3");
    assert_eq!(sandbox.vendor.count("api.github.com"), 0);
}

#[test]
fn the_api_is_a_fallback_whose_pages_and_limit_are_respected() {
    let sandbox = bare();
    let api = "api.github.com/repos/kubernetes-sigs/kustomize/releases?per_page=100";
    sandbox.vendor.put(
        api,
        r#"[{"tag_name":"api/v0.1.1"},{"tag_name":"kustomize/v9.0.0","draft":true}]"#,
    );
    sandbox.vendor.put(
        &format!("{api}&page=2"),
        r#"[{"tag_name":"kustomize/v3.3.0"}]"#,
    );
    sandbox.vendor.fail(
        api,
        Fault::Header("Link: <https://api.github.com/x?page=2>; rel=\"next\"".into()),
        1,
    );
    sandbox.iacup("list kustomize --remote").prints("3.3.0");

    sandbox.vendor.forget_requests();
    sandbox.vendor.fail_always(
        api,
        Fault::Status(403, vec!["x-ratelimit-remaining: 0".into()]),
    );
    sandbox
        .iacup("list kustomize --remote --refresh")
        .exits(1)
        .says("rate limit")
        .says("GITHUB_TOKEN");
    assert_eq!(sandbox.vendor.count(api), 1);
}

#[test]
fn offline_runs_what_is_installed_and_asks_for_nothing() {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.iacup("install terraform@1.5.7").ok();
    sandbox.vendor.forget_requests();
    sandbox
        .iacup("--offline exec terraform@1.5")
        .prints("terraform 1.5.7");
    sandbox
        .iacup("install terraform@1.9.8 --offline")
        .exits(1)
        .says("not installed, and iacup is offline");
    sandbox
        .run("IACUP_OFFLINE=true terraform +1.9.8")
        .exits(125)
        .says("offline");
    assert_eq!(sandbox.vendor.count(""), 0);
}

#[test]
fn which_list_status_and_uninstall_agree() {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.write("iacup.toml", "[tools]\nterraform = \"1.5.7\"\n");
    sandbox
        .iacup("which terraform")
        .exits(1)
        .says("terraform 1.5.7 is not installed");
    sandbox
        .iacup("status")
        .ok()
        .shows("not installed")
        .shows("pinned by iacup.toml:2");
    assert_eq!(sandbox.vendor.count(""), 0);

    let path = sandbox
        .iacup("which terraform --install")
        .ok()
        .shows(&format!("tools/terraform/1.5.7/{}/terraform", host()))
        .stdout;
    let row = &sandbox.iacup("status --json").ok().json()["directories"][0]["tools"][0];
    assert_eq!(
        (&row["state"], &row["path"], &row["source"]["line"]),
        (&"installed".into(), &path.trim().into(), &2.into())
    );
    let listed = &sandbox.iacup("list --json").ok().json()["packages"][0];
    assert_eq!(
        (&listed["verified"], &listed["signer"]),
        (
            &"signed".into(),
            &sandbox.vendor.signer.fingerprint().into()
        )
    );

    sandbox.iacup("install terraform@1.9.8").ok();
    sandbox
        .iacup("uninstall terraform")
        .exits(1)
        .says("could mean any of 1.5.7, 1.9.8");
    sandbox.iacup("uninstall terraform@1.5.7").ok();
    assert_eq!(sandbox.installed(), [format!("terraform 1.9.8 {}", host())]);
    sandbox
        .iacup("uninstall terraform@1.5.7")
        .exits(1)
        .says("is not installed");
}

#[test]
fn list_says_what_rests_only_on_its_source() {
    let sandbox = bare();
    sandbox.vendor.publish("kustomize", "5.8.1");
    sandbox.vendor.publish("terragrunt", "1.0.6");
    sandbox
        .iacup("install kustomize@5.8.1 terragrunt@1.0.6")
        .ok();
    sandbox
        .iacup("list")
        .ok()
        .shows("unsigned checksum")
        .shows("does not cover the version number");
}

#[test]
fn misuse_exits_2_and_failure_1_but_exec_always_125() {
    let sandbox = bare();
    sandbox
        .iacup("install terrafrom@1.5.7")
        .exits(2)
        .says("did you mean `terraform`?");
    sandbox
        .iacup("install 1.5.7")
        .exits(2)
        .says("terraform@1.5.7");
    sandbox.iacup("install terraform@../../x").exits(2);
    sandbox.iacup("frobnicate").exits(2);
    sandbox
        .iacup("install terraform@9.9.9")
        .exits(1)
        .says("terraform 9.9.9 was not found");
    for arguments in [
        "exec terraform@9.9.9 -- plan",
        "exec terrafrom -- plan",
        "exec",
        "-C nowhere exec terraform@1.5.7",
    ] {
        sandbox.iacup(arguments).exits(125);
    }
}
