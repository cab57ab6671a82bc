//! Runs a tool as a child where iacup has work to do after it, so that the caller cannot tell the two apart.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::io;
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use iacup_shims::base::Error;
use iacup_shims::launch::Launch;
#[cfg(unix)]
pub use unix::{WATCH, run, watch};
#[cfg(windows)]
pub use windows::run;

use super::interrupt::{self, Signal};
use super::{Delay, OnInterrupt};

pub struct Ended {
    pub status: ExitStatus,
    /// The first signal that iacup received meanwhile.
    pub signal: Option<Signal>,
}

/// Starts a helper such as `git`. Until the guard is dropped, a signal that ends iacup ends the helper too. On Windows
/// the console tells both.
pub fn start_helper(command: &mut Command) -> io::Result<(Child, OnInterrupt)> {
    let _delay = Delay::begin();
    let helper = command.spawn()?;
    #[cfg_attr(windows, allow(unused_variables))]
    let id = helper.id();
    let end_it = move || {
        #[cfg(unix)]
        unix::send(id, libc::SIGTERM);
    };
    Ok((helper, OnInterrupt::call(end_it)))
}

/// Runs a helper to its end, with no input.
pub fn output_of(command: &mut Command) -> io::Result<Output> {
    let (helper, _guard) = start_helper(
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped()),
    )?;
    helper.wait_with_output()
}

/// Becomes the tool. Returns only why that failed.
pub fn become_tool(launch: &Launch) -> Error {
    interrupt::around_exec(|| launch.attempt())
}

/// Ends iacup in the way that the tool ended.
pub fn exit_as(status: ExitStatus) -> ! {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        interrupt::end_by(signal)
    }
    std::process::exit(status.code().unwrap_or(1))
}
