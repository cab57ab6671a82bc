//! Two random commands at once, or one beside the user's editor, each of which may get a signal.
//!
//! Whatever exits 0 must have done its whole job, nothing else may fail, and no edit of the user's may be lost.

mod job;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use iacup_testkit::{Fault, Run, Sandbox, Spawned, archives, wait_until};
use job::{Job, MODULE, ROOTS, VERSIONS};
use rand::prelude::{Rng, SeedableRng, StdRng};

use super::Plan;
use super::subject::PROVIDER;

const NOTE: &str = "# The user's note.\n";

/// Two roots under a full lock, with a provider that has a newer release, and the files that each round starts from.
fn repository(plan: &Plan) -> Result<(Sandbox, BTreeMap<PathBuf, Vec<u8>>)> {
    let mut sandbox = Sandbox::new(&plan.binaries).set_up();
    sandbox.set("IACUP_MIRROR", sandbox.vendor.mirror_url());
    sandbox.vendor.publish_all("terraform", &VERSIONS);
    sandbox.vendor.publish("tofu", VERSIONS[1]);
    sandbox.vendor.publish_provider(PROVIDER, "1.0.0");
    sandbox.vendor.put(
        MODULE.trim_start_matches("https://"),
        archives::zip(&[("main.tf", b"")]),
    );
    sandbox.write(".git/HEAD", "");
    let mut paths = vec![sandbox.path("iacup.lock"), sandbox.home.join("config.toml")];
    for root in ROOTS {
        let code = format!(
            "resource \"thing_it\" \"it\" {{}}\nmodule \"net\" {{\n  source = \"{MODULE}\"\n}}\n"
        );
        sandbox.write(format!("{root}/main.tf"), code);
        paths.push(sandbox.write(
            format!("{root}/iacup.toml"),
            format!("[tools]\nterraform = \"{}\"\n", VERSIONS[0]),
        ));
        paths.push(sandbox.path(format!("{root}/.terraform.lock.hcl")));
    }
    sandbox.iacup("lock --recursive --full").ok();
    sandbox.vendor.publish_provider(PROVIDER, "2.0.0");
    let files = paths
        .into_iter()
        .map(|path| Ok((path.clone(), fs::read(path)?)))
        .collect::<Result<_>>()?;
    Ok((sandbox, files))
}

