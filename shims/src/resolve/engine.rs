//! Whether Terraform or OpenTofu runs a directory. Both are called the engine.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Query, Scope, is_shim, programs_on_path, tool_dependency};
use crate::base::{Files, Limit};
use crate::model::{Platform, Tool, Version, default_registry};
use crate::project::{
    ModuleFiles, ProjectReader, TERRAFORM_LOCK, Unit, folders_below, repository_top,
};

/// The Terraform or OpenTofu that will run a root's providers.
#[derive(Debug, Clone)]
pub struct Engine {
    pub tool: Tool,
    /// `None` for a program on PATH, or while the version is not known.
    pub version: Option<Version>,
    /// Its build, which its providers must match.
    pub platform: Platform,
}

#[derive(Debug, Clone)]
pub struct EngineChoice {
    pub tool: Tool,
    pub basis: EngineBasis,
    /// For a guess: whether some other part of the repository uses OpenTofu.
    pub repository_has_tofu: bool,
}

impl EngineChoice {
    pub fn stated(tool: Tool) -> Self {
        Self {
            tool,
            basis: EngineBasis::Directory,
            repository_has_tofu: false,
        }
    }
}

/// What chose the engine. All but the first are guesses.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EngineBasis {
    /// The directory's own pin, files or lock entry.
    Directory,
    /// What the other directories use.
    Repository,
    /// The user's variables, defaults and PATH, or else Terraform.
    Machine,
}

/// The engine whose pin is nearer to `dir`. `None` if neither is pinned, or both are in one directory.
fn pinned_engine(reader: &ProjectReader<'_>, dir: &Path) -> Option<Tool> {
    let depth = |tool: &Tool| match reader.nearest_pin(dir, tool) {
        Ok(found) => found.map(|(_, dir)| dir.components().count()),
        // A pin that cannot be read is still a pin, and the error is reported when that tool is resolved.
        Err(_) => Some(usize::MAX),
    };
    match depth(&Tool::TERRAFORM).cmp(&depth(&Tool::TOFU)) {
        Ordering::Greater => Some(Tool::TERRAFORM),
        Ordering::Less => Some(Tool::TOFU),
        Ordering::Equal => None,
    }
}

/// The first of these that says anything: a unit's `terraform_binary`, the nearer pin, the directory's own files and
/// lock entries, the rest of the repository, and this machine.
pub fn choose_engine(reader: &ProjectReader<'_>, dir: &Path) -> EngineChoice {
    let env = &reader.settings.env;
    let unit = Unit::read(&reader.files, dir, &Tool::TERRAFORM, env)
        .ok()
        .flatten();
    let stated = unit
        .as_ref()
        .and_then(Unit::named_engine)
        .or_else(|| pinned_engine(reader, dir));
    if let Some(tool) = stated
        .or_else(|| by_files(&reader.files, dir, unit.as_ref()))
        .or_else(|| by_lock_entry(reader, dir))
    {
        return EngineChoice::stated(tool);
    }
    let top = repository_top(env, dir)
        .map(Path::to_owned)
        .or_else(|| Some(reader.lock_path(dir)?.parent()?.to_owned()));
    let (of_repository, repository_has_tofu) = reader
        .engines_below(top.as_deref().unwrap_or(dir), |top| {
            read_repository(reader, top)
        });
    let settings = |tool: &Tool| {
        (
            env.get(&tool.version_variable()).is_some(),
            reader.settings.config.defaults.contains_key(tool),
        )
    };
    // Left alone, terragrunt runs any `tofu` on PATH that answers. Our shim does if the user has chosen a version.
    let is_program = |path: &PathBuf| !is_shim(path, reader.settings.executable.as_deref());
    let prefers_tofu = match unit {
        Some(_) => {
            settings(&Tool::TOFU) != (false, false)
                || programs_on_path(env, Tool::TOFU.name())
                    .iter()
                    .any(is_program)
        }
        None => settings(&Tool::TOFU) > settings(&Tool::TERRAFORM),
    };
    let basis = if of_repository.is_some() {
        EngineBasis::Repository
    } else {
        EngineBasis::Machine
    };
    let tool = of_repository.unwrap_or(if prefers_tofu {
        Tool::TOFU
    } else {
        Tool::TERRAFORM
    });
    EngineChoice {
        tool,
        basis,
        repository_has_tofu,
    }
}

