//! No room, no right to write, and no decent server.

use anyhow::{Context, Result, ensure};
use iacup_testkit::executables::{PLATFORMS, host, program};
use iacup_testkit::{Fault, Run};
use rand::prelude::{Rng, SeedableRng, StdRng};

use super::Plan;
use super::crowds::as_user;
use super::kills::{KINDS, recover, writing_command};
use super::subject::{VERSIONS, check_all, injecting, project};

pub fn read_only_home(plan: &Plan) -> Result<()> {
    let sandbox = project(plan);
    sandbox.iacup("install").ok();
    Run::of(sandbox.command("/bin/chmod").args(["1777", "..", "../tmp"])).ok();
    let run = |line: &str| Run::of(&mut as_user(&sandbox, 50001, line));
    run("terraform").prints("terraform 1.5.7");
    run("terraform +1.5").prints("terraform 1.5.7");
    [
        "iacup status",
        "iacup install",
        "iacup which hashicorp/thing",
        "iacup list terraform --remote",
    ]
    .into_iter()
    .for_each(|line| drop(run(line).ok()));
    run("terraform +1.9.8")
        .exits(125)
        .says("Permission denied")
        .says("IACUP_WRITABLE_HOME");
    run("IACUP_WRITABLE_HOME=../tmp/upper terraform +1.9.8").prints("terraform 1.9.8");
    check_all(&sandbox)
}

pub fn full_at_each_step(plan: &Plan) -> Result<()> {
    let (mut sandbox, mut failures) = (project(plan), 0);
    // From a folder, so that every write is to a file, and none to the HTTP runtime's own event counter.
    sandbox
        .iacup(&format!(
            "mirror ../source terraform@1.5.7 terraform@1.9.8 hashicorp/thing --platform {}",
            PLATFORMS.join(",")
        ))
        .ok();
    sandbox.set("IACUP_MIRROR", sandbox.root.join("source"));
    for kind in 0..KINDS {
        for calls in ["write", "fsync", "/^mkdir", "/^rename"] {
            for nth in (1..200).step_by(if plan.short { 4 } else { 1 }) {
                let line = writing_command(&sandbox, kind, VERSIONS[0]);
                let run = Run::of(&mut injecting(
                    &sandbox,
                    calls,
                    &format!("error=ENOSPC:when={nth}"),
                    &line,
                ));
                let trace = sandbox.read("../trace");
                let Some(step) = trace.lines().find(|line| line.contains("INJECTED")) else {
                    break;
                };
                let is_clear = run.stderr.contains("No space left") && run.stderr.contains("help:");
                let code = run.output.status.code();
                ensure!(
                    code == Some(0) || code == Some(1) && is_clear,
                    "`{line}` at {step}:\n{}",
                    run.stderr
                );
                failures += usize::from(!run.output.status.success());
                recover(&sandbox, &line).with_context(|| format!("`{line}` at {step}"))?;
            }
        }
    }
    println!("        {failures} commands failed, and left all whole");
    ensure!(failures > 0);
    Ok(())
}

/// A large file is synced while it is written, and the kernel reports a lost write only once.
pub fn failed_early_sync(plan: &Plan) -> Result<()> {
    let sandbox = project(plan);
    sandbox.vendor.publish_real(
        "terraform",
        "1.6.0",
        &program(&host(), &"large".repeat(2 << 20)),
    );
    let install = "iacup install terraform@1.6.0";
    Run::of(&mut injecting(
        &sandbox,
        "fdatasync",
        "error=ENOSPC",
        install,
    ))
    .exits(1)
    .says("No space left");
    sandbox
        .iacup("which terraform@1.6.0")
        .exits(1)
        .says("is not installed");
    ensure!(sandbox.staging_is_empty());
    sandbox.run(install).ok();
    Ok(())
}

