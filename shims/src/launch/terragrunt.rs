//! Makes terragrunt run the engine that `choose_engine` gives for each unit, unless the user chose
//! one.
//!
//! Left alone, terragrunt takes `tofu` for every unit if there is one on PATH, and `terraform`
//! otherwise. TG_TF_PATH corrects that, but for all units and over their own `terraform_binary`, so
//! where units differ the two shims decide for each one instead.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;

use super::command_line::Syntax;
use super::invocation::Invocation;
use super::program::Launch;
use crate::base::{Environment, Result};
use crate::model::{Tool, Version};
use crate::project::{ProjectReader, Unit, is_unit, units_below, units_in_small_tree};
use crate::resolve::{
    STARTED_IN, choose_engine, is_shim, possible_units, programs_on_path, project_top, unknown_unit,
};

/// The variable that tells the engine's shims who decides between Terraform and OpenTofu.
const MODE: &str = "IACUP_TERRAGRUNT_STEERING";
/// The mode in which iacup has named one engine to terragrunt, having seen that every unit uses it.
const NAMED_FOR_ALL: &str = "all";
/// The mode in which the engine's shims decide for each unit.
const DECIDED_FOR_EACH: &str = "each";

/// The variable that names the engine to terragrunt.
const BINARY: &str = "TG_TF_PATH";
/// The only such variable that terragrunt knows before 0.73. Later versions warn of it.
const OLD_BINARY: &str = "TERRAGRUNT_TFPATH";
const VERSION_FILES: &str = "TG_VERSION_MANAGER_FILE_NAME";

/// The variable that tells iacup's stand-in for `git` that a call comes from below the engine.
pub const BELOW_ENGINE: &str = "IACUP_TERRAGRUNT_BELOW_ENGINE";

/// Naming the engine makes terragrunt's log name it too. That is worth a look at only so many
/// files and folders.
const SMALL_PROJECT: usize = 48;

/// Sets the variables that terragrunt starts with. Its `version` is not known if it is from PATH.
pub fn set_variables(
    reader: &ProjectReader<'_>,
    invocation: &Invocation,
    version: Option<&Version>,
    launch: &mut Launch,
) {
    let env = &reader.settings.env;
    launch.set(STARTED_IN, &invocation.dir);
    launch.unset(MODE);
    launch.set(VERSION_FILES, version_files(env));

    let binary_variables = binary_variables(version);
    if let Some((variable, binary)) = binary_chosen_by_user(env) {
        // An old terragrunt would ignore the user's choice, and run any tofu.
        if variable == BINARY && binary_variables == [OLD_BINARY] && env.get(OLD_BINARY).is_none() {
            launch.set(OLD_BINARY, binary);
        }
        return;
    }
    launch.unset(BINARY);
    launch.unset(OLD_BINARY);

    let command_line = Syntax::TERRAGRUNT.read(&invocation.arguments);
    let binary_by_flag = command_line.value(&["tf-path", "terragrunt-tfpath"]);
    if binary_by_flag.is_some() {
        return;
    }

    let Some(engine) = engine_of_all_units(reader, &invocation.dir, version) else {
        launch.set(MODE, DECIDED_FOR_EACH);
        return;
    };
    for variable in binary_variables {
        launch.set(variable, engine.name());
    }
    launch.set(MODE, NAMED_FOR_ALL);
}

/// Marks an engine that terragrunt has started, so that its calls of `git` reach the real one.
pub fn mark_engine(env: &Environment, launch: &mut Launch) {
    if env.get(STARTED_IN).is_some() {
        launch.set(BELOW_ENGINE, "true");
    }
}

/// The variables that name the engine to this version of terragrunt.
fn binary_variables(version: Option<&Version>) -> &'static [&'static str] {
    match version {
        Some(version) if version.numbers() < [0, 73, 0] => &[OLD_BINARY],
        Some(_) => &[BINARY],
        None => &[BINARY, OLD_BINARY],
    }
}

/// The name and value of the variable by which the user has told terragrunt which program to run.
pub fn binary_chosen_by_user(env: &Environment) -> Option<(&'static str, &OsStr)> {
    let is_set_by_iacup = env.get(MODE).is_some_and(|mode| mode == NAMED_FOR_ALL);
    if is_set_by_iacup {
        return None;
    }
    [BINARY, OLD_BINARY]
        .into_iter()
        .find_map(|variable| Some((variable, env.get(variable)?)))
}

