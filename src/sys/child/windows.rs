//! The console sends its interrupts to the tool itself, and a job ends the tool with iacup.

use std::io;
use std::path::Path;
use std::process::Command;

use iacup_shims::launch::run_in_job;

use super::Ended;
use crate::sys::Delay;

/// Runs the tool to its end.
pub fn run(command: &mut Command, _iacup: Option<&Path>, _delay: &Delay) -> io::Result<Ended> {
    let status = run_in_job(command, || {})?;
    Ok(Ended {
        status,
        signal: None,
    })
}