pub fn small_disks(plan: &Plan) -> Result<()> {
    let (sandbox, mut outcomes) = (project(plan), [0, 0]);
    let script = r#"mount -t tmpfs -o "size=$1k" none ../tmp; export IACUP_WRITABLE_HOME=../tmp
        if ! iacup install terraform@1.9.8; then
            for left in ../tmp/staging/*; do [ ! -e "$left" ]; done
            if iacup which terraform@1.9.8; then exit 1; fi
            echo full; mount -o remount,size=16m ../tmp
        fi
        terraform +1.9.8"#;
    for size in (4..1000).step_by(if plan.short { 164 } else { 20 }) {
        let mut command = sandbox.command("/usr/bin/unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "/bin/sh",
            "-ec",
            script,
            "-",
            &size.to_string(),
        ]);
        let run = Run::of(command.env(
            "PATH",
            format!("{}:/usr/bin:/bin", sandbox.home.join("bin").display()),
        ))
        .ok()
        .shows("terraform 1.9.8");
        let was_full = run.stdout.contains("full");
        ensure!(
            !was_full || run.stderr.contains("free some disk space"),
            "{}",
            run.stderr
        );
        outcomes[usize::from(was_full)] += 1;
    }
    ensure!(
        outcomes.iter().all(|count| *count > 0),
        "the sizes did not span the need: {outcomes:?}"
    );
    Ok(())
}

pub fn freeing_a_full_disk(plan: &Plan) -> Result<()> {
    let sandbox = project(plan);
    sandbox.iacup("uninstall hashicorp/thing").ok();
    let script = r#"mount -t tmpfs -o size=8m,nr_inodes=200 none ../tmp; cd ../tmp; export IACUP_WRITABLE_HOME=$PWD
        iacup install terraform@1.9.8 hashicorp/thing; rm -rf projects $3
        cat /dev/zero >large || :
        if [ "$1" = inodes ]; then n=0; while mkdir "filler$n"; do n=$((n + 1)); done; fi
        iacup $2
        iacup list; mkdir made; echo room >made/file"#;
    for lacking in ["room", "inodes"] {
        for command in ["prune", "uninstall terraform@1.9.8 hashicorp/thing"] {
            // A home from an image has neither folder.
            for missing in ["", "locks staging"] {
                let mut unshare = sandbox.command("/usr/bin/unshare");
                unshare.args([
                    "--map-root-user",
                    "--mount",
                    "/bin/sh",
                    "-ec",
                    script,
                    "-",
                    lacking,
                    command,
                    missing,
                ]);
                unshare.env(
                    "PATH",
                    format!("{}:/usr/bin:/bin", sandbox.home.join("bin").display()),
                );
                let run = Run::of(&mut unshare).ok().says("No space left");
                ensure!(
                    !run.stdout.contains("signature"),
                    "`{command}` left a package:\n{}",
                    run.stdout
                );
            }
        }
    }
    Ok(())
}

pub fn bad_server(plan: &Plan) -> Result<()> {
    let (mut sandbox, mut random) = (project(plan), StdRng::seed_from_u64(plan.seed));
    sandbox.set("IACUP_TIMEOUT", "1");
    sandbox.set("IACUP_RETRIES", "1");
    for _ in 0..plan.rounds(60) {
        for _ in 0..random.gen_range(1..4) {
            let at = random.gen_range(0..150_000);
            let fault = match random.gen_range(0..9) {
                0 => Fault::Stall(at),
                1 => Fault::Throttle(200),
                2 => Fault::Reset,
                3 => Fault::Status(302, vec!["Location: ?again".into()]),
                4 => Fault::IgnoreRange,
                5 => Fault::Body((0..at).map(|_| random.r#gen()).collect()),
                6 => Fault::Status([429, 500, 502, 503][at % 4], Vec::new()),
                _ => Fault::Cut(at),
            };
            sandbox.vendor.fail(
                [".zip", ".zip", ".zip", "SUMS", ".sig"][random.gen_range(0..5)],
                fault,
                [1, 2, 20][random.gen_range(0..3)],
            );
        }
        sandbox.iacup("uninstall terraform@1.5.7");
        let run = sandbox.iacup("install terraform@1.5.7");
        ensure!(
            run.output.status.success()
                || run.output.status.code() == Some(1) && run.stderr.contains("help:"),
            "{}",
            run.stderr
        );
        sandbox.vendor.release();
        ensure!(sandbox.staging_is_empty());
        check_all(&sandbox)?;
    }
    Ok(())
}