/// The engine to name to a terragrunt that starts in `dir`, if one is known to suit every unit.
fn engine_of_all_units(
    reader: &ProjectReader<'_>,
    dir: &Path,
    version: Option<&Version>,
) -> Option<Tool> {
    let settings = reader.settings;
    let tofus = programs_on_path(&settings.env, Tool::TOFU.name());
    let tofu = tofus.first();
    let has_foreign_tofu = tofu.is_some_and(|tofu| !is_shim(tofu, settings.executable.as_deref()));

    // Dependencies can be anywhere in the project. But a tofu that is not iacup's shim cannot
    // decide for each unit, and then it is better to be right for the units that were asked for.
    let mut units = if has_foreign_tofu {
        units_below(&reader.files, dir)
    } else if version.is_some() {
        units_in_small_tree(project_top(reader, dir), SMALL_PROJECT)?
    } else {
        return None;
    };
    if units.is_empty() {
        units.push(dir.to_owned());
    }

    let mut engines: BTreeSet<Option<Tool>> = units
        .iter()
        .map(|unit| engine_to_set(reader, unit))
        .collect();
    if engines.len() != 1 {
        return None;
    }
    let engine = engines.pop_first().flatten()?;
    if engine == Tool::TOFU && tofu.is_none() {
        return None;
    }
    Some(engine)
}

/// The engine for a unit, unless the unit names a binary of its own or a variable asks for a
/// version of the other engine.
fn engine_to_set(reader: &ProjectReader<'_>, unit_dir: &Path) -> Option<Tool> {
    let env = &reader.settings.env;
    let engine = choose_engine(reader, unit_dir).tool;
    if let Ok(Some(unit)) = Unit::read(&reader.files, unit_dir, &engine, env)
        && unit.names_its_binary()
    {
        return None;
    }

    let other_engine = if engine == Tool::TOFU {
        Tool::TERRAFORM
    } else {
        Tool::TOFU
    };
    if env.get(&other_engine.version_variable()).is_some() {
        return None;
    }
    Some(engine)
}

/// Terragrunt asks the engine for its version once for all the units in which these files are the
/// same. So they must include all that can choose a version, in the unit and in the folders above.
fn version_files(env: &Environment) -> OsString {
    const FOLDERS_ABOVE: usize = 6;
    const IN_THE_UNIT: &str = "terragrunt.hcl.json,versions.tf,main.tf";
    const IN_EACH_FOLDER: [&str; 10] = [
        "iacup.toml",
        ".terraform-version",
        ".opentofu-version",
        ".tfswitchrc",
        ".tool-versions",
        "mise.toml",
        ".mise.toml",
        "terragrunt.hcl",
        "root.hcl",
        "env.hcl",
    ];

    let mut list = String::from(IN_THE_UNIT);
    for levels in 0..=FOLDERS_ABOVE {
        let folder = "../".repeat(levels);
        for name in IN_EACH_FOLDER {
            list.extend([",", &folder, name]);
        }
    }

    match env.get(VERSION_FILES) {
        Some(given) if given.as_encoded_bytes().ends_with(list.as_bytes()) => given.into(),
        Some(given) => [given, list.as_ref()].join(OsStr::new(",")),
        None => list.into(),
    }
}

/// The tool to run for a call of `terraform` or `tofu`, which terragrunt may have made by default
/// and not by choice.
pub fn engine(reader: &ProjectReader<'_>, invocation: &Invocation) -> Result<Tool> {
    let env = &reader.settings.env;
    let called = &invocation.tool;
    let dir = &invocation.dir;
    let Some(mode) = env.get(MODE) else {
        return Ok(called.clone());
    };
    let is_probe = invocation.arguments == ["-version"] || invocation.arguments == ["--version"];

    if mode == NAMED_FOR_ALL {
        // Terragrunt asks tofu for its version even when told to use terraform, which must not
        // start a download.
        if is_probe && let Some(engine) = engine_named_to_terragrunt(env) {
            return Ok(engine);
        }
        return Ok(called.clone());
    }

    let units = match possible_units(reader, dir, called)? {
        Some(units) => units,
        None if is_unit(&reader.files, dir) || is_probe => vec![dir.clone()],
        None => return Ok(called.clone()),
    };
    let mut engines = units
        .iter()
        .map(|unit| engine_of_unit(reader, unit, called));
    let Some(first) = engines.next() else {
        return Ok(called.clone());
    };
    if engines.any(|engine| engine != first) {
        return Err(unknown_unit(dir).note("some units pin terraform, and others tofu"));
    }
    Ok(first)
}

fn engine_named_to_terragrunt(env: &Environment) -> Option<Tool> {
    let binary = env.get(BINARY).or(env.get(OLD_BINARY))?;
    binary.to_str()?.parse().ok().filter(Tool::is_engine)
}

fn engine_of_unit(reader: &ProjectReader<'_>, unit_dir: &Path, called: &Tool) -> Tool {
    if let Some(engine) = engine_to_set(reader, unit_dir) {
        return engine;
    }
    // In `run --all`, terragrunt 1.0 calls its default whatever a unit's `terraform_binary` says.
    if let Ok(Some(unit)) = Unit::read(&reader.files, unit_dir, called, &reader.settings.env)
        && let Some(engine) = unit.named_engine()
    {
        return engine;
    }
    called.clone()
}
