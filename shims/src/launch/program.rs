//! A program to start, with its arguments and variables.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use super::os;
use crate::base::Error;

#[derive(Debug, Clone)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// How many of the last arguments are the caller's own, which Windows passes on exactly as they were typed.
    pub forwarded: usize,
    /// Changes to the environment; `None` removes a variable.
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

    /// For starting it as a child.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        os::add_arguments(&mut command, self);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// Becomes the program, or on Windows waits for it and exits as it did. Returns only why that failed.
    pub fn attempt(&self) -> Error {
        self.cannot_start(&os::hand_over(self))
    }

    pub fn cannot_start(&self, cause: &io::Error) -> Error {
        Error::new(format!("cannot start {}: {cause}", self.program.display())).help(match cause.kind() {
            io::ErrorKind::PermissionDenied => "check that it is executable, and its file system not mounted noexec",
            io::ErrorKind::NotFound => "check that the system has the loader and libraries that it was built for",
            _ => "check that this machine can run that build; `iacup install --force` replaces a damaged one",
        })
    }

    pub fn has_vanished(&self) -> bool {
        !self.program.exists()
    }
}
