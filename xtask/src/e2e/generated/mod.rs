//! Generated repositories, each of which must keep three rules:
//!
//! - `lock --check` passes straight after `lock`, and on a fresh clone with an empty home;
//! - what passes `lock --check` passes the real tool's `init -lockfile=readonly`;
//! - a mirror serves an offline `init` in every root.

mod repository;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use anyhow::{Result, ensure};
use iacup_testkit::{Run, Sandbox};
use repository::Repository;

use super::{Scenario, World, oracle};

pub const SCENARIOS: &[Scenario] = &[(
    "generated: locks and mirrors satisfy the real tools",
    |world| run(world, 0..12),
)];

/// A developer's machine, and one that has only a mirror. Both keep their tools from case to case.
struct Machines {
    developer: Sandbox,
    offline: Sandbox,
}

pub fn run(world: &World, seeds: Range<u64>) -> Result<()> {
    let workers = (0..2).map(|_| {
        Ok(Machines {
            developer: oracle::sandbox(world)?,
            offline: oracle::sandbox(world)?,
        })
    });
    let mut workers: Vec<Machines> = workers.collect::<Result<_>>()?;
    // Its proxy is a server that has nothing.
    let nowhere = iacup_testkit::Vendor::start();
    workers
        .iter_mut()
        .for_each(|machines| machines.offline.set("HTTPS_PROXY", nowhere.url()));
    let (count, pending, outcomes) = (
        seeds.clone().count(),
        Mutex::new(seeds),
        Mutex::new(Vec::new()),
    );
    std::thread::scope(|scope| {
        for machines in workers {
            let (pending, outcomes) = (&pending, &outcomes);
            scope.spawn(move || {
                for seed in std::iter::from_fn(|| pending.lock().unwrap().next()) {
                    let outcome =
                        catch_unwind(AssertUnwindSafe(|| check(&machines, seed).unwrap()));
                    if outcome.is_err() {
                        eprintln!(
                            "seed {seed} failed; it began as:\n{}",
                            Repository::generate(seed)
                        );
                    }
                    outcomes.lock().unwrap().push((seed, outcome.ok()));
                }
            });
        }
    });
    let outcomes = outcomes.into_inner().unwrap();
    let failed: Vec<u64> = outcomes
        .iter()
        .filter(|(_, roots)| roots.is_none())
        .map(|(seed, _)| *seed)
        .collect();
    let roots: usize = outcomes.iter().filter_map(|(_, roots)| *roots).sum();
    println!(
        "{} of {count} repositories kept the rules, with {roots} roots and units",
        count - failed.len()
    );
    ensure!(
        failed.is_empty(),
        "repeat one with `cargo xtask repositories --cases 1 --seed N`, for N in {failed:?}"
    );
    Ok(())
}

fn shell(sandbox: &Sandbox, script: &str) {
    Run::of(sandbox.command("/bin/sh").args(["-ec", script])).ok();
}

/// Returns how many roots and units the repository has.
fn check(Machines { developer, offline }: &Machines, seed: u64) -> Result<usize> {
    let mut repository = Repository::generate(seed);
    shell(developer, "find . -mindepth 1 -delete; git init -q");
    repository.write(developer);
    developer
        .iacup("lock --recursive")
        .ok()
        .never_mentions("warning");
    developer.iacup("lock --recursive --check").ok();
    repository.edit(developer);
    if !developer
        .iacup("lock --recursive --check")
        .output
        .status
        .success()
    {
        // An edit may rule the locked version out, which takes an upgrade.
        if !developer.iacup("lock --recursive").output.status.success() {
            developer.iacup("lock --recursive --upgrade").ok();
        }
        developer.iacup("lock --recursive --check").ok();
    }
    shell(
        developer,
        "git add -A; git -c user.name=test -c user.email=test@example.com commit -qm all",
    );
    developer
        .iacup("mirror ../mirror --recursive --prune")
        .ok()
        .never_mentions("warning");

    let empty = r#"chmod -R u+w "$IACUP_HOME"; cd "$IACUP_HOME"; rm -rf providers receipts/providers cache"#;
    shell(
        offline,
        &format!(
            "find . -mindepth 1 -delete; git clone -q '{}' .; {empty}",
            developer.project.display()
        ),
    );
    offline.iacup("lock --recursive --check --offline").ok();
    let mirror = format!(
        "IACUP_OFFLINE=1 IACUP_MIRROR={}",
        developer.root.join("mirror").display()
    );
    // This makes the shims. It would supply the providers too, which is what `init` is to do.
    offline
        .run(&format!("{mirror} iacup install --recursive"))
        .ok();
    shell(offline, empty);
    for root in &repository.roots {
        oracle::read_only_init(developer, root.engine, &root.dir)?.ok();
        let program = if root.is_unit {
            "terragrunt"
        } else {
            root.engine.0
        };
        offline
            .run_in(
                &root.dir,
                &format!("{mirror} {program} init -no-color -input=false -lockfile=readonly"),
            )
            .ok();
    }
    Ok(repository.roots.len())
}
