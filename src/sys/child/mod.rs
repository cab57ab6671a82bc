//! Runs a tool as a child where iacup has work to do after it, so that the caller cannot tell the two apart.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::process::ExitStatus;

#[cfg(unix)]
pub use unix::{WATCH, run, watch};
#[cfg(windows)]
pub use windows::run;

use super::OnInterrupt;
use super::interrupt::Signal;

pub struct Ended {
    pub status: ExitStatus,
    /// The first signal that iacup received meanwhile.
    pub signal: Option<Signal>,
}

/// Until this is dropped, a signal that ends iacup ends `helper` too. On Windows the console tells both.
pub fn end_on_interrupt(helper: &std::process::Child) -> OnInterrupt {
    #[cfg_attr(windows, allow(unused_variables))]
    let id = helper.id();
    OnInterrupt::call(move || {
        #[cfg(unix)]
        unix::send(id, libc::SIGTERM);
    })
}

/// Ends iacup in the way that the tool ended.
pub fn exit_as(status: ExitStatus) -> ! {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        super::interrupt::end_by(signal)
    }
    std::process::exit(status.code().unwrap_or(1))
}
