//! The constraints that a module puts on a tool's version.

use std::fmt;
use std::path::{Path, PathBuf};

use super::reader;
use crate::base::{Environment, Files, Location, Result};
use crate::model::{Constraint, Tool, Verdict, Version};
use crate::project::{ModuleFiles, Unit};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::project) enum Enforcer {
    /// Terraform, or OpenTofu of any version.
    Engine,
    /// OpenTofu before 1.12. Later ones take `required_version` in a `.tf` file to be about Terraform.
    OlderTofu,
    Terragrunt,
}

#[derive(Debug, Clone)]
pub struct Requirement {
    pub constraint: Constraint,
    pub location: Location,
    pub(in crate::project) enforcer: Enforcer,
}

impl Requirement {
    /// The `required_version` of a remote module, as a lock records it.
    pub fn of_module(constraint: Constraint, location: Location, engine: &Tool) -> Self {
        Self {
            constraint,
            location,
            enforcer: if *engine == Tool::TOFU {
                Enforcer::OlderTofu
            } else {
                Enforcer::Engine
            },
        }
    }

    pub fn admits(&self, version: &Version) -> bool {
        (self.enforcer == Enforcer::OlderTofu && version.numbers() >= [1, 12, 0])
            || self.admits_as_written(version)
    }

    fn admits_as_written(&self, version: &Version) -> bool {
        match self.enforcer {
            Enforcer::Terragrunt => self.constraint.admits(&version.without_prerelease()),
            _ => self.constraint.verdict(version) == Verdict::Match,
        }
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} requires {}", self.location, self.constraint)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Requirements {
    pub all: Vec<Requirement>,
    /// The folders of the local modules that were read besides the directory's own.
    pub called: Vec<PathBuf>,
}

impl Requirements {
    /// Those of the module in `dir`, of the local modules that it calls, and of its terragrunt configuration.
    pub fn read(files: &Files, dir: &Path, tool: &Tool, env: &Environment) -> Result<Self> {
        let mut found = Self::default();
        if !tool.is_engine() && *tool != Tool::TERRAGRUNT {
            return Ok(found);
        }
        let unit = Unit::read(files, dir, tool, env)?;
        found.all.extend(
            unit.as_ref()
                .map(|unit| unit.requirement(tool))
                .transpose()?
                .flatten(),
        );
        if tool.is_engine() {
            let module = match unit {
                Some(unit) => unit.module(tool)?.0,
                None => ModuleFiles::in_dir(files, dir, tool)?,
            };
            let (requirements, folders) = reader::read(files, module, tool)?;
            found.all.extend(requirements);
            found.called = folders.into_iter().filter(|folder| folder != dir).collect();
        }
        Ok(found)
    }

    /// The requirements of `module`, and of the local modules that it calls.
    pub fn of_files(files: &Files, module: ModuleFiles, engine: &Tool) -> Result<Self> {
        reader::read(files, module, engine).map(|(all, folders)| Self {
            all,
            called: Vec::from_iter(folders),
        })
    }

    pub fn admits(&self, version: &Version) -> bool {
        self.all
            .iter()
            .all(|requirement| requirement.admits(version))
    }

    /// Like `admits`, but also holds OpenTofu 1.12 to the constraints that it would ignore.
    pub fn admits_as_written(&self, version: &Version) -> bool {
        self.all
            .iter()
            .all(|requirement| requirement.admits_as_written(version))
    }

    pub fn has_upper_bound(&self) -> bool {
        self.all
            .iter()
            .any(|requirement| requirement.constraint.has_upper_bound())
    }

    /// All of them as one constraint, in normal form.
    pub fn combined(&self) -> Option<Constraint> {
        Constraint::all_of(self.all.iter().map(|requirement| &requirement.constraint))
    }
}
