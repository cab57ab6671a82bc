//! The console sends its interrupts to the tool itself, and a job ends the tool with iacup.

use std::io;
use std::path::Path;
use std::process::Command;

use iacup_shims::launch::run_in_job;

use super::Ended;
use crate::sys::Delay;

pub fn run(command: &mut Command, _iacup: Option<&Path>, _: &Delay) -> io::Result<Ended> {
    Ok(Ended {
        status: run_in_job(command, || {})?,
        signal: None,
    })
}
