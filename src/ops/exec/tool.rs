//! Running a tool as a child, where iacup has something left to do once it has ended.

use std::process::ExitStatus;

use iacup_shims::base::Result;
use iacup_shims::launch::Launch;
use iacup_shims::settings::Settings;

use crate::sys::{Delay, child};

/// Runs the tool to its end. The caller keeps `delay` until it exits as the tool did, so that no
/// signal cuts its last steps short.
pub fn run_as_child(settings: &Settings, launch: &Launch, delay: &Delay) -> Result<ExitStatus> {
    let iacup = settings.executable.as_deref();
    match child::run(&mut launch.command(), iacup, delay) {
        Ok(ended) => Ok(ended.status),
        Err(cause) => Err(launch.cannot_start(&cause)),
    }
}
