//! Makes terragrunt run the engine that `choose_engine` gives for each unit, unless the user chose one.
//!
//! Left alone, terragrunt takes `tofu` for every unit if there is one on PATH, and `terraform` otherwise. TG_TF_PATH
//! corrects that, but for all units and over their own `terraform_binary`, so where units differ the two shims
//! decide for each one instead.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::Invocation;
use crate::base::{Environment, Result};
use crate::model::{Tool, Version};
use crate::project::{ProjectReader, Unit, is_unit, units_below, units_in_small_tree};
use crate::resolve::{
    EngineChoice, STARTED_IN, choose_engine, is_shim, possible_units, programs_on_path,
    project_top, unknown_unit,
};

/// `all` where every unit has been seen to use the engine that we named, `each` where the shims decide.
const MODE: &str = "IACUP_TERRAGRUNT_STEERING";
const BINARY: &str = "TG_TF_PATH";
/// The only one that terragrunt knows before 0.73. Later versions warn of it.
const OLD_BINARY: &str = "TERRAGRUNT_TFPATH";
const VERSION_FILES: &str = "TG_VERSION_MANAGER_FILE_NAME";
/// Naming the engine makes terragrunt's log name it too. That is worth a look at only so many files and folders.
const SMALL_PROJECT: usize = 48;

/// The engine for a unit, unless it names a binary of its own or a variable asks for the other.
fn engine_to_set(reader: &ProjectReader<'_>, dir: &Path) -> Option<Tool> {
    let (EngineChoice { tool, .. }, settings) = (choose_engine(reader, dir), reader.settings);
    let other = if tool == Tool::TOFU {
        Tool::TERRAFORM
    } else {
        Tool::TOFU
    };
    let names_binary = Unit::read(&reader.files, dir, &tool, &settings.env)
        .ok()
        .flatten()
        .is_some_and(|unit| unit.names_its_binary());
    (!names_binary && settings.env.get(&other.version_variable()).is_none()).then_some(tool)
}

/// The variables that name the engine to a terragrunt of `version`, which is not known for one on PATH.
fn binary_variables(version: Option<&Version>) -> &'static [&'static str] {
    match version {
        Some(version) if version.numbers() < [0, 73, 0] => &[OLD_BINARY],
        Some(_) => &[BINARY],
        None => &[BINARY, OLD_BINARY],
    }
}

/// The variable, if the user has set one, by which terragrunt runs a program of their choice.
pub fn binary_chosen_by_user(env: &Environment) -> Option<(&'static str, &OsStr)> {
    let is_ours = env.get(MODE).is_some_and(|mode| mode == "all");
    [BINARY, OLD_BINARY]
        .into_iter()
        .filter(|_| !is_ours)
        .find_map(|name| Some((name, env.get(name)?)))
}

