//! `iacup self update`, by programs that were built with a release URL and key.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::{Context, Result};
use iacup_shims::model::detect_host;
use iacup_testkit::{Run, Sandbox, Spawned, executables};

use super::{Publisher, RELEASES, append, archive_of, newest, publish};
use crate::dist::signing::Signer;
use crate::e2e::World;

const PROGRAMS: [&str; 4] = ["iacup", "iacup-shim", "terraform", "kustomize"];

/// A home that is set up and has Terraform.
fn installed() -> Result<(&'static Publisher, Sandbox)> {
    let publisher = Publisher::shared()?;
    let mut sandbox = Sandbox::new(&publisher.binaries).set_up();
    sandbox.binaries.0 = sandbox.home.join("bin");
    sandbox.vendor.publish("terraform", "1.5.7");
    sandbox.write(".terraform-version", "1.5.7\n");
    sandbox.iacup("install").ok();
    Ok((publisher, sandbox))
}

fn programs(sandbox: &Sandbox) -> Vec<Vec<u8>> {
    PROGRAMS
        .iter()
        .map(|name| fs::read(sandbox.shim(name)).expect("every program is in place"))
        .collect()
}

#[track_caller]
fn assert_is_release(sandbox: &Sandbox, iacup: &[u8]) {
    let shim = iacup::carried_shim(iacup).expect("a release carries its shim");
    assert!(
        programs(sandbox) == [iacup, shim, shim, shim],
        "bin/ does not hold the release"
    );
    sandbox.run("terraform").prints("terraform 1.5.7");
}

pub fn good(_: &World) -> Result<()> {
    let (publisher, sandbox) = installed()?;
    let (before, new) = (programs(&sandbox), publisher.publish(&sandbox, "99.0.0")?);
    let report = sandbox.iacup("self update --check --json").ok().json();
    assert_eq!(
        (report["offered"].as_str(), report["updated"].as_bool()),
        (Some("99.0.0"), Some(false))
    );
    Run::of(
        sandbox
            .command(publisher.binaries.iacup())
            .args(["self", "update"]),
    )
    .exits(1)
    .says("updates itself");
    assert!(programs(&sandbox) == before);

    let mut apply = Spawned::of(sandbox.line("", "terraform signals").stdin(Stdio::piped()));
    let mut output = BufReader::new(apply.child().stdout.take().context("no stdout")?).lines();
    assert_eq!(output.next().transpose()?.as_deref(), Some("ready"));
    sandbox.iacup("self update").ok().shows("to 99.0.0");
    assert_is_release(&sandbox, &new);
    apply.finish().exits(7);
    Ok(())
}

pub fn bad(_: &World) -> Result<()> {
    let (publisher, sandbox) = installed()?;
    let (before, host, vendor) = (programs(&sandbox), detect_host()?, &sandbox.vendor);
    let small = executables::program(&host.to_string(), "iacup");
    let publish_with = |signer, program| publish(&sandbox, signer, "99.0.0", &[(host, program)]);
    let refused = |arguments: &str, cause: &str| {
        sandbox
            .iacup(&format!("self update {arguments}"))
            .exits(1)
            .says(cause);
        assert!(
            programs(&sandbox) == before,
            "bin/ changed although {cause}"
        );
        publish_with(&publisher.signer, &small)
    };
    publish_with(&publisher.signer, &small)?;
    append(&sandbox, &archive_of("99.0.0", host)?, b"\0");
    refused("", "checksum mismatch")?;
    append(&sandbox, &newest("SHA256SUMS"), b"\n");
    refused("", "does not match the contents")?;
    vendor.remove(".minisig");
    refused("", "it has no signature")?;
    let stranger = Signer::throwaway()?;
    publish_with(&stranger, &small)?;
    refused("", "another key")?;

    let signature = String::from_utf8(
        vendor
            .get(&newest("SHA256SUMS.minisig"))
            .context("no signature")?,
    )?;
    vendor.put(
        &newest("SHA256SUMS.minisig"),
        signature.replace("99.0.0", "99.1.0"),
    );
    refused("", "its signature is not good")?;
    for name in ["SHA256SUMS", "SHA256SUMS.minisig"] {
        vendor.put(
            &format!("{RELEASES}/download/v99.1.0/{name}"),
            vendor.get(&newest(name)).context("no file")?,
        );
    }
    refused("99.1.0", "signed as iacup 99.0.0, not 99.1.0")?;

    let foreign = executables::header(&executables::foreign());
    publish_with(&publisher.signer, &foreign)?;
    refused("", &format!("built for {}", executables::foreign()))?;
    publish(
        &sandbox,
        &publisher.signer,
        "99.0.0",
        &[(executables::foreign().parse()?, &foreign)],
    )?;
    refused("", &format!("no build for {host}"))
}

