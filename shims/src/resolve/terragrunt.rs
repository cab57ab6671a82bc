//! Keeps each terragrunt unit on its own pins, wherever terragrunt runs it.

use std::path::{Path, PathBuf};

use super::{Dependency, Query, tool_dependency};
use crate::base::{Environment, Error, Files, Result, shown};
use crate::model::{Origin, Tool};
use crate::project::{
    ProjectReader, Requirements, TERRAGRUNT_CACHE, Unit, is_unit, repository_top, terragrunt_hash,
    unit_hash_in, units_below,
};

/// Where terragrunt was started. It tells children where to look for units, and chooses no version.
pub const STARTED_IN: &str = "IACUP_TERRAGRUNT_DIR";

/// Like `tool_dependency`, but in terragrunt's copy of a unit's code, the unit's own pins apply.
pub fn unit_dependency(reader: &ProjectReader<'_>, query: Query<'_>) -> Result<Dependency> {
    let (tool, working_dir) = (query.tool, query.dir);
    let env = &reader.settings.env;
    let files = &reader.files;
    let overridden = query.request.is_some() || env.get(&tool.version_variable()).is_some();
    let units = if tool.is_engine() {
        possible_units(reader, working_dir, tool)?
    } else {
        None
    };
    let Some(units) = units.filter(|units| !(units.is_empty() && overridden)) else {
        return tool_dependency(reader, query);
    };

    // The working copy may lie outside the repository, and the units' policy holds there too.
    let of_working_copy = || {
        let found = tool_dependency(reader, query.clone())?;
        let policy = units.iter().try_fold(found.policy.clone(), |all, dir| {
            reader.policy(dir).map(|own| all.and(&own))
        });
        Ok(Dependency {
            policy: policy?,
            ..found
        })
    };
    if has_generated_pin(files, working_dir, &units, tool, env) {
        return of_working_copy();
    }

    let mut agreed: Option<Dependency> = None;
    for dir in &units {
        let dependency = tool_dependency(
            reader,
            Query {
                dir,
                ..query.clone()
            },
        )?;
        let outcome = |dependency: &Dependency| {
            (
                dependency.key(),
                dependency.build,
                dependency.locked().cloned(),
            )
        };
        match &agreed {
            Some(first) if outcome(first) != outcome(&dependency) => {
                let said = |dependency: &Dependency| {
                    format!("{}: {}", dependency.key(), dependency.pin.origin)
                };
                return Err(unknown_unit(working_dir)
                    .note(said(first))
                    .note(said(&dependency)));
            }
            Some(first) => {
                agreed = Some(Dependency {
                    policy: dependency.policy.and(&first.policy),
                    ..first.clone()
                })
            }
            None => agreed = Some(dependency),
        }
    }
    let mut dependency = agreed.ok_or_else(|| unknown_unit(working_dir))?;
    if query.ignores_module {
        return Ok(dependency);
    }
    if matches!(dependency.pin.origin, Origin::Path | Origin::Default(_))
        && !Requirements::read(files, working_dir, tool, env)?
            .all
            .is_empty()
    {
        // The unit has no pin, so the constraints of the module that it fetched apply.
        return of_working_copy();
    }
    if dependency.pin.request.is_floating() && dependency.own_entry().is_none() {
        dependency
            .requirements
            .all
            .extend(Requirements::read(files, working_dir, tool, env)?.all);
    }
    Ok(dependency)
}

/// Whether terragrunt has written a version file that iacup could not evaluate beforehand.
fn has_generated_pin(
    files: &Files,
    working_dir: &Path,
    units: &[PathBuf],
    tool: &Tool,
    env: &Environment,
) -> bool {
    let (name, [unit]) = (tool.version_file(), units) else {
        return false;
    };
    let is_unknown = |unit: Unit<'_>| matches!(unit.generated_file(&name), Some((_, None)));
    files.exists(&working_dir.join(&name))
        && Unit::read(files, unit, tool, env)
            .ok()
            .flatten()
            .is_some_and(is_unknown)
}

pub fn unknown_unit(working_dir: &Path) -> Error {
    Error::new(format!("cannot tell which terragrunt unit {} belongs to, and so which pin applies", shown(working_dir)))
        .help("run terragrunt through iacup's shim, and keep its download directory in the unit (the default)")
}

/// The units that `dir` may be working for, or `None` if it is an ordinary directory.
pub fn possible_units(
    reader: &ProjectReader<'_>,
    dir: &Path,
    tool: &Tool,
) -> Result<Option<Vec<PathBuf>>> {
    let env = &reader.settings.env;
    let files = &reader.files;
    let hash = unit_hash_in(dir);
    let holder = dir
        .ancestors()
        .find(|dir| dir.ends_with(TERRAGRUNT_CACHE))
        .and_then(Path::parent)
        .filter(|dir| is_unit(files, dir));
    let started_in = env.path(STARTED_IN);
    if let Some(unit) =
        holder.filter(|unit| hash.is_none_or(|hash| is_hash_of(hash, unit)) || started_in.is_none())
    {
        return Ok(Some(vec![unit.to_owned()]));
    }
    // Terragrunt passes on the PWD of the shell that started it, which serves when our shim did not.
    let started_in = started_in.or_else(|| hash.and(env.path("PWD")));
    let Some(started_in) = started_in else {
        return Ok(hash.map(|_| Vec::new()));
    };
    let top = project_top(reader, &started_in);
    if hash.is_none() {
        let has_own_pin = reader
            .nearest_pin(dir, tool)?
            .is_some_and(|(_, pinned_in)| !top.starts_with(pinned_in));
        if dir.starts_with(top) || is_unit(files, dir) || has_own_pin {
            return Ok(None);
        }
    }
    if hash.is_some_and(|hash| is_hash_of(hash, &started_in)) {
        return Ok(Some(vec![started_in]));
    }
    let mut units = units_below(files, top);
    // Terragrunt's copy of a unit holds a `terragrunt.hcl` too, and is not a unit.
    units.retain(|unit| unit_hash_in(unit).is_none());
    let named = units
        .iter()
        .find(|unit| hash.is_some_and(|hash| is_hash_of(hash, unit)))
        .cloned();
    Ok(Some(
        named
            .or(holder.map(Path::to_owned))
            .map_or(units, |unit| vec![unit]),
    ))
}

fn is_hash_of(hash: &str, unit: &Path) -> bool {
    let path = unit.to_string_lossy();
    let spellings = [
        path.to_string(),
        path.trim_start_matches(r"\\?\").replace('\\', "/"),
    ];
    spellings.iter().any(|path| terragrunt_hash(path) == hash)
}

/// The repository, or without one the folder of the root configuration or of the nearest pin.
pub fn project_top<'d>(reader: &ProjectReader<'_>, dir: &'d Path) -> &'d Path {
    let (env, user_home) = (&reader.settings.env, reader.settings.env.user_folder());
    let files = &reader.files;
    let holds_root = |dir: &&Path| files.is_file(&dir.join("root.hcl")) || is_unit(files, dir);
    let pinned = || {
        [Tool::TERRAFORM, Tool::TOFU]
            .iter()
            .find_map(|tool| Some(reader.nearest_pin(dir, tool).ok()??.1))
    };
    let configured = || {
        dir.ancestors()
            .filter(holds_root)
            .chain(pinned())
            .min_by_key(|dir| dir.components().count())
    };
    let is_project = |top: &&Path| top.parent().is_some() && Some(*top) != user_home.as_deref();
    repository_top(env, dir)
        .filter(is_project)
        .or_else(|| configured().filter(is_project))
        .unwrap_or(dir)
}
