//! `iacup self`.

use std::io::{self, IsTerminal};
use std::path::Path;

use iacup_shims::home::MARKER;
use iacup_shims::version::Version;
use iacup_shims::{Error, Result, real_path};
use serde_json::json;

use super::setup::report_edits;
use crate::cli::own::{Own, Uninstall, Update};
use crate::manager::Manager;
use crate::setup::{self, SignedRelease};
use crate::store::shims::MANAGER;
use crate::terminal::{print, print_json};

pub fn run(manager: &Manager, command: &Own, json: bool) -> Result<()> {
    match command {
        Own::Update(arguments) => update(manager, arguments, json),
        Own::Uninstall(arguments) => uninstall(manager, arguments, json),
    }
}

fn update(manager: &Manager, arguments: &Update, json: bool) -> Result<()> {
    let release = SignedRelease::fetch(manager, arguments.release.as_ref())?;
    let (current, offered) = (Version::of_iacup(), release.version.clone());
    let updates = offered != current && !arguments.check;
    if updates {
        if offered < current && !arguments.allow_downgrade {
            return Err(Error::new(format!("refusing to go back from iacup {current} to {offered}"))
                .help(format!("if that is what you want: iacup self update {offered} --allow-downgrade")));
        }
        require_running_from_home(manager)?;
        setup::replace_programs(manager, &release.download(manager, manager.context.host)?.executable)?;
    }
    if json {
        return print_json(&json!({ "current": current, "offered": offered, "updated": updates }));
    }
    print(match updates {
        true => format!("updated iacup from {current} to {offered}\n"),
        false if offered > current => format!("iacup {offered} is available; this is {current}\n"),
        false => format!("iacup {current} is up to date\n"),
    })
}

/// Another copy's version says nothing about the home's, and may be a package manager's to replace.
fn require_running_from_home(manager: &Manager) -> Result<()> {
    let (running, placed) = (setup::running_program(manager)?, manager.store.program(MANAGER));
    if real_path(running).is_some_and(|running| Some(running) == real_path(&placed)) {
        return Ok(());
    }
    Err(Error::new(format!("only {} updates itself, and this is {}", placed.display(), running.display()))
        .help("run that one, after `iacup setup` if it is missing"))
}

fn uninstall(manager: &Manager, arguments: &Uninstall, json: bool) -> Result<()> {
    let (context, terminal) = (&manager.context, &manager.terminal);
    let (root, bin) = (context.home.root(), context.home.bin());
    if !arguments.yes {
        confirm(root)?;
    }
    let edits = setup::path::remove(&context.env, &bin);
    let (changed, failed) = report_edits(terminal, &edits, &format!("took {} off PATH in", bin.display()));
    let is_home = root.join(MARKER).exists();
    let kept = if is_home { setup::empty_home(manager)? } else { Vec::new() };
    match is_home {
        true => terminal.step(format!("removed iacup and what it installed from {}", root.display())),
        false => terminal.step(format!("{} is not an iacup home, so nothing in it was removed", root.display())),
    }
    let kept: Vec<_> = kept.iter().map(|path| path.to_string_lossy()).collect();
    kept.iter().for_each(|path| terminal.step(format!("kept {path}")));
    if !json {
        return Ok(());
    }
    print_json(&json!({
        "home": root.to_string_lossy(),
        "removed": is_home,
        "kept": kept,
        "path_changed": changed,
        "path_failed": failed,
    }))
}

fn confirm(root: &Path) -> Result<()> {
    let loss = format!("iacup and every tool and provider in {}", root.display());
    if !io::stdin().is_terminal() {
        return Err(Error::new(format!("this would remove {loss}")).help("add --yes to go ahead").misuse());
    }
    eprint!("Remove {loss}? [y/N] ");
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    match answer.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => Err(Error::new("nothing was removed")),
    }
}
