//! Each command parses its arguments, calls one operation, and prints the report.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::path::Path;

use clap::CommandFactory;
use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::launch::Invocation;
use iacup_shims::model::{BuildChoice, Platform, Spec};
use iacup_shims::settings::Settings;
use serde::Serialize;

use super::Cli;
use super::arguments::own::Own;
use super::arguments::upkeep::{Shell, Upkeep};
use super::arguments::{Build, Command, Export, versions};
use super::questions;
use super::stdout::{Stdout, print, print_json};
use super::text::Text;
use crate::ops::{
    BuildEdit, Completed, LockOptions, Undecided, UpgradeOptions, Within, default, doctor, exec,
    export, gap_warnings, init, install, list, lock, mirror, outdated, pin, prune, sbom,
    self_uninstall, self_update, setup, start_services, status, uninstall, unpin, upgrade, verify,
    which,
};
use crate::sys::{Terminal, files};

/// How many places of one gap a terminal is shown.
const MOST_PLACES: usize = 10;

/// Returns the errors of a command that went on after them.
pub fn run(Cli { global, command }: Cli, terminal: &Terminal) -> Result<Vec<Error>> {
    if let Some(directory) = &global.directory {
        std::env::set_current_dir(directory).cannot("change to", directory)?;
    }
    // A shell loads these at every start, so they depend on no home and no configuration.
    if let Command::Upkeep(Upkeep::Completions(arguments)) = &command {
        return completions(arguments.shell);
    }
    let mut settings = Settings::capture()?;
    settings.config.offline |= global.offline;
    settings.config.locked |= matches!(&command, Command::Install(install) if install.locked);
    // An upgrade must not use a list of versions that is an hour old.
    let upgrades = match &command {
        Command::Lock(lock) => lock.upgrade.is_some(),
        Command::Upkeep(Upkeep::Outdated(outdated)) => outdated.check,
        other => matches!(other, Command::Upgrade(_)),
    } && !settings.config.offline;
    let services = &start_services(settings, terminal.clone(), global.refresh || upgrades)?;
    let (settings, tools) = (&services.settings, services.settings.config.tools());
    let spec = |text: &String| Spec::parse(text, &tools);
    let specs = |texts: &[String]| texts.iter().map(spec).collect::<Result<Vec<_>>>();
    let platform = |name: Option<String>| name.map(|name| name.parse::<Platform>()).transpose();
    let platforms = |names: &[String]| {
        names
            .iter()
            .map(|name| name.parse())
            .collect::<Result<Vec<Platform>>>()
    };
    let out = Printer {
        terminal,
        json: global.json,
    };
    match command {
        Command::Setup(args) => out.show(setup::run(services, !args.no_modify_path)?),
        Command::Install(args) => {
            let target = platform(args.platform)?.unwrap_or(settings.host);
            let options = install::InstallOptions {
                force: args.force,
                sha256: args.sha256,
            };
            out.finish(install::run(
                services,
                &specs(&args.specs)?,
                args.recursive,
                target,
                options,
            )?)
        }
        Command::Pin(args) => out.finish(pin::run(
            services,
            &distinct(specs(&args.specs)?)?,
            build_edit(&args.build),
            args.accept_signer,
        )?),
        Command::Unpin(args) => out.finish(unpin::run(
            services,
            &distinct(specs(&args.specs)?)?,
            args.recursive,
        )?),
        Command::Init(args) => {
            let ask = |undecided: &Undecided| {
                if out.json {
                    Ok(None)
                } else {
                    questions::ask_for_version(undecided)
                }
            };
            let options = init::Options {
                platforms: platforms(&args.platforms)?,
                dry_run: args.dry_run,
                ask: &ask,
            };
            out.finish(init::run(services, &options)?)
        }
        Command::Upgrade(versions::Upgrade {
            specs: texts,
            recursive,
            within,
            constraints,
            accept_signer,
            dry_run,
        }) => {
            let within = within.map(|line| {
                if matches!(line, versions::Within::Patch) {
                    Within::Patch
                } else {
                    Within::Minor
                }
            });
            let options = UpgradeOptions {
                specs: distinct(specs(&texts)?)?,
                recursive,
                within,
                constraints,
                accept_signer,
                dry_run,
            };
            out.finish(upgrade::run(services, &options)?)
        }
        Command::Default(args) => {
            match (distinct(specs(&args.specs)?)?, build_edit(&args.build)) {
                (specs, build) if !specs.is_empty() => {
                    let report = default::change(services, &specs, args.unset, build)?;
                    if out.json {
                        out.show(report)
                    } else {
                        Ok(Vec::new())
                    }
                }
                (_, BuildEdit::Keep) if !args.unset => out.show(default::show(services)?),
                _ => Err(Error::usage("no tool is named")
                    .help("name one, as in `iacup default terraform`")),
            }
        }
        Command::Exec(args) => {
            let spec = spec(&args.spec)?;
            let invocation =
                Invocation::new(settings, spec.tool()?.clone(), spec.request, args.arguments);
            exec::run(
                services,
                invocation,
                exec::Caller::Exec {
                    offline: global.offline,
                },
            )
            .map(|never| match never {})
        }
        Command::Which(args) => out.show(which::run(services, &spec(&args.spec)?, args.install)?),
        Command::Status(args) => out.finish(status::run(services, args.recursive)),
        Command::List(args) => match args.spec.as_ref().map(spec).transpose()? {
            Some(spec) if args.remote => out.show(list::published(services, &spec)?),
            spec => out.show(list::installed(services, spec.as_ref())),
        },
        Command::Lock(args) => {
            let (platforms, upgrade) = (
                platforms(&args.platforms)?,
                args.upgrade.as_deref().map(specs).transpose()?,
            );
            let (prune_below, writes) = (
                args.recursive.then(|| settings.cwd.clone()),
                !args.check && !args.dry_run,
            );
            let (full, check, accept_signer) = (args.full, args.check, args.accept_signer);
            let options = LockOptions {
                platforms,
                upgrade,
                full,
                accept_signer,
                prune_below,
                check,
                writes,
                ..Default::default()
            };
            out.finish(lock::run(services, &options)?)
        }
        Command::Uninstall(args) => {
            let platform = platform(args.platform)?;
            out.finish(uninstall::run(services, &specs(&args.specs)?, platform))
        }
        Command::Mirror(args) if args.verify => out.finish(mirror::verify(services, &args.dir)?),
        Command::Mirror(args) => {
            let specs = args
                .specs
                .iter()
                .map(|text| Spec::parse_or_iacup(text, &tools))
                .collect::<Result<Vec<_>>>()?;
            let platforms = platforms(&args.platforms)?;
            out.finish(mirror::run(
                services,
                &args.dir,
                &specs,
                args.recursive,
                &platforms,
                args.prune,
            )?)
        }
        Command::Export(Export {
            specs: texts,
            platform,
            output,
            recursive,
            prefix,
            config,
            with_iacup,
        }) => {
            let (target, mut stdout) = (platform.parse()?, Stdout);
            let output = export_output(&output, &mut stdout, out.json)?;
            let (specs, config, with_iacup) =
                (specs(&texts)?, config.as_deref(), with_iacup.as_deref());
            let options = export::Options {
                specs,
                recursive,
                target,
                prefix,
                config,
                with_iacup,
            };
            out.finish(export::run(services, options, output)?)
        }
        Command::Sbom(args) => {
            let output = args
                .output
                .as_deref()
                .filter(|path| *path != Path::new("-"));
            // On stdout, the document is the JSON.
            let out = Printer {
                json: out.json && output.is_some(),
                ..out
            };
            out.finish(sbom::run(
                services,
                args.recursive,
                &platforms(&args.platforms)?,
                output,
            )?)
        }
        Command::Upkeep(Upkeep::Outdated(args)) => {
            out.finish(outdated::run(services, args.recursive, args.check)?)
        }
        Command::Upkeep(Upkeep::Doctor(args)) => {
            let report = doctor::run(services, args.recursive);
            let failure = report.failure();
            out.show(report).map(|_| Vec::from_iter(failure))
        }
        Command::Upkeep(Upkeep::Verify(args)) => out.finish(verify::run(services, args.repair)),
        Command::Upkeep(Upkeep::Prune(args)) => out.finish(prune::run(
            services,
            &args.directories,
            &args.forget,
            args.dry_run,
        )?),
        Command::Upkeep(Upkeep::Completions(args)) => completions(args.shell),
        Command::Own(Own::Update(args)) => out.show(self_update::run(
            services,
            args.release,
            args.allow_downgrade,
            args.check,
        )?),
        Command::Own(Own::Uninstall(args)) => {
            if !args.yes {
                questions::confirm_removal(settings.home.root())?;
            }
            out.show(self_uninstall::run(services)?)
        }
    }
}

