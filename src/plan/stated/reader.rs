//! What the readers of each kind of file share: the repository, and the statements found so far.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use iacup_shims::base::{Files, Limit, Location, Result, TextFile, real_path};
use iacup_shims::model::Platform;
use iacup_shims::settings::Settings;

use super::range;
use super::statement::{Statement, StatementKind};
use crate::plan::walk::Walk;
use crate::plan::yaml::Yaml;
use crate::plan::{Git, Repository, discover};
use crate::sources::{Catalog, Sources};

pub struct Reader<'a> {
    files: &'a Files,
    git: &'a Git,
    pub settings: &'a Settings,
    pub catalog: &'a Catalog,
    /// The top folder of the repository.
    pub top: &'a Path,
    pub statements: Vec<Statement>,
    /// The machines that CI runs the tools on.
    pub platforms: BTreeSet<Platform>,
}

impl<'a> Reader<'a> {
    pub fn new(sources: &'a Sources, files: &'a Files, git: &'a Git) -> Self {
        Self {
            files,
            git,
            settings: &sources.settings,
            catalog: sources.catalog(),
            top: Repository::top(files, &sources.settings),
            statements: Vec::new(),
            platforms: BTreeSet::new(),
        }
    }

    /// Records that the line at `location` gives the version `text` for `tool` in `scope`.
    pub fn add(
        &mut self,
        tool: &str,
        text: &str,
        location: Location,
        kind: StatementKind,
        scope: &Path,
    ) {
        // A tool that this user has not defined is of no concern.
        let Some(tool) = self.settings.config.find_tool(tool) else {
            return;
        };
        // Several jobs, or the runs of a matrix, can take their version from one line.
        let is_repeated = self.statements.iter().any(|earlier| {
            earlier.tool == tool
                && earlier.text == text
                && earlier.location == location
                && earlier.scope == scope
        });
        if is_repeated {
            return;
        }

        self.statements.push(Statement {
            tool,
            text: text.to_owned(),
            request: range::request(text),
            location,
            kind,
            scope: scope.to_owned(),
        });
    }

    /// The folder that `relative` names from `base`, if it exists and is inside the repository.
    pub fn folder(&self, base: &Path, relative: &str) -> Option<PathBuf> {
        let real = real_path(&base.join(relative))?;
        let real_top = real_path(self.top)?;
        if !real.is_dir() {
            return None;
        }
        // Scopes are compared with the paths of roots, which begin with `top` as it is spelled.
        let below_top = real.strip_prefix(real_top).ok()?;
        Some(self.top.join(below_top).components().collect())
    }

    pub fn walk(&self, dir: &Path) -> Walk<'a> {
        Walk::new(self.files, self.git, &self.settings.env, dir)
    }

    /// Whether there is a module or a unit in `dir`, or below it.
    pub fn has_code(&self, dir: &Path) -> bool {
        discover::has_code(self.files, self.git, &self.settings.env, dir)
    }
}

/// Reads the documents of a YAML file.
pub fn read_yaml(path: &Path) -> Result<Vec<Rc<Yaml>>> {
    let file = TextFile::read(path, Limit::LOCK)?;
    Yaml::parse(&file).map_err(|error| error.help("correct it"))
}

pub fn is_yaml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending == "yaml" || ending == "yml")
}

pub fn has_stem(path: &Path, stems: &[&str]) -> bool {
    path.file_stem()
        .is_some_and(|stem| stems.iter().any(|known| stem == *known))
}

pub fn line_of(path: &Path, line: usize) -> Location {
    Location {
        path: path.to_owned(),
        line,
    }
}