fn reset(sandbox: &Sandbox, files: &BTreeMap<PathBuf, Vec<u8>>, random: &mut StdRng) -> Result<()> {
    let mut stale = Vec::from_iter(
        ROOTS
            .iter()
            .flat_map(|root| [format!("{root}/.terraform"), format!("{root}.tar")]),
    );
    stale.push("../mirror".to_owned());
    let cold =
        ["tools", "providers", "receipts", "modules", "cache"].map(|name| sandbox.home.join(name));
    let mut remove = Command::new("rm");
    remove
        .arg("-rf")
        .args(stale)
        .args(sandbox.temporary_files())
        .current_dir(&sandbox.project);
    remove.args([sandbox.home.join("projects"), sandbox.shim("kustomize")]);
    Run::of(remove.args(if random.r#gen() { &cold[..] } else { &[] })).ok();
    files
        .iter()
        .try_for_each(|(path, contents)| fs::write(path, contents))?;
    sandbox
        .run_in(
            "../user",
            &format!("iacup install terraform@{}", VERSIONS[3]),
        )
        .ok();
    Ok(())
}

pub fn run(plan: &Plan) -> Result<()> {
    let ((sandbox, files), mut random) = (repository(plan)?, StdRng::seed_from_u64(plan.seed));
    let mut counts = BTreeMap::<&str, usize>::new();
    for round in 0..plan.rounds(1000) {
        reset(&sandbox, &files, &mut random)?;
        let jobs = [Job::random(&mut random), Job::random(&mut random)];
        let outcomes = match random.gen_bool(0.15) {
            true => beside_the_editor(&sandbox, jobs[0]),
            false => side_by_side(&sandbox, jobs, &mut random),
        };
        let outcomes = outcomes.with_context(|| format!("round {round}, {jobs:?}"))?;
        outcomes
            .into_iter()
            .for_each(|outcome| *counts.entry(outcome).or_default() += 1);
    }
    println!("        {counts:?}");
    ensure!(
        ["done", "signalled", "edited during a download"]
            .iter()
            .all(|outcome| counts.contains_key(outcome))
    );
    Ok(())
}

fn start(sandbox: &Sandbox, job: Job) -> Spawned {
    let (dir, line) = job.line();
    Spawned::interruptible(&mut sandbox.line(dir, &line))
}

fn side_by_side(
    sandbox: &Sandbox,
    jobs: [Job; 2],
    random: &mut StdRng,
) -> Result<Vec<&'static str>> {
    let mut pause = |most: u64| Duration::from_micros(random.gen_range(0..most * 1000));
    sandbox.vendor.fail_always("", Fault::Delay(pause(8)));
    let pauses = [pause(20), pause(25), pause(25)];
    let signals = [(); 2].map(|()| ["INT", "TERM", "KILL"].get(random.gen_range(0..9)).copied());
    let first = start(sandbox, jobs[0]);
    sleep(pauses[0]);
    let mut running = [first, start(sandbox, jobs[1])];
    for ((running, signal), pause) in running.iter_mut().zip(signals).zip(&pauses[1..]) {
        sleep(*pause);
        signal.into_iter().for_each(|signal| running.signal(signal));
    }
    let runs = running.map(Spawned::finish);
    sandbox.vendor.release();

    let was_killed = signals.contains(&Some("KILL"));
    let mut outcomes = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let (job, other) = (jobs[index], Some(jobs[1 - index]));
        outcomes.push(match run.output.status.code() {
            Some(0) => job
                .check_done(sandbox, other)
                .with_context(|| run.stderr.clone())
                .map(|()| "done")?,
            None if signals[index].is_some() => "signalled",
            // A killed install can leave a receipt with no files.
            _ if was_killed
                && job == (Job::Verify { repair: false })
                && run.stdout.contains("are gone") =>
            {
                "refused"
            }
            _ if job.may_fail(other, &run.stderr) => "refused",
            _ => anyhow::bail!(
                "{job:?} ended with {}:\n{}{}",
                run.output.status,
                run.stdout,
                run.stderr
            ),
        });
    }
    sandbox
        .iacup(if was_killed {
            "verify --repair"
        } else {
            "verify"
        })
        .ok();
    for root in ROOTS {
        let pin = sandbox.read(format!("{root}/iacup.toml"));
        let version = VERSIONS
            .iter()
            .find(|version| pin == format!("[tools]\nterraform = \"{version}\"\n"));
        ensure!(
            sandbox
                .read("iacup.lock")
                .contains(version.context("a pin is damaged")?),
            "a pin is not locked"
        );
    }
    if !was_killed {
        ensure!(
            sandbox.temporary_files().is_empty(),
            "{signals:?} left {:?}",
            sandbox.temporary_files()
        );
        if sandbox.root.join("mirror/_iacup/manifest.json").exists() {
            sandbox.iacup("mirror ../mirror --verify").ok();
        }
    }
    Ok(outcomes)
}

/// The user adds a line to each of their files while the command waits for its first download.
fn beside_the_editor(sandbox: &Sandbox, job: Job) -> Result<Vec<&'static str>> {
    sandbox.vendor.forget_requests();
    sandbox.vendor.fail_always("", Fault::Stall(1));
    let mut running = start(sandbox, job);
    let is_downloading = || !sandbox.vendor.requests().is_empty();
    wait_until("it downloads or ends", || {
        is_downloading() || running.child().try_wait().is_ok_and(|it| it.is_some())
    });
    let outcome = if is_downloading() {
        "edited during a download"
    } else {
        "edited afterwards"
    };
    let mut paths = vec![sandbox.home.join("config.toml")];
    paths.extend(ROOTS.iter().flat_map(|root| {
        ["iacup.toml", ".terraform.lock.hcl"].map(|name| sandbox.path(root).join(name))
    }));
    for path in &paths {
        // At the top, since iacup keeps no other comment in Terraform's lock file.
        let text = fs::read(path)?;
        fs::write(
            path.with_extension("new"),
            [NOTE.as_bytes(), &text].concat(),
        )?;
        fs::rename(path.with_extension("new"), path)?;
    }
    sandbox.vendor.release();
    let run = running.finish();
    match run.output.status.success() {
        true => job.check_done(sandbox, None)?,
        false => ensure!(
            job.may_fail(None, &run.stderr),
            "it ended with {}:\n{}",
            run.output.status,
            run.stderr
        ),
    }
    if let Job::UpgradingInit(root) = job {
        // The shim writes this file as Terraform does, which drops every comment.
        paths.retain(|path| *path != sandbox.path(root).join(".terraform.lock.hcl"));
    }
    paths.iter().try_for_each(|path| {
        ensure!(
            sandbox.read(path).starts_with(NOTE),
            "the edit of {} is lost",
            path.display()
        );
        Ok(())
    })?;
    Ok(vec![outcome])
}
