//! `iacup setup`.

mod import;

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::Path;

use iacup_shims::base::{Error, IoContext, Result};
use iacup_shims::model::{PackageName, Tool};
use iacup_shims::project::{ProjectReader, unmanaged_pin};
use iacup_shims::settings::Settings;
use serde::Serialize;

use super::{ReportPath, Services};
use crate::store::{SHIM, carried_shim, place_programs, program_in_place_of_shim};
use crate::sys::{Terminal, search_path};

#[derive(Serialize)]
pub struct Report {
    bin: ReportPath,
    placed: Vec<String>,
    #[serde(flatten)]
    path: PathChanges,
    on_path: bool,
    shadowed_by: Vec<ReportPath>,
}

pub fn run(services: &Services, modify_path: bool) -> Result<Report> {
    let Services {
        settings,
        store,
        terminal,
        ..
    } = services;
    let (env, bin) = (&settings.env, settings.home.bin());
    let tools = shimmed_tools(services, &import::import_defaults(services)?);
    let own = running_program(settings)?;
    let program = fs::read(own).cannot("read", own)?;
    // A release carries the small shim, and Cargo puts it beside iacup. With neither, the shims are copies of iacup.
    let beside = || fs::read(own.with_file_name(format!("{SHIM}{EXE_SUFFIX}"))).ok();
    let shim = carried_shim(&program).map(<[u8]>::to_vec).or_else(beside);
    let placed = place_programs(store, &program, shim.as_ref().unwrap_or(&program), &tools)?;
    match placed.is_empty() {
        true => terminal.step(format!("{} is up to date", bin.display())),
        false => terminal.step(format!("placed {} in {}", placed.join(", "), bin.display())),
    }

    let edits = if modify_path {
        search_path::add(env, &bin)?
    } else {
        Vec::new()
    };
    let attempted = edits.len();
    let path = report_edits(terminal, edits, "added it to PATH in");
    let command = search_path::command_for_this_shell(env, &bin);
    if attempted > 0 && path.path_failed.len() == attempted {
        return Err(
            Error::new(format!("cannot put {} on PATH", bin.display())).help(format!(
                "have your shell run this when it starts: {command}"
            )),
        );
    }

    let (is_on_path, shadows) = (
        search_path::is_on_path(env, &bin),
        search_path::shadows(env, &bin, &tools),
    );
    for shadow in &shadows {
        let place = match shadow.is_machine_wide {
            true => "the machine's PATH, which Windows puts before yours; remove it from there",
            false => "this shell's PATH",
        };
        terminal.warn(format!(
            "{} shadows the shim on {place}",
            shadow.program.display()
        ));
    }
    if !is_on_path || shadows.iter().any(|shadow| !shadow.is_machine_wide) {
        let lead = if attempted == 0 {
            "to use the shims,"
        } else {
            "open a new terminal, or in this one"
        };
        terminal.step(format!("{lead} run: {command}"));
    }
    let shadowed_by = shadows
        .into_iter()
        .map(|shadow| ReportPath(shadow.program))
        .collect();
    Ok(Report {
        bin: ReportPath(bin),
        placed,
        path,
        on_path: is_on_path,
        shadowed_by,
    })
}

pub(super) fn running_program(settings: &Settings) -> Result<&Path> {
    let unknown = || {
        Error::new("cannot tell where the running iacup is")
            .help("on Linux, mount /proc and try again")
    };
    settings.executable.as_deref().ok_or_else(unknown)
}

/// The tools that get a shim: the first four, `also`, and those that have one, are installed, have a default or have a pin
/// here that counts.
pub(super) fn shimmed_tools(
    Services {
        settings, store, ..
    }: &Services,
    also: &[Tool],
) -> Vec<Tool> {
    let reader = ProjectReader::new(settings, settings.host);
    let mut tools = settings.config.tools();
    tools.retain(|tool| program_in_place_of_shim(settings, tool).is_none());
    tools.retain(|tool| {
        let is_pinned = || matches!(reader.nearest_pin(&settings.cwd, tool), Ok(Some(_)));
        Tool::BUILT_IN.contains(tool)
            || also.contains(tool)
            || store.program(tool.name()).exists()
            || settings.config.defaults.contains_key(tool)
            || !settings
                .home
                .builds(&PackageName::Tool(tool.clone()))
                .is_empty()
            || (is_pinned() && unmanaged_pin(&reader, &settings.cwd, tool).is_none())
    });
    tools
}

/// The profiles and other places that PATH is set from, by whether they could be changed.
#[derive(Default, Serialize)]
pub struct PathChanges {
    path_changed: Vec<String>,
    path_failed: Vec<String>,
}

pub fn report_edits(terminal: &Terminal, edits: Vec<search_path::Edit>, done: &str) -> PathChanges {
    let mut changes = PathChanges::default();
    for search_path::Edit { place, outcome } in edits {
        match outcome {
            Ok(false) => {}
            Ok(true) => {
                terminal.step(format!("{done} {place}"));
                changes.path_changed.push(place);
            }
            Err(error) => {
                terminal.warn(format!("{}; change PATH there yourself", error.message()));
                changes.path_failed.push(place);
            }
        }
    }
    changes
}
