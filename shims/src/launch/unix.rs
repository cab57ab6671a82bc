//! Replacing this process with the tool, so that signals and the exit status need no forwarding.
#![allow(
    unsafe_code,
    reason = "std's exec resets SIGPIPE, and gives a file that the kernel refuses to /bin/sh"
)]

use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::time::Duration;

use super::Launch;

/// Whether the caller ignored SIGPIPE. It stays unset in the small shim, which never changes that.
static CALLER_IGNORES_SIGPIPE: OnceLock<bool> = OnceLock::new();

/// For a program to run before Rust's runtime, which ignores SIGPIPE. The tool then gets it as the caller had it.
pub extern "C" fn remember_sigpipe() {
    // SAFETY: all zeroes is a valid `sigaction`, and a null new action only reads the current one.
    CALLER_IGNORES_SIGPIPE.get_or_init(|| unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    });
}

fn c_strings<T: AsRef<OsStr>>(values: impl Iterator<Item = T>) -> io::Result<Vec<CString>> {
    values
        .map(|value| Ok(CString::new(value.as_ref().as_bytes())?))
        .collect()
}

fn pointers(strings: &[CString]) -> Vec<*const libc::c_char> {
    strings
        .iter()
        .map(|string| string.as_ptr())
        .chain([std::ptr::null()])
        .collect()
}

fn changed_environment(launch: &Launch) -> io::Result<Vec<CString>> {
    let mut variables: Vec<(OsString, OsString)> = std::env::vars_os().collect();
    for (name, value) in &launch.variables {
        variables.retain(|(other, _)| other != name);
        variables.extend(value.clone().map(|value| (name.clone(), value)));
    }
    c_strings(
        variables
            .into_iter()
            .map(|(name, value)| [name, value].join(OsStr::new("="))),
    )
}

pub fn add_arguments(command: &mut std::process::Command, launch: &Launch) {
    command.args(&launch.arguments);
}

pub fn hand_over(launch: &Launch) -> io::Error {
    let Err(error) = exec(launch);
    error
}

fn exec(launch: &Launch) -> io::Result<std::convert::Infallible> {
    let program = std::iter::once(launch.program.as_os_str());
    let arguments = c_strings(program.chain(launch.arguments.iter().map(OsString::as_os_str)))?;
    let environment = (!launch.variables.is_empty())
        .then(|| changed_environment(launch))
        .transpose()?;
    let (argv, envp) = (pointers(&arguments), environment.as_deref().map(pointers));
    if CALLER_IGNORES_SIGPIPE.get() == Some(&false) {
        // SAFETY: this installs no handler.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    }
    let mut pause = Duration::from_millis(5);
    loop {
        // SAFETY: both arrays end with a null pointer, and the strings that they point to outlive the call.
        unsafe {
            match &envp {
                Some(envp) => libc::execve(argv[0], argv.as_ptr(), envp.as_ptr()),
                None => libc::execv(argv[0], argv.as_ptr()),
            }
        };
        let error = io::Error::last_os_error();
        // A process forked while the file was being written holds it open for a moment.
        if error.raw_os_error() != Some(libc::ETXTBSY) || pause > Duration::from_secs(1) {
            return Err(error);
        }
        std::thread::sleep(pause);
        pause *= 2;
    }
}
