//! The versions that a repository states in files that iacup does not obey: CI workflows, images, aqua and Atlantis.
//!
//! `iacup init` turns them into pins, and `doctor` compares them with the pins.

mod aqua;
mod atlantis;
mod drift;
mod images;
mod range;
mod workflows;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

pub use drift::drift;
use iacup_shims::base::{Files, Limit, Location, Result, TextFile, real_path};
use iacup_shims::model::{Platform, Request, Tool};
use iacup_shims::project::repository_top;
use iacup_shims::settings::Settings;
use serde::Serialize;

use super::walk::{Met, Walk};
use super::yaml::Yaml;
use super::{Gap, GapKind, Git, Repository};

#[derive(Clone)]
pub struct Statement {
    pub tool: Tool,
    /// As it is written, with any variable that could be filled in.
    pub text: String,
    /// `None` if it names no one line of releases, as `latest` does, or cannot be evaluated.
    pub request: Option<Request>,
    pub location: Location,
    pub kind: StatementKind,
    /// It is about this directory, and those below it.
    pub scope: PathBuf,
}

/// The names are part of the JSON report.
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

pub struct Statements<'a> {
    /// Always the disk, since iacup edits no file that a statement is in.
    files: Files,
    git: Arc<Git>,
    settings: &'a Settings,
    top: &'a Path,
    pub all: Vec<Statement>,
    /// The machines that CI runs the tools on.
    pub platforms: BTreeSet<Platform>,
    /// The files that could not be read.
    pub gaps: Vec<Gap>,
}

impl<'a> Statements<'a> {
    /// Those of the whole repository here. Unless `recursive`, a folder that is not in Git is searched only near its top.
    pub fn read(settings: &'a Settings, recursive: bool) -> Self {
        let files = Files::on_disk();
        let git = Arc::new(Git::new(&files));
        let top = Repository::top(&files, settings);
        let mut found = Self {
            files: files.clone(),
            git: git.clone(),
            settings,
            top,
            all: Vec::new(),
            platforms: BTreeSet::new(),
            gaps: Vec::new(),
        };
        let is_bounded = recursive || repository_top(&settings.env, top).is_some();
        let mut walk = Walk::new(&files, &git, &settings.env, top);
        if !is_bounded {
            walk = walk.with_max_depth(3);
        }
        // A folder that cannot be searched is a gap of the inventory.
        for path in walk.filter_map(Met::into_path) {
            let read = match path.strip_prefix(top).unwrap_or(&path) {
                relative if workflows::is_workflow(relative) => workflows::read,
                relative if aqua::is_configuration(relative) => aqua::read,
                relative if atlantis::is_configuration(relative) => atlantis::read,
                relative if images::is_pipeline(relative) => images::read_pipeline,
                relative if images::is_dockerfile(relative) && !path.is_dir() => {
                    images::read_dockerfile
                }
                _ => continue,
            };
            if let Err(error) = read(&mut found, &path) {
                let error = error.note("so any version that it states is not known");
                found.gaps.push(Gap::new(
                    GapKind::UnreadableFile,
                    path.parent().unwrap_or(top),
                    error,
                ));
            }
        }
        found
    }

    /// A tool that this user has not defined is of no concern.
    fn add(
        &mut self,
        tool: &str,
        text: &str,
        location: Location,
        kind: StatementKind,
        scope: &Path,
    ) {
        let Some(tool) = self.settings.config.find_tool(tool) else {
            return;
        };
        let is_known = |other: &Statement| {
            (&other.tool, &*other.text, &other.location, &*other.scope)
                == (&tool, text, &location, scope)
        };
        if !self.all.iter().any(is_known) {
            let (text, request) = (text.to_owned(), range::request(text));
            self.all.push(Statement {
                tool,
                text,
                request,
                location,
                kind,
                scope: scope.to_owned(),
            });
        }
    }

    /// The folder of the repository that `relative` names, if there is one.
    fn folder(&self, from: &Path, relative: &str) -> Option<PathBuf> {
        let (path, top) = (real_path(&from.join(relative))?, real_path(self.top)?);
        path.is_dir()
            .then(|| {
                Some(
                    self.top
                        .join(path.strip_prefix(top).ok()?)
                        .components()
                        .collect(),
                )
            })
            .flatten()
    }
}

/// Of `statements`, those that name a version for `dir` and are about the fewest other directories.
pub fn nearest<'s>(
    statements: impl Iterator<Item = &'s Statement>,
    dir: &Path,
) -> Vec<&'s Statement> {
    let mut found =
        Vec::from_iter(statements.filter(|it| it.request.is_some() && dir.starts_with(&it.scope)));
    let deepest = found.iter().map(|it| it.scope.components().count()).max();
    found.retain(|it| Some(it.scope.components().count()) == deepest);
    found
}

fn read_yaml(path: &Path) -> Result<Vec<Rc<Yaml>>> {
    Yaml::parse(&TextFile::read(path, Limit::LOCK)?).map_err(|error| error.help("correct it"))
}

fn is_yaml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending == "yaml" || ending == "yml")
}

fn has_stem(path: &Path, stems: &[&str]) -> bool {
    path.file_stem()
        .is_some_and(|stem| stems.iter().any(|known| stem == *known))
}

fn at(path: &Path, line: usize) -> Location {
    Location {
        path: path.to_owned(),
        line,
    }
}
