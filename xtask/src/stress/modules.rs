//! SIGKILL for every command that writes a module: at random moments, and before each step of publishing and serving.

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use iacup_testkit::{Run, Sandbox, archives};
use rand::prelude::{Rng, SeedableRng, StdRng};

use super::Plan;
use super::subject::injecting;

const LINES: [&str; 6] = [
    "iacup install",
    "iacup install --force",
    "iacup lock --upgrade",
    "iacup mirror ../mirror",
    "iacup uninstall module:git.example.test/acme/net module:files.example.test/zip.zip",
    "terraform init",
];
const FILES: [(&str, &str); 3] = [
    ("main.tf", "# main\n"),
    ("docs/a.md", "a\n"),
    ("docs/b.md", "b\n"),
];

fn project(plan: &Plan) -> Sandbox {
    let mut sandbox = Sandbox::new(&plan.binaries).set_up();
    sandbox.add_git();
    sandbox.vendor.publish("terraform", "1.5.7");
    sandbox
        .vendor
        .repository("git.example.test/acme/net")
        .release("v1", &FILES);
    sandbox.vendor.put(
        "files.example.test/zip.zip",
        archives::zip(&FILES.map(|(name, text)| (name, text.as_bytes()))),
    );
    let call =
        |name: &str, source: &str| format!("module \"{name}\" {{\n  source = \"{source}\"\n}}\n");
    sandbox.write(
        "main.tf",
        call("net", "git::https://git.example.test/acme/net.git?ref=v1")
            + &call("zip", "https://files.example.test/zip.zip"),
    );
    sandbox.write(".terraform-version", "1.5.7");
    sandbox.iacup("lock --full").ok();
    sandbox
}

/// Gives `line` something to do.
fn prepare(sandbox: &Sandbox, line: &str) {
    sandbox.run(if line == LINES[4] { LINES[0] } else { LINES[4] });
    [".terraform", "../mirror"]
        .iter()
        .for_each(|folder| drop(fs::remove_dir_all(sandbox.path(folder))));
}

fn is_whole(folder: &Path) -> bool {
    FILES
        .iter()
        .all(|(name, text)| fs::read_to_string(folder.join(name)).is_ok_and(|found| found == *text))
}

/// Compares with what was published, and not with iacup's own receipts.
fn check(sandbox: &Sandbox, lock: &str) -> Result<()> {
    let listed = sandbox.iacup("list --json").ok().json();
    for module in listed["packages"]
        .as_array()
        .context("no packages")?
        .iter()
        .filter(|it| it["kind"] == "module")
    {
        ensure!(
            is_whole(Path::new(module["path"].as_str().context("no path")?)),
            "{module} is not what was published"
        );
    }
    ensure!(sandbox.read("iacup.lock") == lock, "the lock has changed");
    if sandbox.path("../mirror/_iacup/manifest.json").exists() {
        sandbox.iacup("mirror ../mirror --verify").ok();
    }
    // Terraform takes any folder that its own record names.
    let is_served = || {
        ["net", "zip"]
            .iter()
            .all(|key| is_whole(&sandbox.path(".terraform/modules").join(key)))
    };
    let may_plan = sandbox.path(".terraform/modules/modules.json").exists()
        && sandbox.run("terraform plan").output.status.success();
    ensure!(!may_plan || is_served(), "plan would run half of a module");
    sandbox.run("terraform init").ok();
    ensure!(is_served(), "init did not mend the root");
    Ok(())
}

pub fn killed(plan: &Plan) -> Result<()> {
    let (sandbox, mut random) = (project(plan), StdRng::seed_from_u64(plan.seed));
    let lock = sandbox.read("iacup.lock");
    let durations = LINES.map(|line| {
        prepare(&sandbox, line);
        let began = Instant::now();
        sandbox.run(line).ok();
        began.elapsed()
    });
    let (mut landed, mut steps) = (0, 0);
    for round in 0..plan.rounds(300) {
        let kind = random.gen_range(0..LINES.len());
        prepare(&sandbox, LINES[kind]);
        let mut running = sandbox.spawn("", LINES[kind]);
        std::thread::sleep(durations[kind].mul_f64(random.r#gen()));
        running.child().kill()?;
        landed += usize::from(running.finish().output.status.code().is_none());
        check(&sandbox, &lock).with_context(|| format!("round {round}, `{}`", LINES[kind]))?;
    }
    for calls in ["/^rename", "/^(copy_file_range|sendfile)"] {
        for nth in 1.. {
            prepare(&sandbox, "terraform init");
            if Run::of(&mut injecting(
                &sandbox,
                calls,
                &format!("signal=KILL:when={nth}"),
                "terraform init",
            ))
            .output
            .status
            .success()
            {
                break;
            }
            check(&sandbox, &lock).with_context(|| format!("killed at {calls} {nth}"))?;
            steps += 1;
        }
    }
    ensure!(
        landed > 0 && steps >= 4,
        "only {landed} kills landed, and {steps} at steps"
    );
    println!("        {landed} kills landed at random, and {steps} at steps");
    Ok(())
}
