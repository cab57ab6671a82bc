//! Many processes, and more than one user, on one home.

use std::process::Command;

use anyhow::{Result, ensure};
use iacup_testkit::{Run, Sandbox, Spawned};
use rand::prelude::{Rng, SeedableRng, StdRng};

use super::Plan;
use super::subject::{VERSIONS, check_all, injecting, project, through};

/// Runs a command as another user. It takes root.
pub fn as_user(sandbox: &Sandbox, user: u32, line: &str) -> Command {
    let user = format!("--reuid={user}");
    // The build folder may be closed to other users, and the home has its own copy of iacup.
    let line = line.replace("iacup ", "../bin/iacup ");
    through(
        sandbox,
        &["/usr/bin/setpriv", &user, "--regid=50000", "--clear-groups"],
        &line,
    )
}

fn mix(
    plan: &Plan,
    sandbox: &Sandbox,
    rounds: usize,
    processes: usize,
    uninstalls: bool,
    command: impl Fn(usize, &str) -> Command,
) -> Result<()> {
    let mut random = StdRng::seed_from_u64(plan.seed);
    for _ in 0..rounds {
        sandbox.iacup("uninstall terraform@>=0 hashicorp/thing");
        let start = |index| {
            let version = VERSIONS[random.gen_range(0..2)];
            let line = match random.gen_range(0..if uninstalls { 10 } else { 8 }) {
                0..6 => format!("terraform +{version}"),
                6..8 => format!("iacup install terraform@{version} hashicorp/thing"),
                _ => format!("iacup uninstall terraform@{version}"),
            };
            (Spawned::of(&mut command(index, &line)), line, version)
        };
        for (running, line, version) in (0..processes).map(start).collect::<Vec<_>>() {
            let run = running.finish();
            let is_right = match line.split(' ').nth(1) {
                Some("install") => run.output.status.success(),
                Some("uninstall") => {
                    run.output.status.success() || run.stderr.contains("is not installed")
                }
                // The stand-in reads its label from its own file, which an uninstall may have taken from under it.
                _ => {
                    run.stdout.trim() == format!("terraform {version}") && run.stderr.is_empty()
                        || uninstalls && run.stderr.starts_with("Error: Os { code: 2")
                }
            };
            ensure!(
                is_right,
                "`{line}` ended with {}:\n{}{}",
                run.output.status,
                run.stdout,
                run.stderr
            );
        }
        check_all(sandbox)?;
        ensure!(sandbox.staging_is_empty());
    }
    Ok(())
}

pub fn one_home(plan: &Plan) -> Result<()> {
    let sandbox = project(plan);
    mix(plan, &sandbox, plan.rounds(10), 128, true, |_, line| {
        sandbox.line("", line)
    })
}

pub fn without_locks(plan: &Plan) -> Result<()> {
    let sandbox = project(plan);
    Run::of(&mut injecting(
        &sandbox,
        "flock",
        "error=ENOLCK",
        "iacup install --force",
    ))
    .ok()
    .says("cannot lock");
    mix(plan, &sandbox, plan.rounds(10), 32, false, |_, line| {
        injecting(&sandbox, "flock", "error=ENOLCK", line)
    })
}

pub fn two_users(plan: &Plan) -> Result<()> {
    let sandbox = project(plan);
    let share = "chmod 755 .. && chgrp -R 50000 \"$IACUP_HOME\" && chmod -R g+w \"$IACUP_HOME\" && find \"$IACUP_HOME\" -type d -exec chmod g+s {} +";
    Run::of(
        sandbox
            .command("/bin/sh")
            .args(["-c", share])
            .env("PATH", "/usr/bin:/bin"),
    )
    .ok();
    mix(plan, &sandbox, plan.rounds(10), 64, true, |index, line| {
        as_user(&sandbox, 50001 + index as u32 % 2, line)
    })?;
    Run::of(&mut as_user(
        &sandbox,
        50001,
        "iacup install hashicorp/thing --force",
    ))
    .ok();
    Run::of(&mut as_user(
        &sandbox,
        50002,
        "iacup uninstall hashicorp/thing",
    ))
    .ok();
    ensure!(sandbox.staging_is_empty());
    Ok(())
}