/// The one engine of which `is_used` holds, if it does not hold of both.
fn only(is_used: impl Fn(&Tool) -> bool) -> Option<Tool> {
    match [Tool::TERRAFORM, Tool::TOFU].map(|tool| is_used(&tool)) {
        [true, false] => Some(Tool::TERRAFORM),
        [false, true] => Some(Tool::TOFU),
        _ => None,
    }
}

/// `.tofu` files, or else the registry in `.terraform.lock.hcl`. OpenTofu may use Terraform's registry too.
fn by_files(files: &Files, dir: &Path, unit: Option<&Unit<'_>>) -> Option<Tool> {
    let module = unit.map_or_else(
        || ModuleFiles::in_dir(files, dir, &Tool::TOFU),
        |unit| Ok(unit.module(&Tool::TOFU)?.0),
    );
    if module.is_ok_and(|module| module.files.iter().any(|file| file.is_tofu)) {
        return Some(Tool::TOFU);
    }
    let lock = files
        .read_text(&dir.join(TERRAFORM_LOCK), Limit::LOCK)
        .ok()?
        .text;
    let is_in_lock = |tool: &Tool| {
        lock.contains(&format!("\"{}/", default_registry(tool)))
            || lock.contains(&format!("\"{tool} init\""))
    };
    [Tool::TOFU, Tool::TERRAFORM].into_iter().find(is_in_lock)
}

/// Only an entry for this directory's own constraints counts. Any other may have been added by the last `iacup lock`,
/// and the choice would then change from one run to the next.
fn by_lock_entry(reader: &ProjectReader<'_>, dir: &Path) -> Option<Tool> {
    let lock = reader.lock(dir).ok()??;
    only(|tool| {
        let dependency = || {
            tool_dependency(
                reader,
                Query {
                    scope: Scope::Repository,
                    ..Query::new(tool, dir)
                },
            )
        };
        lock.entries
            .keys()
            .any(|key| key.name.as_tool() == Some(tool))
            && dependency().is_ok_and(|dependency| dependency.own_entry().is_some())
    })
}

/// The engine that all of a repository's pins name, or with no pins, OpenTofu if every module has `.tofu` files; and
/// whether anything in it names OpenTofu. Lock files do not count, for the reason given at `by_lock_entry`.
fn read_repository(reader: &ProjectReader<'_>, top: &Path) -> (Option<Tool>, bool) {
    /// Bounds the time spent in a folder that is not a project, such as a user's home directory.
    const MOST_FOLDERS: usize = 5_000;
    let (mut named, mut by_module) = (BTreeSet::new(), BTreeSet::new());
    for dir in folders_below(&reader.settings.env, top).take(MOST_FOLDERS) {
        named.extend(
            [Tool::TERRAFORM, Tool::TOFU]
                .into_iter()
                .filter(|tool| reader.pins_in(&dir, tool).next().is_some()),
        );
        named.extend(
            Unit::read(&reader.files, &dir, &Tool::TERRAFORM, &reader.settings.env)
                .ok()
                .flatten()
                .and_then(|unit| unit.named_engine()),
        );
        let files = ModuleFiles::in_dir(&reader.files, &dir, &Tool::TOFU)
            .unwrap_or_default()
            .files;
        by_module.extend((!files.is_empty()).then(|| files.iter().any(|file| file.is_tofu)));
    }
    let by_files = (named.is_empty() && by_module == BTreeSet::from([true])).then_some(Tool::TOFU);
    (
        only(|tool| named.contains(tool)).or(by_files),
        named.contains(&Tool::TOFU) || by_module.contains(&true),
    )
}
