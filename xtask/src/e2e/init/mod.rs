//! `init` three ways: the tool alone, with the store, and with a mirror. The outcomes must be the same.

mod configuration;
mod failures;
mod flags;
mod packages;
mod roots;
mod three_ways;

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, ensure};
use three_ways::{Machine, ThreeWays};

use super::Scenario;
use super::providers::ENGINES;

type Case = (&'static str, fn(&ThreeWays<'_>) -> Result<()>);

pub const SCENARIOS: &[Scenario] = &[(
    "init: the tool alone, the store and a mirror agree",
    |world| {
        let binaries = &world.binaries;
        let failures = std::thread::scope(|scope| {
            let threads = ENGINES
                .map(|engine| scope.spawn(move || run_cases(&Machine::new(binaries, engine)?)));
            threads
                .map(|thread| thread.join().unwrap())
                .into_iter()
                .collect::<Result<Vec<_>>>()
        });
        let failures = failures?.concat();
        ensure!(failures.is_empty(), "\n{}", failures.join("\n"));
        Ok(())
    },
)];

/// `INIT_CASE` picks the cases whose names contain one of its words.
fn run_cases(machine: &Machine) -> Result<Vec<String>> {
    let only = std::env::var("INIT_CASE").ok();
    let cases = [
        roots::CASES,
        flags::CASES,
        failures::CASES,
        configuration::CASES,
        packages::CASES,
    ]
    .concat();
    let mut failures = Vec::new();
    for (name, case) in cases.iter().filter(|(name, _)| {
        only.as_ref()
            .is_none_or(|only| only.split(' ').any(|word| name.contains(word)))
    }) {
        let outcome = catch_unwind(AssertUnwindSafe(|| case(&machine.begin(name))));
        let error = outcome
            .unwrap_or_else(|_| Err(anyhow::anyhow!("see above")))
            .err();
        failures.extend(error.map(|error| {
            format!(
                "{} {}, {name}: {error:#}",
                machine.engine.0, machine.engine.1
            )
        }));
    }
    if only.is_none() {
        failures.extend(
            machine
                .untried_flags()?
                .iter()
                .map(|flag| format!("no case gives {} {flag}", machine.engine.0)),
        );
    }
    Ok(failures)
}
