//! Replacing this process with the tool, so that signals and the exit status need no forwarding.
#![allow(
    unsafe_code,
    reason = "std's exec resets SIGPIPE, and gives a file that the kernel refuses to /bin/sh"
)]

use std::convert::Infallible;
use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// Whether the caller ignored SIGPIPE. It stays unset in the small shim, which never changes how
/// that signal is handled.
static CALLER_IGNORES_SIGPIPE: OnceLock<bool> = OnceLock::new();

/// Notes how the caller handled SIGPIPE, so that the tool inherits that. A program must call this
/// before Rust's runtime starts, which ignores the signal.
pub extern "C" fn remember_sigpipe() {
    CALLER_IGNORES_SIGPIPE.get_or_init(is_sigpipe_ignored);
}

fn is_sigpipe_ignored() -> bool {
    // SAFETY: all zeroes is a valid `sigaction`.
    let mut current: libc::sigaction = unsafe { std::mem::zeroed() };
    // SAFETY: a null new action only reads the current one.
    let outcome = unsafe { libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut current) };
    outcome == 0 && current.sa_sigaction == libc::SIG_IGN
}

/// Becomes `program`, with these changes to the environment. `None` removes a variable.
pub fn exec(
    program: &Path,
    arguments: &[OsString],
    changes: &[(OsString, Option<OsString>)],
) -> io::Result<Infallible> {
    let mut words = Vec::with_capacity(1 + arguments.len());
    words.push(c_string(program.as_os_str())?);
    for argument in arguments {
        words.push(c_string(argument)?);
    }
    let environment = if changes.is_empty() {
        None
    } else {
        Some(changed_environment(changes)?)
    };
    let argv = pointers(&words);
    let envp = environment.as_deref().map(pointers);

    if CALLER_IGNORES_SIGPIPE.get() == Some(&false) {
        // SAFETY: this installs no handler.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    }

    let mut pause = FIRST_PAUSE;
    loop {
        // SAFETY: both arrays end with a null pointer, and the strings that they point to outlive
        // the call.
        unsafe {
            match &envp {
                Some(envp) => libc::execve(argv[0], argv.as_ptr(), envp.as_ptr()),
                None => libc::execv(argv[0], argv.as_ptr()),
            }
        };
        let error = io::Error::last_os_error();

        // A process forked while the file was being written holds it open for a moment.
        let is_busy = error.raw_os_error() == Some(libc::ETXTBSY);
        if !is_busy || pause > LONGEST_PAUSE {
            return Err(error);
        }
        std::thread::sleep(pause);
        pause *= 2;
    }
}

/// This process's variables after `changes`, each as `NAME=value`.
fn changed_environment(changes: &[(OsString, Option<OsString>)]) -> io::Result<Vec<CString>> {
    let mut variables: Vec<(OsString, OsString)> = std::env::vars_os().collect();
    for (changed, value) in changes {
        variables.retain(|(name, _)| name != changed);
        if let Some(value) = value {
            variables.push((changed.clone(), value.clone()));
        }
    }
    variables
        .into_iter()
        .map(|(name, value)| c_string(&[name, value].join(OsStr::new("="))))
        .collect()
}

fn c_string(text: &OsStr) -> io::Result<CString> {
    Ok(CString::new(text.as_bytes())?)
}

/// The array that exec takes, which ends with a null pointer.
fn pointers(strings: &[CString]) -> Vec<*const libc::c_char> {
    strings
        .iter()
        .map(|string| string.as_ptr())
        .chain([std::ptr::null()])
        .collect()
}
