//! Makes terragrunt run the engine that `choose_engine` gives for each unit, unless the user chose one.
//!
//! Left alone, terragrunt takes `tofu` for every unit if there is one on PATH, and `terraform` otherwise. TG_TF_PATH
//! corrects that, but for all units and over their own `terraform_binary`, so where units differ the two shims
//! decide for each one instead.

use std::ffi::OsString;
use std::path::Path;

use super::Invocation;
use crate::base::Result;
use crate::model::Tool;
use crate::project::{ProjectReader, Unit, is_unit, units_below};
use crate::resolve::{
    EngineBasis, EngineChoice, STARTED_IN, choose_engine, is_shim, possible_units, programs_on_path, project_top,
    unknown_unit,
};

/// `all` where TG_TF_PATH is ours, `each` where the shims decide.
const MODE: &str = "IACUP_TERRAGRUNT_STEERING";
const BINARY: &str = "TG_TF_PATH";

/// The engine that the repository says, unless the unit names a binary of its own or a variable asks for the other.
fn engine_to_set(reader: &ProjectReader<'_>, dir: &Path) -> Option<Tool> {
    let (EngineChoice { tool, basis, .. }, settings) = (choose_engine(reader, dir), reader.settings);
    let other = if tool == Tool::TOFU { Tool::TERRAFORM } else { Tool::TOFU };
    let names_binary = Unit::read(dir, &tool, &settings.env).ok().flatten().is_some_and(|unit| unit.names_its_binary());
    (basis != EngineBasis::Machine && !names_binary && settings.env.get(&other.version_variable()).is_none())
        .then_some(tool)
}

/// The variables to start terragrunt with; `None` removes one.
pub fn variables(reader: &ProjectReader<'_>, dir: &Path, has_tf_path: bool) -> Vec<(&'static str, Option<OsString>)> {
    let (settings, env) = (reader.settings, &reader.settings.env);
    let mut variables = vec![(STARTED_IN, Some(dir.into())), (MODE, None)];
    let inherited = env.get(MODE).is_some_and(|mode| mode == "all");
    variables.extend(inherited.then_some((BINARY, None)));
    if has_tf_path || (!inherited && env.get(BINARY).is_some()) || env.get("TERRAGRUNT_TFPATH").is_some() {
        return variables;
    }
    // Dependencies can be anywhere in the project. But a tofu that is not our shim cannot decide for each unit, and
    // then it is better to be right for those that were asked for.
    let tofu = programs_on_path(env, Tool::TOFU.name()).into_iter().next();
    let can_decide = tofu.as_ref().is_none_or(|tofu| is_shim(tofu, settings.executable.as_deref()));
    let mut units = units_below(if can_decide { project_top(reader, dir) } else { dir });
    if units.is_empty() {
        units.push(dir.to_owned());
    }
    let engines: Vec<Option<Tool>> = units.iter().map(|unit| engine_to_set(reader, unit)).collect();
    match &engines[0] {
        Some(engine)
            if engines.iter().all(|other| *other == engines[0]) && (*engine != Tool::TOFU || tofu.is_some()) =>
        {
            variables.extend([(BINARY, Some(engine.name().into())), (MODE, Some("all".into()))]);
        }
        _ if engines.iter().any(Option::is_some) => variables.push((MODE, Some("each".into()))),
        _ => {}
    }
    variables
}

/// The tool to run for a call of `terraform` or `tofu`, which terragrunt may have made by default and not by choice.
pub fn engine(reader: &ProjectReader<'_>, invocation: &Invocation) -> Result<Tool> {
    let (env, called, dir) = (&reader.settings.env, &invocation.tool, &invocation.dir);
    let Some(mode) = env.get(MODE) else { return Ok(called.clone()) };
    let is_probe = invocation.arguments == ["-version"];
    if mode == "all" {
        // Terragrunt asks tofu for its version even when told to use terraform, which must not start a download.
        let told = env.get(BINARY).and_then(|name| name.to_str()?.parse().ok()).filter(Tool::is_engine);
        return Ok(told.filter(|_| is_probe).unwrap_or(called.clone()));
    }
    let units = match possible_units(reader, dir, called)? {
        None if !is_unit(dir) && !is_probe => return Ok(called.clone()),
        units => units.unwrap_or_else(|| vec![dir.clone()]),
    };
    let mut engines = units.iter().map(|unit| engine_to_set(reader, unit).unwrap_or(called.clone()));
    let first = engines.next().unwrap_or(called.clone());
    if engines.any(|other| other != first) {
        return Err(unknown_unit(dir).note("some units pin terraform, and others tofu"));
    }
    Ok(first)
}