pub fn older(_: &World) -> Result<()> {
    let (publisher, sandbox) = installed()?;
    let (before, old) = (programs(&sandbox), publisher.publish(&sandbox, "0.0.1")?);
    sandbox
        .iacup("self update")
        .exits(1)
        .says("refusing to go back");
    sandbox
        .iacup("self update 0.0.1")
        .exits(1)
        .says("--allow-downgrade");
    publish(&sandbox, &publisher.signer, env!("CARGO_PKG_VERSION"), &[])?;
    sandbox.iacup("self update").ok().shows("is up to date");
    assert!(programs(&sandbox) == before && sandbox.vendor.count("iacup-") == 0);
    sandbox.iacup("self update 0.0.1 --allow-downgrade").ok();
    assert_is_release(&sandbox, &old);
    Ok(())
}

pub fn mirrored(_: &World) -> Result<()> {
    let (publisher, sandbox) = installed()?;
    let new = publisher.publish(&sandbox, "99.0.0")?;
    // An export for another platform takes that platform's iacup, of the running version, from the mirror too.
    let (own, foreign) = (env!("CARGO_PKG_VERSION"), executables::foreign());
    sandbox.iacup("mirror mirror iacup").ok();
    publish(
        &sandbox,
        &publisher.signer,
        own,
        &[(foreign.parse()?, &executables::header(&foreign))],
    )?;
    sandbox
        .iacup(&format!(
            "mirror mirror iacup@{own} terraform --platform {foreign}"
        ))
        .ok();
    sandbox.vendor.stop();
    sandbox
        .run(&format!(
            "IACUP_MIRROR=mirror iacup export --platform {foreign} --output image.tar --offline"
        ))
        .ok();
    sandbox
        .run("IACUP_MIRROR=mirror iacup self update --offline")
        .ok();
    assert_is_release(&sandbox, &new);
    Ok(())
}

/// strace kills the update as it enters its first call of one kind, then its second, and so on until it gets through.
pub fn killed(_: &World) -> Result<()> {
    let (publisher, sandbox) = installed()?;
    // With a small `iacup` in the release, few of the kills are spent on the writes of one large file.
    let host = detect_host()?;
    let shim = iacup::carried_shim(&publisher.program("99.0.0")?)
        .map(iacup::framed_shim)
        .context("no shim")?;
    let (old, new) = (
        programs(&sandbox),
        [executables::program(&host.to_string(), "iacup"), shim].concat(),
    );
    publish(&sandbox, &publisher.signer, "99.0.0", &[(host, &new)])?;
    let new_shim = iacup::carried_shim(&new).context("no shim")?;
    let mut kills = 0;
    for calls in [
        "/^mkdir",
        "write",
        "/^f?chmod",
        "fsync",
        "/^link",
        "/^rename",
        "/^(unlink|rmdir)",
    ] {
        for count in 1.. {
            Run::of(
                sandbox
                    .command(publisher.binaries.iacup())
                    .args(["setup", "--no-modify-path"]),
            )
            .ok();
            let mut strace = sandbox.command("/usr/bin/strace");
            strace.args([
                "-o",
                "/dev/null",
                "-e",
                &format!("inject={calls}:signal=KILL:when={count}"),
            ]);
            let run = Run::of(strace.arg(sandbox.shim("iacup")).args(["self", "update"]));
            if run.output.status.code().is_some() {
                run.ok();
                break;
            }
            kills += 1;
            for (found, old) in programs(&sandbox).iter().zip(&old) {
                assert!(
                    found == old || *found == new || found == new_shim,
                    "{calls} {count} left a broken program"
                );
            }
            sandbox.run("terraform").prints("terraform 1.5.7");
            // `iacup` is replaced last, so with the new one in place only the clearing up can be left.
            if programs(&sandbox)[0] != new {
                sandbox.iacup("self update").ok();
                assert!(sandbox.staging_is_empty());
            }
            assert_is_release(&sandbox, &new);
        }
    }
    assert!(
        kills >= 2 * PROGRAMS.len(),
        "strace killed it only {kills} times"
    );
    println!("        killed at {kills} points");
    Ok(())
}
