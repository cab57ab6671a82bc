//! The commands that keep a home healthy.

pub mod completions;
mod doctor;
mod holdings;
mod outdated;
mod prune;
mod verify;

use iacup_shims::Result;

use super::Failures;
use crate::cli::upkeep::Upkeep;
use crate::manager::Manager;

pub fn run(manager: &Manager, command: &Upkeep, json: bool) -> Result<Failures> {
    match command {
        Upkeep::Outdated(arguments) => outdated::run(manager, arguments, json),
        Upkeep::Doctor(arguments) => doctor::run(manager, arguments, json),
        Upkeep::Verify(arguments) => verify::run(manager, arguments, json),
        Upkeep::Prune(arguments) => prune::run(manager, arguments, json),
        Upkeep::Completions(arguments) => completions::run(arguments),
    }
}