/// The variables to start terragrunt with; `None` removes one.
pub fn variables(
    reader: &ProjectReader<'_>,
    invocation: &Invocation,
    version: Option<&Version>,
) -> Vec<(&'static str, Option<OsString>)> {
    let (settings, env, dir) = (reader.settings, &reader.settings.env, &invocation.dir);
    let mut variables = vec![
        (STARTED_IN, Some(dir.into())),
        (MODE, None),
        (VERSION_FILES, Some(version_files(env))),
    ];
    let names = binary_variables(version);
    match binary_chosen_by_user(env) {
        // An old terragrunt would ignore the user's choice, and run any tofu.
        Some((BINARY, chosen)) if names == [OLD_BINARY] && env.get(OLD_BINARY).is_none() => {
            variables.push((OLD_BINARY, Some(chosen.into())));
            return variables;
        }
        Some(_) => return variables,
        None => variables.extend([(BINARY, None), (OLD_BINARY, None)]),
    }
    if invocation
        .option(&["tf-path", "terragrunt-tfpath"])
        .is_some()
    {
        return variables;
    }
    // Dependencies can be anywhere in the project. But a tofu that is not our shim cannot decide for each unit, and
    // then it is better to be right for those that were asked for.
    let tofu = programs_on_path(env, Tool::TOFU.name()).into_iter().next();
    let units = match tofu
        .as_ref()
        .is_none_or(|tofu| is_shim(tofu, settings.executable.as_deref()))
    {
        true => version.and_then(|_| units_in_small_tree(project_top(reader, dir), SMALL_PROJECT)),
        false => Some(units_below(&reader.files, dir)),
    };
    let units = units.map(|units| {
        if units.is_empty() {
            vec![dir.clone()]
        } else {
            units
        }
    });
    let engines: BTreeSet<_> = units
        .iter()
        .flatten()
        .map(|unit| engine_to_set(reader, unit))
        .collect();
    match engines.first() {
        Some(Some(engine)) if engines.len() == 1 && (*engine != Tool::TOFU || tofu.is_some()) => {
            variables.extend(names.iter().map(|name| (*name, Some(engine.name().into()))));
            variables.push((MODE, Some("all".into())));
        }
        _ => variables.push((MODE, Some("each".into()))),
    }
    variables
}

/// Terragrunt asks the engine for its version once for all the units in which these files are the same. So they must
/// include all that can choose a version, in the unit and in the folders above it.
fn version_files(env: &Environment) -> OsString {
    const FOLDERS_ABOVE: usize = 6;
    const NAMES: &str = "iacup.toml .terraform-version .opentofu-version .tfswitchrc .tool-versions mise.toml .mise.toml \
        terragrunt.hcl root.hcl env.hcl";
    let mut list = String::from("terragrunt.hcl.json,versions.tf,main.tf");
    for (up, name) in
        (0..=FOLDERS_ABOVE).flat_map(|up| NAMES.split(' ').map(move |name| (up, name)))
    {
        list.extend([",", &"../".repeat(up), name]);
    }
    match env.get(VERSION_FILES) {
        Some(given) if given.as_encoded_bytes().ends_with(list.as_bytes()) => given.into(),
        Some(given) => [given, list.as_ref()].join(",".as_ref()),
        None => list.into(),
    }
}

/// The tool to run for a call of `terraform` or `tofu`, which terragrunt may have made by default and not by choice.
pub fn engine(reader: &ProjectReader<'_>, invocation: &Invocation) -> Result<Tool> {
    let (env, called, dir) = (&reader.settings.env, &invocation.tool, &invocation.dir);
    let Some(mode) = env.get(MODE) else {
        return Ok(called.clone());
    };
    let is_probe = invocation.arguments == ["-version"] || invocation.arguments == ["--version"];
    if mode == "all" {
        // Terragrunt asks tofu for its version even when told to use terraform, which must not start a download.
        let told = env
            .get(BINARY)
            .or(env.get(OLD_BINARY))
            .and_then(|name| name.to_str()?.parse().ok())
            .filter(Tool::is_engine);
        return Ok(told.filter(|_| is_probe).unwrap_or(called.clone()));
    }
    let units = match possible_units(reader, dir, called)? {
        None if !is_unit(&reader.files, dir) && !is_probe => return Ok(called.clone()),
        units => units.unwrap_or_else(|| vec![dir.clone()]),
    };
    // In `run --all`, terragrunt 1.0 calls its default whatever a unit's `terraform_binary` says.
    let named = |unit: &Path| {
        Unit::read(&reader.files, unit, called, env)
            .ok()??
            .named_engine()
    };
    let mut engines = units.iter().map(|unit| {
        engine_to_set(reader, unit)
            .or_else(|| named(unit))
            .unwrap_or(called.clone())
    });
    let first = engines.next().unwrap_or(called.clone());
    if engines.any(|other| other != first) {
        return Err(unknown_unit(dir).note("some units pin terraform, and others tofu"));
    }
    Ok(first)
}
