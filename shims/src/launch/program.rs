//! A program to start, with its arguments and variables.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;

#[cfg(unix)]
use super::unix;
#[cfg(windows)]
use super::windows;
use crate::base::Error;

/// The exit code when a tool could not be started. It is never 1 or 2, to which
/// `plan -detailed-exitcode` gives meanings.
pub const CANNOT_START: i32 = 125;

#[derive(Debug, Clone)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// How many of the last arguments are the caller's own, which Windows passes on exactly as
    /// they were typed.
    pub forwarded: usize,
    /// Changes to the environment, in order. `None` removes a variable.
    pub variables: Vec<(OsString, Option<OsString>)>,
}

impl Launch {
    pub fn new(program: PathBuf, arguments: Vec<OsString>) -> Self {
        Self {
            program,
            arguments,
            forwarded: 0,
            variables: Vec::new(),
        }
    }

    /// Appends the arguments that end this process's own command line.
    pub fn forward(&mut self, arguments: Vec<OsString>) {
        self.forwarded = arguments.len();
        self.arguments.extend(arguments);
    }

    pub fn set(&mut self, name: impl Into<OsString>, value: impl Into<OsString>) {
        self.variables.push((name.into(), Some(value.into())));
    }

    pub fn unset(&mut self, name: impl Into<OsString>) {
        self.variables.push((name.into(), None));
    }

    /// The command that starts the program as a child.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        #[cfg(unix)]
        command.args(&self.arguments);
        #[cfg(windows)]
        windows::add_arguments(&mut command, &self.arguments, self.forwarded);

        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Replaces this process with the program. It returns only if that fails, with the reason.
    #[cfg(unix)]
    pub fn attempt(&self) -> Error {
        let Err(cause) = unix::exec(&self.program, &self.arguments, &self.variables);
        self.cannot_start(&cause)
    }

    /// Waits for the program and exits as it did, since Windows has no exec. It returns only if
    /// the program could not be started, with the reason.
    #[cfg(windows)]
    pub fn attempt(&self) -> Error {
        match windows::run_in_place(&mut self.command()) {
            // `exit` keeps all 32 bits of the code, which `ExitCode` would cut to 8.
            Ok(status) => std::process::exit(status.code().unwrap_or(CANNOT_START)),
            Err(cause) => self.cannot_start(&cause),
        }
    }

    pub fn cannot_start(&self, cause: &io::Error) -> Error {
        let help = match cause.kind() {
            io::ErrorKind::PermissionDenied => {
                "check that it is executable, and its file system not mounted noexec"
            }
            io::ErrorKind::NotFound => {
                "check that the system has the loader and libraries that it was built for"
            }
            _ => {
                "check that this machine can run that build; \
                 `iacup install --force` replaces a damaged one"
            }
        };
        Error::new(format!("cannot start {}: {cause}", self.program.display())).help(help)
    }

    pub fn has_vanished(&self) -> bool {
        !self.program.exists()
    }
}
