use std::fs;

use iacup_testkit::executables::{foreign, header, host, program};
use iacup_testkit::{Fault, Release, Sandbox, Signer, archives};

use crate::bare;

/// After `spoil`, the install fails saying `cause` and leaves nothing; once the source is mended, it succeeds.
#[track_caller]
fn refused(cause: &str, spoil: impl Fn(&Sandbox, &Release)) {
    let sandbox = bare().set_up();
    spoil(&sandbox, &sandbox.vendor.publish("terraform", "1.5.7"));
    sandbox
        .run("IACUP_RETRIES=1 iacup install terraform@1.5.7")
        .exits(1)
        .says(cause)
        .says("help:");
    assert!(
        sandbox
            .run("IACUP_RETRIES=0 terraform +1.5.7")
            .exits(125)
            .says(cause)
            .stdout
            .is_empty()
    );
    assert!(
        sandbox.installed().is_empty()
            && sandbox.staging_is_empty()
            && !sandbox.home.join("tools").exists()
    );

    sandbox.vendor.release();
    sandbox.vendor.publish("terraform", "1.5.7");
    sandbox.run("terraform +1.5.7").prints("terraform 1.5.7");
}

fn list(sandbox: &Sandbox, release: &Release) -> Vec<u8> {
    sandbox
        .vendor
        .get(release.checksums.as_ref().unwrap())
        .unwrap()
}

fn replace_signature(sandbox: &Sandbox, release: &Release, signature: Vec<u8>) {
    sandbox
        .vendor
        .put(release.signature.as_ref().unwrap(), signature);
}

#[test]
fn a_signature_by_another_key() {
    refused("which is not trusted", |sandbox, release| {
        replace_signature(
            sandbox,
            release,
            Signer::generate().sign(&list(sandbox, release)),
        )
    });
}

#[test]
fn a_signature_of_other_contents() {
    refused("does not match the contents", |sandbox, release| {
        replace_signature(sandbox, release, sandbox.vendor.signer.sign(b"other"))
    });
}

#[test]
fn a_signature_that_is_empty_or_garbage() {
    for garbage in [&b""[..], b"\x89\x02\x33 and so on", b"plain text"] {
        refused("not an OpenPGP signature", |sandbox, release| {
            replace_signature(sandbox, release, garbage.to_vec())
        });
    }
}

#[test]
fn a_missing_signature() {
    refused("SHA256SUMS is missing", |sandbox, _| {
        sandbox.vendor.remove(".sig")
    });
}

#[test]
fn a_wrong_checksum() {
    refused("checksum mismatch", |sandbox, release| {
        sandbox.vendor.put(
            release.asset(),
            archives::zip(&[("terraform", &program(&host(), "impostor"))]),
        );
    });
}

#[test]
fn a_download_that_is_always_cut() {
    refused("the download was cut", |sandbox, _| {
        sandbox.vendor.fail_always(".zip", Fault::Cut(100))
    });
}

#[test]
fn another_versions_signed_list() {
    refused("has no build for", |sandbox, release| {
        let other = sandbox.vendor.publish("terraform", "1.4.6");
        sandbox
            .vendor
            .put(release.checksums.as_ref().unwrap(), list(sandbox, &other));
        replace_signature(
            sandbox,
            release,
            sandbox.vendor.get(&other.signature.unwrap()).unwrap(),
        );
    });
}

#[test]
fn an_executable_for_another_cpu_or_system_or_none() {
    let other_system = if cfg!(target_os = "macos") {
        "linux_amd64"
    } else {
        "darwin_amd64"
    };
    for (contents, cause) in [
        (header(&foreign()), format!("is built for {}", foreign())),
        (header(other_system), format!("is built for {other_system}")),
        (header("linux_ppc64le"), "unsupported CPU".to_owned()),
        (
            header("freebsd_amd64"),
            "unsupported CPU or system".to_owned(),
        ),
        (
            b"#!/bin/sh\necho this is only a script\n".to_vec(),
            "not an ELF, Mach-O or PE".to_owned(),
        ),
    ] {
        refused(&cause, |sandbox, _| {
            drop(sandbox.vendor.publish_programs(
                "terraform",
                "1.5.7",
                &[(&host(), contents.clone())],
            ))
        });
    }
}

#[test]
fn only_the_vendors_key_is_trusted_by_default_and_trust_is_per_tool() {
    let sandbox = bare();
    sandbox.vendor.publish("terraform", "1.5.7");
    sandbox.write(
        sandbox.home.join("config.toml"),
        "[trust]\ntofu = [\"vendor.asc\"]\n",
    );
    sandbox
        .iacup("install terraform@1.5.7")
        .exits(1)
        .says("not trusted")
        .says("[trust]");
}

#[test]
fn a_fetched_key_is_accepted_only_by_its_fingerprint() {
    let sandbox = bare();
    fs::remove_file(sandbox.home.join("config.toml")).unwrap();
    for (tool, key) in [
        ("tofu", "get.opentofu.org/opentofu.asc"),
        ("terragrunt", "gruntwork.io/.well-known/pgp-key.txt"),
    ] {
        sandbox.vendor.publish(tool, "1.9.1");
        sandbox.vendor.put(key, sandbox.vendor.signer.armored());
        sandbox
            .iacup(&format!("install {tool}@1.9.1"))
            .exits(1)
            .says(key)
            .says("does not hold the key with fingerprint");
    }
    assert!(!sandbox.home.join("keys").exists());
}

#[test]
fn terragrunt_must_be_signed_from_0_98() {
    let sandbox = bare();
    sandbox
        .vendor
        .publish_all("terragrunt", &["0.97.2", "0.98.0"]);
    sandbox.vendor.remove(".gpgsig");
    sandbox.iacup("install terragrunt@0.97.2").ok();
    sandbox
        .iacup("install terragrunt@0.98.0")
        .exits(1)
        .says("is missing");
}

#[test]
fn the_plain_signature_serves_when_the_one_named_for_the_key_is_absent() {
    let sandbox = bare();
    let release = sandbox.vendor.publish("terraform", "1.5.7");
    sandbox.vendor.remove(".72D7468F.sig");
    sandbox.vendor.put(
        &format!("{}.sig", release.checksums.as_ref().unwrap()),
        sandbox.vendor.signer.sign(&list(&sandbox, &release)),
    );
    sandbox.iacup("install terraform@1.5.7").ok();
}

#[test]
fn expiry_is_judged_at_signing_time_over_every_edition_and_revocation_always() {
    let sandbox = bare();
    let (release, signer) = (
        sandbox.vendor.publish("terraform", "1.5.7"),
        &sandbox.vendor.signer,
    );
    let attempt = |key: String, days_ago| {
        sandbox.write(sandbox.home.join("vendor.asc"), key);
        replace_signature(
            &sandbox,
            &release,
            signer.sign_days_ago(&list(&sandbox, &release), days_ago),
        );
        sandbox.iacup("install terraform@1.5.7 --force")
    };
    let (lapsed, extended) = (
        signer.armored_expiring(900, 1000),
        signer.armored_expiring(2000, 10),
    );
    attempt(lapsed.clone(), 200).ok();
    attempt(lapsed.clone(), 50).exits(1).says("had expired");
    attempt(lapsed.clone(), 1100)
        .exits(1)
        .says("did not yet exist");
    attempt(format!("{lapsed}\n{extended}"), 50).ok();
    attempt(extended.replace('\n', "\r\n"), 200).ok();
    attempt(format!("{extended}\n{}", signer.armored_revoked()), 200)
        .exits(1)
        .says("revoked");
}
