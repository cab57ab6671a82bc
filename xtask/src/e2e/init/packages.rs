//! Packages and replies that are out of the ordinary. The shim accepts and refuses what the tool does.

use anyhow::{Result, ensure};
use iacup_testkit::{Signer, archives, executables};

use super::Case;
use super::three_ways::{ThreeWays, Way, needing};
use crate::e2e::providers::LOCK;

pub const CASES: &[Case] = &[
    ("keyless", keyless),
    ("expired-key", expired_key),
    ("protocol", protocol),
    ("warnings", warnings),
    ("untidy-zip", untidy_zip),
    ("commented-list", commented_list),
    ("bad-signature", bad_signature),
];

/// From an empty store, and again in a fresh clone that has a lock and finds the package in the store.
fn fresh_and_stored(root: &ThreeWays<'_>, variables: &str, succeeds: bool) -> Result<()> {
    root.shell(&format!("rm -rf .terraform {LOCK}"))
        .compare(&format!("{variables} init"), succeeds)?;
    let source = root
        .sandbox
        .read(root.dir(Way::Store).join("main.tf"))
        .split('"')
        .nth(1)
        .unwrap()
        .to_owned();
    for way in [Way::Store, Way::Mirror] {
        root.iacup(way, &format!("iacup install {source}@1.1.0"))
            .ok();
    }
    let address = if source.contains('.') {
        source
    } else {
        format!("{}/{source}", root.host)
    };
    let receipt = root.home(Way::Store).join(format!(
        "receipts/providers/{address}/1.1.0/{}.toml",
        executables::host()
    ));
    let tree = root
        .sandbox
        .read(receipt)
        .lines()
        .find_map(|line| line.strip_prefix("tree = "))
        .unwrap()
        .to_owned();
    root.write(
        LOCK,
        &format!("provider \"{address}\" {{\n  version = \"1.1.0\"\n  hashes = [{tree}]\n}}\n"),
    );
    root.shell("rm -rf .terraform")
        .compare(&format!("{variables} init -lockfile=readonly"), succeeds)
        .map(drop)
}

fn keyless(root: &ThreeWays<'_>) -> Result<()> {
    let (vendor, address) = (&root.sandbox.vendor, "registry.opentofu.org/twin/a");
    vendor.publish_provider(address, "1.1.0");
    let reply = format!(
        "registry.opentofu.org/v1/providers/twin/a/1.1.0/download/{}",
        executables::host().replace('_', "/")
    );
    vendor.edit_json(&reply, |reply| {
        reply["signing_keys"]["gpg_public_keys"] = serde_json::json!([])
    });
    root.write("main.tf", &needing("a", "1.1.0").replace("twin/a", address));
    fresh_and_stored(root, "", root.engine.0 == "tofu")?;
    fresh_and_stored(root, "OPENTOFU_ENFORCE_GPG_VALIDATION=true", false)
}

fn expired_key(root: &ThreeWays<'_>) -> Result<()> {
    let (vendor, release) = (&root.sandbox.vendor, root.publish("a", "1.1.0"));
    let list = vendor.get(release.checksums.as_ref().unwrap()).unwrap();
    vendor.put(
        release.signature.as_ref().unwrap(),
        vendor.signer.sign_days_ago(&list, 800),
    );
    root.edit_reply(|reply| {
        reply["signing_keys"]["gpg_public_keys"][0]["ascii_armor"] =
            vendor.signer.armored_expiring(500, 900).into()
    });
    root.succeeds("init")?;
    fresh_and_stored(
        root,
        "OPENTOFU_ENFORCE_GPG_EXPIRATION=true",
        root.engine.0 != "tofu",
    )
}

fn protocol(root: &ThreeWays<'_>) -> Result<()> {
    root.edit_reply(|reply| reply["protocols"] = serde_json::json!(["4.0"]));
    fresh_and_stored(root, "", false)
}

fn warnings(root: &ThreeWays<'_>) -> Result<()> {
    let versions = format!("{}/v1/providers/twin/a/versions", root.host);
    root.sandbox.vendor.edit_json(&versions, |list| {
        list["warnings"] = serde_json::json!(["Deprecated"])
    });
    root.compare("init", true)?
        .into_iter()
        .for_each(|run| drop(run.shows("Deprecated")));
    root.links(".terraform", &["a"]).map(drop)
}

fn untidy_zip(root: &ThreeWays<'_>) -> Result<()> {
    let (vendor, release) = (&root.sandbox.vendor, root.publish("a", "1.1.0"));
    vendor.put(
        release.asset(),
        archives::untidy_zip(
            "terraform-provider-a",
            &executables::header(&executables::host()),
        ),
    );
    vendor.register(&format!("{}/twin/a", root.host), "1.1.0", &release);
    root.succeeds("init")?
        .links(".terraform", &["a"])?
        .shell("test -z \"$(find \"$WAYS_HOME\" -type l)\"");
    Ok(())
}

fn commented_list(root: &ThreeWays<'_>) -> Result<()> {
    let (vendor, release) = (&root.sandbox.vendor, root.publish("a", "1.1.0"));
    let (target, signature) = (release.checksums.unwrap(), release.signature.unwrap());
    let list = [b"# Made by hand\n".to_vec(), vendor.get(&target).unwrap()].concat();
    vendor.put(&signature, vendor.signer.sign(&list));
    vendor.put(&target, list);
    root.succeeds("init")?.links(".terraform", &["a"]).map(drop)
}

/// The one difference in exit status: the shim stops before the tool starts.
fn bad_signature(root: &ThreeWays<'_>) -> Result<()> {
    root.sandbox.vendor.put(
        &root.publish("a", "1.1.0").signature.unwrap(),
        Signer::for_any_terraform().sign(b""),
    );
    root.shim_refuses.set(true);
    let [_, store, _] = root.compare("init", false)?;
    ensure!(store.stderr.contains("bad signature"));
    Ok(())
}
