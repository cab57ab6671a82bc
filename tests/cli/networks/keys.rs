use std::fs;

use iacup::trust::{Fingerprint, Keyring, embedded_key};
use iacup_testkit::executables::{host, program};
use iacup_testkit::{Fault, Sandbox, Signer, sha256};

use crate::{bare, with_terraform};

#[track_caller]
fn is_embedded(tool: &str, fingerprint: &str) {
    let fingerprint: Fingerprint = fingerprint.parse().unwrap();
    let keys = Keyring::parse(embedded_key(&fingerprint).unwrap().as_bytes()).unwrap();
    assert!(
        keys.only(&fingerprint)
            .is_some_and(|key| key.has_signing_key())
    );
    let catalog = iacup::Catalog::load(&Default::default()).unwrap();
    assert_eq!(
        catalog.get(&tool.parse().unwrap()).unwrap().fingerprint,
        Some(fingerprint)
    );
}

#[test]
fn hashicorps_key_is_embedded() {
    is_embedded(
        "terraform",
        "C874 011F 0AB4 0511 0D02 1055 3436 5D94 72D7 468F",
    );
}

#[test]
fn opentofus_key_is_embedded() {
    is_embedded("tofu", "E3E6 E43D 84CB 852E ADB0 051D 0C0A F313 E5FD 9F80");
}

#[test]
fn gruntworks_key_is_embedded() {
    is_embedded(
        "terragrunt",
        "68C8 0F86 DF98 E710 C0F2 2E2E 5777 74AC A847 CC49",
    );
}

const VENDORS: [(&str, &str, &str); 3] = [
    (
        "terraform",
        "www.hashicorp.com/.well-known/pgp-key.txt",
        "C874011F0AB405110D02105534365D9472D7468F",
    ),
    (
        "tofu",
        "get.opentofu.org/opentofu.asc",
        "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80",
    ),
    (
        "terragrunt",
        "gruntwork.io/.well-known/pgp-key.txt",
        "68C80F86DF98E710C0F22E2E577774ACA847CC49",
    ),
];

fn trusting_only_vendors() -> Sandbox {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox.iacup("install terraform@1.5.7").ok();
    fs::remove_file(sandbox.home.join("config.toml")).unwrap();
    sandbox
}

/// The vendors' secret keys are not to be had. But only a key that iacup has can show a signature in its name to be false.
#[test]
fn a_vendors_signature_is_checked_without_fetching_its_key() {
    let sandbox = trusting_only_vendors();
    for (tool, url, fingerprint) in VENDORS {
        let release = sandbox.vendor.publish(tool, "1.9.1");
        sandbox.vendor.put(
            &release.signature.unwrap(),
            sandbox.vendor.signer.sign_in_name_of(fingerprint),
        );
        sandbox
            .iacup(&format!("install {tool}@1.9.1"))
            .exits(1)
            .says("does not match the contents");
        assert_eq!(sandbox.vendor.count(url), 0);
    }
}

#[test]
fn an_unknown_subkey_sends_for_a_newer_edition_which_the_key_must_have_certified() {
    let sandbox = trusting_only_vendors();
    for (tool, url, fingerprint) in VENDORS {
        sandbox.vendor.publish(tool, "1.9.1");
        let install = || {
            sandbox
                .iacup(&format!("install {tool}@1.9.1"))
                .exits(1)
                .says("bad signature")
        };
        install().says(url).says("404");
        let real = embedded_key(&fingerprint.parse().unwrap()).unwrap();
        sandbox
            .vendor
            .put(url, sandbox.vendor.signer.with_subkey_attached_to(real));
        install().says("not meant for signing");
    }
}

#[test]
fn hashicorps_provider_is_not_left_to_terraform_when_no_newer_edition_can_be_fetched() {
    let sandbox = trusting_only_vendors();
    sandbox
        .vendor
        .publish_provider("registry.terraform.io/hashicorp/null", "3.3.0");
    sandbox.write("main.tf", "resource \"null_resource\" \"it\" {}\n");
    sandbox
        .run("IACUP_PROVIDER_STORE=1 terraform +1.5.7 init")
        .exits(125)
        .says("bad signature")
        .says(VENDORS[0].1);
}

