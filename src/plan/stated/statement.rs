//! One line of a repository that gives a version for a tool.

use std::fmt;
use std::path::{Path, PathBuf};

use iacup_shims::base::Location;
use iacup_shims::model::{Request, Tool, Version};
use serde::Serialize;

#[derive(Clone)]
pub struct Statement {
    pub tool: Tool,
    /// The version as it is written, after filling in any variable whose value is known.
    pub text: String,
    /// The version as a pin would give it. It is `None` if the text cannot be evaluated, or names
    /// no one line of releases, like `latest`.
    pub request: Option<Request>,
    pub location: Location,
    pub kind: StatementKind,
    /// The directory that the statement is about, together with those below it.
    pub scope: PathBuf,
}

/// The kind of file that a statement is in. The names are part of the JSON report.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StatementKind {
    Pin,
    Aqua,
    Atlantis,
    Workflow,
    Image,
    State,
}

impl Statement {
    /// The one release that the statement names, if it names only one.
    pub fn exact_version(&self) -> Option<&Version> {
        self.request.as_ref()?.exact()
    }

    pub fn is_about(&self, dir: &Path) -> bool {
        dir.starts_with(&self.scope)
    }

    /// Whether some version suits both the statement and `request`. A statement that names no one
    /// line of releases contradicts nothing.
    pub fn overlaps(&self, request: &Request) -> bool {
        self.request
            .as_ref()
            .is_none_or(|stated| stated.overlaps(request))
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} says {} {}", self.location, self.tool, self.text)
    }
}

/// Those of `statements` that name a version for `dir`, and are about the fewest other directories.
pub fn nearest<'s>(
    statements: impl Iterator<Item = &'s Statement>,
    dir: &Path,
) -> Vec<&'s Statement> {
    let depth = |statement: &Statement| statement.scope.components().count();
    let mut applying: Vec<&Statement> = statements
        .filter(|statement| statement.request.is_some() && statement.is_about(dir))
        .collect();
    let deepest = applying.iter().map(|statement| depth(statement)).max();
    applying.retain(|statement| Some(depth(statement)) == deepest);
    applying
}
