//! The command line: arguments, tables, JSON and exit codes. Nothing else writes to stdout.

mod arguments;
mod commands;
mod questions;
mod stdout;
mod suggestions;
mod table;
mod text;

use std::ffi::OsString;

pub use arguments::Cli;
use arguments::Command;
use clap::Parser;
use iacup_shims::base::{Error, ErrorKind};
use iacup_shims::launch::{
    CANNOT_START, HANDOVER, Invocation, program_name, shim_main, tool_called,
};
use iacup_shims::settings::Settings;

use crate::ops::{exec, start_services};
use crate::sys::{Terminal, Verbosity};

pub fn main(arguments: Vec<OsString>) -> i32 {
    if arguments.get(1).is_some_and(|first| first == HANDOVER) {
        return run_for_shim(&arguments[2..]);
    }
    #[cfg(unix)]
    if let [_, first, tool] = &arguments[..]
        && first == crate::sys::child::WATCH
    {
        crate::sys::child::watch(&tool.to_string_lossy());
        return 0;
    }
    if arguments
        .first()
        .is_some_and(|called| exec::is_called_as_git(called))
    {
        return exec::run_as_git(&arguments[1..]).unwrap_or_else(|error| {
            Terminal::for_shim().error(&error);
            CANNOT_START
        });
    }
    // Without `iacup-shim`, the shims are copies of `iacup` under the tools' names.
    let called = arguments
        .first()
        .filter(|called| !program_name(called).is_some_and(|name| name.starts_with("iacup")));
    if called.is_some_and(|called| {
        Settings::capture().is_ok_and(|settings| tool_called(&settings, called).is_ok())
    }) {
        return shim_main(arguments);
    }
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let command = Cli::lenient_command_name(&arguments);
            let error = suggestions::explain(error, command.as_deref());
            // If the stream is closed, the message cannot be shown anywhere.
            let _ = error.print();
            // Exit 2 from `iacup exec ... plan -detailed-exitcode` would read as "changes are pending".
            return if error.use_stderr() && command.as_deref() == Some("exec") {
                CANNOT_START
            } else {
                error.exit_code()
            };
        }
    };
    let is_exec = matches!(cli.command, Command::Exec(_));
    let terminal = match (cli.global.quiet, cli.global.verbose) {
        (true, _) => Terminal::new(Verbosity::Quiet),
        (_, true) => Terminal::new(Verbosity::Verbose),
        _ => Terminal::new(Verbosity::Normal),
    };
    let failures = commands::run(cli, &terminal).unwrap_or_else(|error| vec![error]);
    failures.iter().for_each(|error| terminal.error_once(error));
    match failures.first() {
        None => 0,
        Some(_) if is_exec => CANNOT_START,
        Some(error) if error.kind() == ErrorKind::Usage => 2,
        Some(_) => 1,
    }
}

/// A call that the small shim could not serve alone: the tool's name, then its arguments.
fn run_for_shim(arguments: &[OsString]) -> i32 {
    let terminal = Terminal::for_shim();
    let start = || {
        let [tool, arguments @ ..] = arguments else {
            return Err(
                Error::new("the shim and iacup do not agree").help("run `iacup setup` again")
            );
        };
        let services = start_services(Settings::capture()?, terminal.clone(), false)?;
        let tool = services.settings.config.tool(&tool.to_string_lossy())?;
        exec::run(
            &services,
            Invocation::parse(&services.settings, tool, arguments.to_vec())?,
            exec::Caller::Shim,
        )
    };
    let Err(error) = start();
    terminal.error(&error);
    CANNOT_START
}
