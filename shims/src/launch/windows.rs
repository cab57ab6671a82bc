//! Windows has no exec, so the shim runs the tool as a child that shares its fate.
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

const QUOTE: u16 = b'"' as u16;
const BACKSLASH: u16 = b'\\' as u16;
const BLANKS: [u16; 2] = [b' ' as u16, b'\t' as u16];

/// Runs the tool to its end, for a caller that has nothing left to do but exit.
pub fn run_in_place(command: &mut Command) -> io::Result<ExitStatus> {
    run_in_job(command, leave_working_directory)
}

/// A process's working directory cannot be deleted, and the tool may want to delete this one.
fn leave_working_directory() {
    // If this fails, the tool still runs.
    let _ = std::env::set_current_dir(std::env::temp_dir());
}

/// Runs a tool that gets the console's interrupts, and dies with this process.
pub fn run_in_job(command: &mut Command, once_started: impl FnOnce()) -> io::Result<ExitStatus> {
    let _job = Job::join();
    let _interrupts = InterruptsLeftToTool::begin();

    let mut tool = command.spawn()?;
    once_started();
    tool.wait()
}

/// Adds `arguments`, of which the last `forwarded` are the caller's own.
pub fn add_arguments(command: &mut Command, arguments: &[OsString], forwarded: usize) {
    let first_forwarded = arguments.len().saturating_sub(forwarded);
    command.args(&arguments[..first_forwarded]);

    let callers_arguments = &arguments[first_forwarded..];
    match as_typed(callers_arguments) {
        Some(text) => command.raw_arg(text),
        None => command.args(callers_arguments),
    };
}

/// The end of this process's command line, if that is what gave `arguments`. Each program splits
/// its line by its own rules, and Go's differ from Rust's, so quoting the arguments again could
/// change what the tool reads.
fn as_typed(arguments: &[OsString]) -> Option<OsString> {
    if arguments.is_empty() {
        return None;
    }
    let all_arguments: Vec<OsString> = std::env::args_os().skip(1).collect();
    let earlier_arguments = all_arguments.strip_suffix(arguments)?;

    let mut rest = after_word(raw_command_line(), WordKind::ProgramName);
    for _ in earlier_arguments {
        rest = after_word(rest, WordKind::Argument);
    }
    Some(OsString::from_wide(rest))
}

fn raw_command_line() -> &'static [u16] {
    // SAFETY: the command line ends with a zero, and lives as long as the process.
    unsafe {
        let start = GetCommandLineW();
        let mut length = 0;
        while *start.add(length) != 0 {
            length += 1;
        }
        std::slice::from_raw_parts(start, length)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum WordKind {
    /// In the program's own name a backslash escapes nothing.
    ProgramName,
    Argument,
}

/// What follows the first word of `line` and the blanks after it.
fn after_word(line: &[u16], kind: WordKind) -> &[u16] {
    let rest = &line[word_length(line, kind)..];
    let blanks = rest.iter().take_while(|unit| BLANKS.contains(unit)).count();
    &rest[blanks..]
}

/// A word ends at the first blank outside quotes.
fn word_length(line: &[u16], kind: WordKind) -> usize {
    let mut is_quoted = false;
    let mut is_escaped = false;
    for (index, &unit) in line.iter().enumerate() {
        if unit == QUOTE && !is_escaped {
            is_quoted = !is_quoted;
        }
        if BLANKS.contains(&unit) && !is_quoted {
            return index;
        }
        is_escaped = kind == WordKind::Argument && unit == BACKSLASH && !is_escaped;
    }
    line.len()
}

/// A guard during whose life this process outlasts the console's interrupts, which the tool gets
/// too. A null handler would not do: the tool would inherit it, and ignore Ctrl-C.
struct InterruptsLeftToTool;

impl InterruptsLeftToTool {
    fn begin() -> Self {
        // SAFETY: the handler is a plain function that touches no data.
        unsafe { SetConsoleCtrlHandler(Some(STAY_ALIVE), true.into()) };
        Self
    }
}

impl Drop for InterruptsLeftToTool {
    fn drop(&mut self) {
        // SAFETY: this only removes the handler that `begin` added.
        unsafe { SetConsoleCtrlHandler(Some(STAY_ALIVE), false.into()) };
    }
}

/// Windows removes a handler by its address, and only a static is sure to keep to one.
static STAY_ALIVE: unsafe extern "system" fn(u32) -> BOOL = stay_alive;

extern "system" fn stay_alive(event: u32) -> BOOL {
    if event == CTRL_C_EVENT || event == CTRL_BREAK_EVENT {
        return true.into();
    }
    // The console is closing. Returning would end the shim and its job before the tool has saved
    // its state.
    loop {
        std::thread::park();
    }
}

/// A guard during whose life killing the shim kills the tool and its providers, as killing the
/// tool itself would.
struct Job(OwnedHandle);

impl Job {
    /// Puts this process in a new job, so that nothing starts outside it. Where jobs are denied
    /// there is none, and the tool still runs.
    fn join() -> Option<Self> {
        // SAFETY: both arguments may be null, and the result is null or a handle that nothing else
        // owns.
        let handle = unsafe {
            HandleOrNull::from_raw_handle(CreateJobObjectW(std::ptr::null(), std::ptr::null()))
        };
        let job = Self(handle.try_into().ok()?);
        job.limit(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);

        // SAFETY: both handles are valid.
        let joined =
            unsafe { AssignProcessToJobObject(job.0.as_raw_handle(), GetCurrentProcess()) };
        if joined == 0 {
            return None;
        }
        Some(job)
    }

    fn limit(&self, flags: u32) {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags | JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let pointer = (&raw const limits).cast();
        let size = size_of_val(&limits) as u32;

        // SAFETY: the handle is valid, and the pointer and size are those of the structure that
        // this class takes.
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
    /// Lets what the tool left running on purpose, such as an SSH agent, outlive the job.
    fn drop(&mut self) {
        self.limit(0);
    }
}