#[test]
fn a_newer_edition_is_fetched_once_and_goes_into_a_mirror() {
    let (sandbox, mut signer) = (bare(), Signer::generate());
    let definition = format!(
        "[tool.it]\nfingerprint = \"{}\"\nkey_url = \"https://it.example/key\"\n[[tool.it.release]]\n\
         url = \"https://it.example/{{version}}/it\"\nchecksums = \"sums\"\nsignature = \"sums.sig\"\n",
        signer.fingerprint()
    );
    sandbox.configure(&definition);
    for (version, has_new_subkey, fetches) in
        [("1.0.0", false, 1), ("1.1.0", false, 1), ("2.0.0", true, 2)]
    {
        if has_new_subkey {
            signer.add_subkey();
        }
        let build = program(&host(), version);
        let list = format!("{}  it\n", sha256(&build));
        sandbox.vendor.put("it.example/key", signer.armored());
        sandbox.vendor.put(
            &format!("it.example/{version}/sums.sig"),
            signer.sign(list.as_bytes()),
        );
        sandbox
            .vendor
            .put(&format!("it.example/{version}/sums"), list);
        sandbox
            .vendor
            .put(&format!("it.example/{version}/it"), build);
        sandbox
            .iacup(&format!("install it@{version}"))
            .ok()
            .says(&signer.fingerprint());
        assert_eq!(sandbox.vendor.count("it.example/key"), fetches);
    }
    sandbox.iacup("mirror ../mirror it@1.0.0 it@2.0.0").ok();
    let client = sandbox.teammate();
    client.configure(&definition);
    client
        .run("IACUP_MIRROR=../mirror iacup install --offline it@1.0.0 it@2.0.0")
        .ok();
}

#[test]
fn a_curve_that_iacup_lacks_is_named() {
    let sandbox = bare();
    let release = sandbox
        .vendor
        .publish_provider("registry.corp.example/team/thing", "1.0.0");
    let reply = format!(
        "registry.corp.example/v1/providers/team/thing/1.0.0/download/{}",
        host().replace('_', "/")
    );
    sandbox.vendor.edit_json(&reply, |reply| {
        reply["signing_keys"]["gpg_public_keys"][0]["ascii_armor"] =
            include_str!("brainpool.asc").into();
    });
    sandbox.vendor.fail_always(
        &release.signature.unwrap(),
        Fault::Body(include_bytes!("brainpool.sig.asc").to_vec()),
    );
    let run = sandbox
        .iacup("install registry.corp.example/team/thing@1.0.0")
        .exits(1);
    run.says("brainpoolP256r1, which iacup does not support")
        .says("RSA")
        .never_mentions("does not match");
}

#[test]
fn only_the_prereleases_of_opentofu_1_6_0_need_no_signature() {
    let sandbox = bare();
    let unsigned = (1..=5).flat_map(|n| [format!("1.6.0-alpha{n}"), format!("1.6.0-beta{n}")]);
    let unsigned = Vec::from_iter(unsigned.chain(["1.6.0-rc1".to_owned()]));
    let signed = ["1.6.0", "1.6.1", "1.7.0-alpha1", "1.7.0-rc1"];
    for version in unsigned.iter().map(String::as_str).chain(signed) {
        sandbox.vendor.publish_for("tofu", version, &[&host()]);
    }
    sandbox.vendor.remove(".gpgsig");
    sandbox
        .iacup(&format!("install tofu@{}", unsigned.join(" tofu@")))
        .ok();
    assert_eq!(
        sandbox
            .iacup("list --json")
            .ok()
            .stdout
            .matches("checksum-only")
            .count(),
        11
    );
    for version in signed {
        sandbox
            .iacup(&format!("install tofu@{version}"))
            .exits(1)
            .says("SHA256SUMS is missing");
    }
}
