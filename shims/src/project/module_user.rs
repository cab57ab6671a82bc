//! What format 3 adds to `iacup.lock`: the folders that use a module in a way that reading the
//! repository cannot predict.

use std::fmt;
use std::path::{Component, Path};
use std::str::FromStr;

use crate::base::toml::Node;
use crate::base::{Error, Result};
use crate::model::Tool;

/// One line of a module's `used_by`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleUser {
    /// The root, unit, stack or kustomization, from the lock's folder and with `/`.
    pub path: String,
    pub used_as: UsedAs,
    /// The `//folder` of the source, unless the tool did not tell it.
    pub folder: Option<String>,
}

/// The way in which a tool asks for a remote module. Its text is part of the lock's format.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum UsedAs {
    /// A `module` block, read by this engine.
    Call(Tool),
    /// A terragrunt unit's `source`, with the engine that runs it.
    UnitSource(Tool),
    /// A unit or a stack that a `terragrunt.stack.hcl` fetches.
    StackPart,
    /// A Kustomize base or component.
    Base,
}

impl ModuleUser {
    pub(super) fn parse(node: Node<'_>) -> Result<Self> {
        node.allow_only(&["path", "as", "folder"])?;
        let path = node.optional_text("path")?.unwrap_or_default();
        if !stays_below(path) {
            let error = Error::new(format!("`{path}` is not a folder below that of the lock"));
            return Err(node.locate(error.help("remove this line, and run `iacup lock -r`")));
        }
        Ok(Self {
            path: path.to_owned(),
            used_as: node.required("as")?,
            folder: node.optional_text("folder")?.map(str::to_owned),
        })
    }

    /// The `path` that names `dir` in the file `lock`, which must be in that folder or above it.
    pub fn path_of(dir: &Path, lock: &Path) -> Option<String> {
        let relative = dir.strip_prefix(lock.parent()?).ok()?;
        let mut parts = Vec::new();
        for part in relative {
            parts.push(part.to_str()?);
        }
        if parts.is_empty() {
            return Some(".".to_owned());
        }
        Some(parts.join("/"))
    }
}

fn stays_below(path: &str) -> bool {
    let mut parts = Path::new(path).components();
    path == "." || (!path.is_empty() && parts.all(|part| matches!(part, Component::Normal(_))))
}

impl fmt::Display for UsedAs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call(engine) => write!(f, "{engine} module"),
            Self::UnitSource(engine) => write!(f, "{engine} unit source"),
            Self::StackPart => f.write_str("stack part"),
            Self::Base => f.write_str("kustomize base"),
        }
    }
}

impl FromStr for UsedAs {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [
            Self::Call(Tool::TERRAFORM),
            Self::Call(Tool::TOFU),
            Self::UnitSource(Tool::TERRAFORM),
            Self::UnitSource(Tool::TOFU),
            Self::StackPart,
            Self::Base,
        ];
        let known = all.into_iter().find(|way| way.to_string() == text);
        known.ok_or_else(|| {
            Error::new(format!("`{text}` is not a way to use a module"))
                .help("restore the file, or update iacup")
        })
    }
}
