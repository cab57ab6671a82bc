//! Random histories of a repository under a full lock, with the real tool alone as the oracle.
//!
//! Each is played in two worlds, through the shims and without them. After every step:
//!
//! - the code that ran is the lock's, or the command failed or said so on stderr;
//! - each hook that the tool alone runs has run, in the same order;
//! - each file of a user's or a module's that the tool alone keeps is there, unchanged;
//! - `iacup.lock` reads, and has changed only as the command allows.
//!
//! A seed gives the same steps every time. Only the moment of a kill, and the order within two
//! runs at once, are left to chance.

mod advice;
mod closing;
mod code;
mod coverage;
mod files;
mod generate;
mod lock;
mod player;
mod process;
mod project;
mod referee;
mod steps;
mod tools;
mod upstream;
mod violation;
mod worlds;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use anyhow::{Result, ensure};
use iacup_testkit::Binaries;

use crate::workspace;
use coverage::Coverage;
use player::Player;
use steps::History;
use violation::Kind;
use worlds::Stage;

const AT_A_TIME: usize = 2;
/// So many histories in a row are all but sure to meet every kind of step.
const ENOUGH_FOR_EVERY_KIND: u64 = 200;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(long, default_value_t = 500)]
    cases: u64,
    /// The seed of the first history; each of the others has the next
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// A folder with `iacup` and `iacup-shim`, in place of the debug build
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
    /// Print the steps of the histories that pass too
    #[arg(long)]
    verbose: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Printed {
    Failures,
    All,
}

#[derive(Default)]
struct Results {
    coverage: Coverage,
    failed: usize,
    /// A history may fail in several ways.
    failed_seeds: BTreeMap<Kind, Vec<u64>>,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let binaries = match arguments.binaries {
        Some(given) => Binaries(given.canonicalize()?),
        None => workspace::build_into(folder.path(), &[])?,
    };
    let mut printed = Printed::Failures;
    if arguments.verbose {
        printed = Printed::All;
    }

    let seeds: Vec<u64> = (arguments.seed..arguments.seed + arguments.cases).collect();
    let coverage = play_all(&binaries, &seeds, printed)?;
    if arguments.cases >= ENOUGH_FOR_EVERY_KIND {
        coverage.check()?;
    }
    Ok(())
}

/// Plays just enough histories to meet every tool and every kind of step.
pub fn run_a_few(binaries: &Binaries) -> Result<()> {
    let seeds = coverage::seeds_of_every_kind();
    play_all(binaries, &seeds, Printed::Failures)?.check()
}

fn play_all(binaries: &Binaries, seeds: &[u64], printed: Printed) -> Result<Coverage> {
    let histories: Vec<History> = seeds.iter().copied().map(generate::history).collect();
    let tools = histories
        .iter()
        .flat_map(|history| history.project.tools.all());
    let stage = Stage::new(binaries, &tools.collect())?;

    let began = Instant::now();
    let pending = Mutex::new(histories.iter());
    let next = || pending.lock().unwrap().next();
    let results = Mutex::new(Results::default());
    thread::scope(|scope| {
        for _ in 0..AT_A_TIME {
            scope.spawn(|| {
                while let Some(history) = next() {
                    play(&stage, history, printed, &results);
                }
            });
        }
    });

    let results = results.into_inner().unwrap();
    let passed = seeds.len() - results.failed;
    let seconds = began.elapsed().as_secs();
    println!(
        "{passed} of {} histories passed, in {seconds} s",
        seeds.len()
    );
    results.coverage.print();
    for (kind, seeds) in &results.failed_seeds {
        println!("{kind:?}: {}, with the seeds {seeds:?}", seeds.len());
    }
    ensure!(
        results.failed == 0,
        "replay one with `cargo xtask histories --cases 1 --seed N`"
    );
    Ok(results.coverage)
}

fn play(stage: &Stage, history: &History, printed: Printed, results: &Mutex<Results>) {
    let mut player = Player::new(stage, history);
    let verdict = catch_unwind(AssertUnwindSafe(|| player.play(history)))
        .unwrap_or_else(|_| Err(Kind::Unplayable.because("the test panicked")));
    stage.vendor.forget_requests();

    let referee = &mut player.referee;
    if let Err(violation) = verdict {
        referee.fail(violation);
    }

    let mut results = results.lock().unwrap();
    results.coverage.add(&referee.coverage);
    for kind in &referee.failures {
        let seeds = results.failed_seeds.entry(*kind).or_default();
        seeds.push(history.seed);
    }

    let heading = format!("seed {} ({})", history.seed, history.project.tools);
    if !referee.failures.is_empty() {
        results.failed += 1;
        println!("FAILED  {heading}\n{}", referee.transcript);
    } else if printed == Printed::All {
        println!("ok      {heading}\n{}", referee.transcript);
    }
}
