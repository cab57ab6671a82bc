//! Windows has no exec, so the shim waits for the tool and exits as it did.
#![allow(
    unsafe_code,
    reason = "std has no raw command line, job objects or console handlers"
)]

use std::ffi::OsString;
use std::io;
use std::os::windows::ffi::OsStringExt;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Command, ExitStatus};

use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Environment::GetCommandLineW;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;
use windows_sys::core::BOOL;

use super::Launch;

pub fn hand_over(launch: &Launch) -> io::Error {
    // A working directory cannot be deleted, and the tool may want to. If this fails, only that is lost.
    let leave_directory = || drop(std::env::set_current_dir(std::env::temp_dir()));
    match run_in_job(&mut launch.command(), leave_directory) {
        // All 32 bits, which `ExitCode` would cut to 8.
        Ok(status) => std::process::exit(status.code().unwrap_or(super::CANNOT_START)),
        Err(error) => error,
    }
}

/// Runs a tool that gets the console's interrupts, and dies with this process.
pub fn run_in_job(command: &mut Command, once_started: impl FnOnce()) -> io::Result<ExitStatus> {
    let _job = Job::join();
    leave_interrupts_to_the_tool(true);
    let status = command.spawn().and_then(|mut tool| {
        once_started();
        tool.wait()
    });
    leave_interrupts_to_the_tool(false);
    status
}

pub fn add_arguments(command: &mut Command, launch: &Launch) {
    let (added, forwarded) = launch
        .arguments
        .split_at(launch.arguments.len().saturating_sub(launch.forwarded));
    command.args(added);
    match as_typed(forwarded) {
        Some(text) => command.raw_arg(text),
        None => command.args(forwarded),
    };
}

/// The end of this process's command line, if it is what gave `arguments`. Each program splits its line by its own
/// rules, and Go's differ from Rust's, so quoting the arguments again could change what the tool reads.
fn as_typed(arguments: &[OsString]) -> Option<OsString> {
    let own: Vec<OsString> = std::env::args_os().skip(1).collect();
    let skipped = own
        .strip_suffix(arguments)
        .filter(|_| !arguments.is_empty())?
        .len();
    // SAFETY: the command line is terminated, and lives as long as the process.
    let line = unsafe {
        let start = GetCommandLineW();
        std::slice::from_raw_parts(
            start,
            (0..).take_while(|&index| *start.add(index) != 0).count(),
        )
    };
    let after_program = after_word(line, false);
    Some(OsString::from_wide(
        (0..skipped).fold(after_program, |rest, _| after_word(rest, true)),
    ))
}

/// What follows the first word and its blanks. In the program's own name a backslash escapes nothing.
fn after_word(line: &[u16], has_escapes: bool) -> &[u16] {
    let is = |unit: u16, character: u8| unit == u16::from(character);
    let is_blank = |unit: u16| is(unit, b' ') || is(unit, b'\t');
    let (mut quoted, mut escaped) = (false, false);
    let end = line.iter().position(|&unit| {
        quoted ^= is(unit, b'"') && !escaped;
        escaped = has_escapes && is(unit, b'\\') && !escaped;
        is_blank(unit) && !quoted
    });
    let rest = &line[end.unwrap_or(line.len())..];
    &rest[rest.iter().take_while(|&&unit| is_blank(unit)).count()..]
}

/// The console tells the tool too. A null handler would not do: the tool would inherit it, and ignore Ctrl-C.
fn leave_interrupts_to_the_tool(leave: bool) {
    extern "system" fn stay(event: u32) -> BOOL {
        if event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT {
            return true.into();
        }
        // The console is closing. Returning would end the shim and its job before the tool has saved its state.
        loop {
            std::thread::park();
        }
    }
    // SAFETY: the handler is a plain function that touches no data.
    unsafe { SetConsoleCtrlHandler(Some(stay), leave.into()) };
}

/// While this lives, killing the shim kills the tool and its providers, as killing the tool itself would.
struct Job(OwnedHandle);

impl Job {
    /// The shim joins first, so that nothing starts outside the job. Where jobs are denied, the tool still runs.
    fn join() -> Option<Self> {
        // SAFETY: both arguments may be null, and the result is null or a handle that nothing else owns.
        let handle = unsafe {
            HandleOrNull::from_raw_handle(CreateJobObjectW(std::ptr::null(), std::ptr::null()))
        };
        let job = Self(handle.try_into().ok()?);
        job.limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
        // SAFETY: both handles are valid.
        (unsafe { AssignProcessToJobObject(job.0.as_raw_handle(), GetCurrentProcess()) } != 0)
            .then_some(job)
    }

    fn limit(&self, flags: u32) {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let (pointer, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
        // SAFETY: the handle is valid, and the pointer and size are those of the structure that this class takes.
        unsafe {
            SetInformationJobObject(
                self.0.as_raw_handle(),
                JobObjectExtendedLimitInformation,
                pointer,
                size,
            )
        };
    }
}

impl Drop for Job {
    /// What the tool left running on purpose, such as an SSH agent, outlives it.
    fn drop(&mut self) {
        self.limit(0);
    }
}
