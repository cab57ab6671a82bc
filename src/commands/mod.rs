//! One module a command, and the exit code for how it went.

mod default;
mod exec;
mod export;
mod install;
mod list;
mod lock;
mod mirror;
mod own;
mod pin;
mod setup;
mod status;
mod uninstall;
mod upkeep;
mod which;

use std::collections::BTreeSet;
use std::ffi::OsString;

use clap::Parser;
use iacup_shims::context::Context;
use iacup_shims::error::IoContext;
use iacup_shims::launch::{self, CANNOT_START, HANDOVER};
use iacup_shims::platform::Platform;
use iacup_shims::{Error, Result};

use crate::cli::upkeep::Upkeep;
use crate::cli::{Cli, Command, habits};
use crate::manager::Manager;
use crate::terminal::{Terminal, Verbosity};

/// The failures of a command that goes on after one, so that a bad directory does not hide the others' results.
type Failures = Vec<Error>;

pub fn main(arguments: Vec<OsString>) -> i32 {
    if arguments.get(1).is_some_and(|first| first == HANDOVER) {
        return exec::for_shim(&arguments[2..]);
    }
    // A lone `iacup` serves as its own shim.
    let called =
        arguments.first().filter(|called| !launch::program_name(called).is_some_and(|name| name.starts_with("iacup")));
    if called
        .is_some_and(|called| Context::capture().is_ok_and(|context| launch::tool_called(&context, called).is_ok()))
    {
        return launch::shim_main(arguments);
    }
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) => {
            let command = Cli::lenient_command_name(&arguments);
            let error = habits::explain(error, command.as_deref());
            // With the stream closed there is nobody to tell.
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
    let failures = run(cli, &terminal).unwrap_or_else(|error| vec![error]);
    let mut seen = BTreeSet::new();
    for error in failures.iter().filter(|error| seen.insert(error.summary())) {
        terminal.error(error);
    }
    match failures.first() {
        None => 0,
        Some(_) if is_exec => CANNOT_START,
        Some(error) if error.is_misuse() => 2,
        Some(_) => 1,
    }
}

fn run(Cli { global, command }: Cli, terminal: &Terminal) -> Result<Failures> {
    if let Some(directory) = &global.directory {
        std::env::set_current_dir(directory).cannot("change to", directory)?;
    }
    // A shell loads these at every start, so they depend on no home and no configuration.
    if let Command::Upkeep(Upkeep::Completions(arguments)) = &command {
        return upkeep::completions::run(arguments);
    }
    let mut context = Context::capture()?;
    context.config.offline |= global.offline;
    if let Command::Install(arguments) = &command {
        context.config.locked |= arguments.locked;
        context.host = arguments.platform.as_deref().map_or(Ok(context.host), str::parse)?;
    }
    if let Command::Export(arguments) = &command {
        context.host = arguments.platform.parse()?;
    }
    // An upgrade to what was newest an hour ago would surprise.
    let upgrades = matches!(&command, Command::Lock(lock) if lock.upgrade.is_some()) && !context.config.offline;
    let (manager, json) = (&Manager::new(context, terminal.clone(), global.refresh || upgrades)?, global.json);
    let whole = |outcome: Result<()>| outcome.map(|()| Failures::new());
    match command {
        Command::Setup(arguments) => whole(setup::run(manager, &arguments, json)),
        Command::Own(command) => whole(own::run(manager, &command, json)),
        Command::Install(arguments) => install::run(manager, &arguments, json),
        Command::Pin(arguments) => pin::run(manager, &arguments, json),
        Command::Default(arguments) => whole(default::run(manager, &arguments, json)),
        Command::Exec(arguments) => Err(exec::run(manager, arguments, global.offline)),
        Command::Which(arguments) => whole(which::run(manager, &arguments, json)),
        Command::Status(arguments) => status::run(manager, &arguments, json),
        Command::Upkeep(command) => upkeep::run(manager, &command, json),
        Command::List(arguments) => whole(list::run(manager, &arguments, json)),
        Command::Lock(arguments) => lock::run(manager, &arguments, json),
        Command::Mirror(arguments) => mirror::run(manager, &arguments, json),
        Command::Export(arguments) => export::run(manager, &arguments, json),
        Command::Uninstall(arguments) => uninstall::run(manager, &arguments, json),
    }
}

fn platforms(names: &[String]) -> Result<Vec<Platform>> {
    names.iter().map(|name| name.parse()).collect()
}

fn summaries(failures: &[Error]) -> BTreeSet<String> {
    failures.iter().map(Error::summary).collect()
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
