//! `iacup setup`.

use iacup_shims::{Error, Result};
use serde_json::json;

use crate::cli::Setup;
use crate::manager::Manager;
use crate::setup::{self, path};
use crate::terminal::{Terminal, print_json};

pub fn run(manager: &Manager, arguments: &Setup, json: bool) -> Result<()> {
    let (env, terminal) = (&manager.context.env, &manager.terminal);
    let bin = manager.context.home.bin();
    let imported = setup::import_defaults(manager)?;
    let tools = setup::shimmed_tools(manager, &imported);
    let placed = setup::place_programs(manager, &tools)?;
    match placed.is_empty() {
        true => terminal.step(format!("{} is up to date", bin.display())),
        false => terminal.step(format!("placed {} in {}", placed.join(", "), bin.display())),
    }

    let edits = if arguments.no_modify_path { Vec::new() } else { path::add(env, &bin)? };
    let (changed, failed) = report_edits(terminal, &edits, "added it to PATH in");
    let command = path::command_for_this_shell(env, &bin);
    if !edits.is_empty() && failed.len() == edits.len() {
        return Err(Error::new(format!("cannot put {} on PATH", bin.display()))
            .help(format!("have your shell run this when it starts: {command}")));
    }

    let (is_on_path, shadows) = (path::is_on_path(env, &bin), path::shadows(env, &bin, &tools));
    for shadow in &shadows {
        let place = match shadow.is_machine_wide {
            true => "the machine's PATH, which Windows puts before yours; remove it from there",
            false => "this shell's PATH",
        };
        terminal.warn(format!("{} shadows the shim on {place}", shadow.program.display()));
    }
    if !is_on_path || shadows.iter().any(|shadow| !shadow.is_machine_wide) {
        let lead = if edits.is_empty() { "to use the shims," } else { "open a new terminal, or in this one" };
        terminal.step(format!("{lead} run: {command}"));
    }
    if !json {
        return Ok(());
    }
    let shadowed_by: Vec<_> = shadows.iter().map(|shadow| shadow.program.to_string_lossy()).collect();
    print_json(&json!({
        "bin": bin.to_string_lossy(),
        "placed": placed,
        "path_changed": changed,
        "path_failed": failed,
        "on_path": is_on_path,
        "shadowed_by": shadowed_by,
    }))
}

/// Returns the places that changed, and those that could not be changed.
pub(super) fn report_edits<'a>(
    terminal: &Terminal,
    edits: &'a [path::Edit],
    done: &str,
) -> (Vec<&'a str>, Vec<&'a str>) {
    let (mut changed, mut failed) = (Vec::new(), Vec::new());
    for path::Edit { place, outcome } in edits {
        match outcome {
            Ok(false) => {}
            Ok(true) => {
                terminal.step(format!("{done} {place}"));
                changed.push(place.as_str());
            }
            Err(error) => {
                terminal.warn(format!("{}; change PATH there yourself", error.message()));
                failed.push(place.as_str());
            }
        }
    }
    (changed, failed)
}