struct Printer<'a> {
    terminal: &'a Terminal,
    json: bool,
}

impl Printer<'_> {
    fn show(&self, report: impl Text + Serialize) -> Result<Vec<Error>> {
        if self.json {
            print_json(&report)
        } else {
            report.print(self.terminal)
        }
        .map(|()| Vec::new())
    }

    fn finish(&self, completed: Completed<impl Text + Serialize>) -> Result<Vec<Error>> {
        if self.json {
            print_json(&completed)
        } else {
            completed.report.print(self.terminal)
        }?;
        let most = if io::stderr().is_terminal() && !self.terminal.is_verbose() {
            MOST_PLACES
        } else {
            usize::MAX
        };
        gap_warnings(&completed.gaps, &completed.errors, most)
            .iter()
            .for_each(|gap| self.terminal.warn_with_help(gap));
        Ok(completed.errors)
    }
}

fn distinct(specs: Vec<Spec>) -> Result<Vec<Spec>> {
    let mut seen = BTreeSet::new();
    match specs.iter().find(|spec| !seen.insert(&spec.name)) {
        Some(again) => {
            Err(Error::usage(format!("{} is named twice", again.name)).help("give it one version"))
        }
        None => Ok(specs),
    }
}

fn build_edit(flags: &Build) -> BuildEdit {
    match flags.emulate || flags.arch.is_some() || flags.native {
        true => BuildEdit::Set(BuildChoice {
            emulate: flags.emulate,
            arch: flags.arch,
        }),
        false => BuildEdit::Keep,
    }
}

/// This is checked before anything is downloaded.
fn export_output<'a>(
    path: &'a Path,
    stdout: &'a mut Stdout,
    json: bool,
) -> Result<export::Output<'a>> {
    if path != Path::new("-") {
        files::refuse_special(path).map_err(|error| error.help("`--output -` writes to stdout"))?;
        return Ok(export::Output::File(path));
    }
    let obstacle = match (json, io::stdout().is_terminal()) {
        (true, _) => "takes the report of --json",
        (_, true) => "is a terminal",
        _ => return Ok(export::Output::Stdout(stdout)),
    };
    Err(
        Error::usage(format!("the tar cannot go to stdout, which {obstacle}"))
            .help("give --output a file"),
    )
}

fn completions(shell: Shell) -> Result<Vec<Error>> {
    let shell = match shell {
        Shell::Bash => clap_complete::Shell::Bash,
        Shell::Zsh => clap_complete::Shell::Zsh,
        Shell::Fish => clap_complete::Shell::Fish,
        Shell::Powershell => clap_complete::Shell::PowerShell,
    };
    // Given stdout itself, the generator panics when the pipe closes.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "iacup", &mut script);
    print(script).map(|()| Vec::new())
}
