//! SIGKILL, which no cleanup survives.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use iacup_testkit::executables::host;
use iacup_testkit::{Run, Sandbox};
use rand::prelude::{Rng, SeedableRng, SliceRandom, StdRng};

use super::Plan;
use super::subject::{VERSIONS, check_all, injecting, project};

/// Every command that writes, after making sure that it has something to do.
pub fn writing_command(sandbox: &Sandbox, kind: usize, version: &str) -> String {
    let remove = |relative: &str| {
        drop(
            fs::remove_file(sandbox.path(relative))
                .or_else(|_| fs::remove_dir_all(sandbox.path(relative))),
        )
    };
    match kind {
        0 => {
            sandbox.iacup(&format!("uninstall terraform@{version} hashicorp/thing"));
            format!("iacup install terraform@{version} hashicorp/thing")
        }
        1 => "iacup install --force".to_owned(),
        2 => {
            ["iacup.lock", ".terraform.lock.hcl"]
                .into_iter()
                .for_each(remove);
            "iacup lock".to_owned()
        }
        3 => format!(
            "iacup pin terraform@{}",
            if sandbox.read("iacup.toml").contains(VERSIONS[0]) {
                VERSIONS[1]
            } else {
                VERSIONS[0]
            }
        ),
        4 => {
            ["iacup", "kustomize"]
                .into_iter()
                .for_each(|name| drop(fs::remove_file(sandbox.shim(name))));
            "iacup setup".to_owned()
        }
        5 => {
            sandbox
                .iacup(&format!("install terraform@{version} hashicorp/thing"))
                .ok();
            "iacup uninstall terraform@>=0 hashicorp/thing".to_owned()
        }
        6 => {
            remove("../mirror");
            "iacup mirror ../mirror".to_owned()
        }
        _ => format!("iacup export --platform {} --output ../out.tar", host()),
    }
}

pub const KINDS: usize = 8;

/// The manager was taken away only to give `setup` work, so a killed one is simply run again.
pub fn recover(sandbox: &Sandbox, line: &str) -> Result<()> {
    if line == "iacup setup" {
        sandbox.run(line).ok();
    }
    check_all(sandbox)
}

pub fn at_random(plan: &Plan) -> Result<()> {
    let (sandbox, mut random) = (project(plan), StdRng::seed_from_u64(plan.seed));
    let mut durations: BTreeMap<usize, Duration> = BTreeMap::new();
    for kind in 0..KINDS {
        let (line, began) = (writing_command(&sandbox, kind, VERSIONS[0]), Instant::now());
        sandbox.run(&line).ok();
        durations.insert(kind, began.elapsed());
    }
    let (wanted, mut landed) = (plan.rounds(1000), 0);
    for round in 0..wanted * 4 {
        let kind = random.gen_range(0..KINDS);
        let line = writing_command(
            &sandbox,
            kind,
            VERSIONS.choose(&mut random).context("no versions")?,
        );
        let mut running = sandbox.spawn("", &line);
        std::thread::sleep(durations[&kind].mul_f64(random.r#gen()));
        running.child().kill()?;
        let run = running.finish();
        ensure!(
            run.output.status.code().is_none_or(|code| code == 0),
            "`{line}` failed: {}",
            run.stderr
        );
        landed += usize::from(run.output.status.code().is_none());
        recover(&sandbox, &line).with_context(|| format!("round {round}, `{line}`"))?;
        if landed == wanted {
            sandbox.iacup("install --force").ok();
            ensure!(sandbox.staging_is_empty(), "leftovers were not swept");
            println!("        {landed} kills landed in {} rounds", round + 1);
            return Ok(());
        }
    }
    anyhow::bail!("only {landed} kills landed")
}

/// The steps are found by the system calls themselves, so the shipped program needs no hooks for this.
pub fn at_each_step(plan: &Plan) -> Result<()> {
    let (sandbox, mut steps) = (project(plan), Vec::new());
    for (spec, flag) in [
        ("terraform@1.5.7", ""),
        ("terraform@1.5.7", "--force"),
        ("hashicorp/thing", ""),
        ("hashicorp/thing", "--force"),
    ] {
        for calls in ["/^rename", "fsync", "/chmod", "/^mkdir", "/^unlink"] {
            for nth in 1.. {
                sandbox.iacup(&format!(
                    "{} {spec}",
                    if flag.is_empty() {
                        "uninstall"
                    } else {
                        "install"
                    }
                ));
                let run = Run::of(&mut injecting(
                    &sandbox,
                    calls,
                    &format!("signal=KILL:when={nth}"),
                    &format!("iacup install {spec} {flag}"),
                ));
                if run.output.status.success() {
                    break;
                }
                let trace = sandbox.read("../trace");
                let step = trace
                    .lines()
                    .rfind(|line| line.contains('('))
                    .unwrap_or_default()
                    .to_owned();
                ensure!(
                    trace.contains("SIGKILL") || run.output.status.code().is_none(),
                    "{}",
                    run.stderr
                );
                check_all(&sandbox).with_context(|| format!("killed at {step}"))?;
                sandbox.iacup(&format!("install {spec}")).ok();
                steps.push(step);
            }
        }
    }
    for (name, call, path) in [
        ("syncing the executable", "fsync", "package/terraform"),
        ("syncing the staged folder", "fsync", "/package>"),
        ("syncing the receipt", "fsync", "/receipt>"),
        ("moving the old package away", "rename", "/removed"),
        ("publishing the receipt", "rename", ".toml"),
        ("publishing the package", "rename", "/package\","),
        ("syncing its parent", "fsync", "tools/terraform/1.5.7>"),
    ] {
        ensure!(
            steps
                .iter()
                .any(|step| step.contains(call) && step.contains(path)),
            "no kill came at {name}"
        );
    }
    println!("        {} steps", steps.len());
    Ok(())
}
