//! Each command parses its arguments, calls one operation, and prints the report. The files here
//! group the commands as those in `arguments` do.

mod context;
mod itself;
mod outputs;
mod packages;
mod upkeep;
mod versions;

use context::Context;
use iacup_shims::base::{IoContext, Result};
use iacup_shims::settings::Settings;

use super::arguments::itself::SelfCommand;
use super::arguments::upkeep::Upkeep;
use super::arguments::{Cli, Command, Global};
use super::printer::{Outcome, Printer};
use crate::ops::start_services;
use crate::sys::Terminal;

pub fn run(Cli { global, command }: Cli, terminal: &Terminal) -> Outcome {
    if let Some(directory) = &global.directory {
        std::env::set_current_dir(directory).cannot("change to", directory)?;
    }
    // A shell loads the completions at every start, so they depend on no home and no configuration.
    if let Command::Upkeep(Upkeep::Completions(args)) = command {
        return upkeep::completions(args);
    }

    let settings = settings_for(&global, &command)?;
    let refresh = global.refresh || (needs_fresh_lists(&command) && !settings.config.offline);
    let services = start_services(settings, terminal.clone(), refresh)?;
    let printer = Printer {
        terminal,
        json: global.json,
    };
    let context = Context::new(&services, printer);
    dispatch(&context, &global, command)
}

/// Reads the settings, and lays the command line's flags over them.
fn settings_for(global: &Global, command: &Command) -> Result<Settings> {
    let mut settings = Settings::capture()?;
    if global.offline {
        settings.config.offline = true;
    }
    if let Command::Install(args) = command
        && args.locked
    {
        settings.config.locked = true;
    }
    Ok(settings)
}

/// Whether the command upgrades, or checks for an upgrade, and so must not use a list of versions
/// that is an hour old.
fn needs_fresh_lists(command: &Command) -> bool {
    match command {
        Command::Upgrade(_) => true,
        Command::Lock(args) => args.upgrade.is_some(),
        Command::Upkeep(Upkeep::Outdated(args)) => args.check,
        _ => false,
    }
}

fn dispatch(context: &Context<'_>, global: &Global, command: Command) -> Outcome {
    match command {
        Command::Install(args) => packages::install(context, args),
        Command::Exec(args) => packages::exec(context, global, args),
        Command::Which(args) => packages::which(context, args),
        Command::Status(args) => packages::status(context, args),
        Command::List(args) => packages::list(context, args),
        Command::Uninstall(args) => packages::uninstall(context, args),

        Command::Init(args) => versions::init(context, args),
        Command::Pin(args) => versions::pin(context, args),
        Command::Unpin(args) => versions::unpin(context, args),
        Command::Default(args) => versions::default(context, args),
        Command::Lock(args) => versions::lock(context, args),
        Command::Upgrade(args) => versions::upgrade(context, args),

        Command::Mirror(args) => outputs::mirror(context, args),
        Command::Export(args) => outputs::export(context, args),
        Command::Sbom(args) => outputs::sbom(context, args),

        Command::Upkeep(Upkeep::Outdated(args)) => upkeep::outdated(context, args),
        Command::Upkeep(Upkeep::Doctor(args)) => upkeep::doctor(context, args),
        Command::Upkeep(Upkeep::Verify(args)) => upkeep::verify(context, args),
        Command::Upkeep(Upkeep::Prune(args)) => upkeep::prune(context, args),
        Command::Upkeep(Upkeep::Completions(args)) => upkeep::completions(args),

        Command::Setup(args) => itself::setup(context, args),
        Command::Itself(SelfCommand::Update(args)) => itself::update(context, args),
        Command::Itself(SelfCommand::Uninstall(args)) => itself::uninstall(context, args),
    }
}
