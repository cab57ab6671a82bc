//! The version that each root has today, from its pins and from what the repository states elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use iacup_shims::base::Error;
use iacup_shims::model::{Origin, Request, Tool};
use iacup_shims::project::{ProjectReader, Requirements};
use iacup_shims::resolve::EngineBasis;

use crate::plan::state::{state_files, version_in_state};
use crate::plan::stated::{Statement, StatementKind, nearest};
use crate::plan::{Gap, GapKind, Root, RootKind};

#[derive(Clone, PartialEq)]
pub struct Choice {
    pub tool: Tool,
    pub request: Request,
}

#[derive(Clone)]
pub enum Finding {
    /// A pin applies already.
    Pinned,
    /// Its constraint is exact, so it needs no pin, and must not come under another.
    Required(Choice),
    Stated(Choice),
    /// Why not.
    Unknown(String),
}

/// By directory. Terraform and OpenTofu count as one tool, since the nearer pin of either decides which runs.
pub type Findings = BTreeMap<PathBuf, (Tool, Finding)>;

/// Its pins, and the versions in its local states.
pub fn statements_of(
    reader: &ProjectReader<'_>,
    root: &Root,
    gaps: &mut Vec<Gap>,
) -> Vec<Statement> {
    let mut found = Vec::new();
    for tool in reader.settings.config.tools() {
        let Ok(Some((_, dir))) = reader.nearest_pin(&root.path, &tool) else {
            continue;
        };
        for pin in reader.pins_in(dir, &tool).flatten() {
            let Origin::File(location) = pin.origin else {
                continue;
            };
            let (tool, text, kind) = (tool.clone(), pin.request.to_string(), StatementKind::Pin);
            found.push(Statement {
                tool,
                text,
                request: Some(pin.request),
                location,
                kind,
                scope: dir.to_owned(),
            });
        }
    }
    for path in state_files(root).iter().filter(|_| root.runs_engine()) {
        match version_in_state(path) {
            Ok(state) => found.extend(state.map(|(version, location)| Statement {
                tool: root.engine.clone(),
                text: version.to_string(),
                request: Some(Request::Exact(version)),
                location,
                kind: StatementKind::State,
                scope: root.path.clone(),
            })),
            Err(error) => gaps.push(Gap::new(GapKind::UnreadableFile, &root.path, error)),
        }
    }
    found
}

pub struct Evidence<'a> {
    pub reader: &'a ProjectReader<'a>,
    pub statements: &'a [Statement],
    /// One for each statement that lost to a nearer one.
    pub warnings: Vec<Error>,
}

impl Evidence<'_> {
    /// For the engine, and then for each other tool that a root runs or that something states.
    pub fn findings(&mut self, roots: &[&Root]) -> Vec<Findings> {
        let engines = roots
            .iter()
            .filter(|root| root.runs_engine())
            .map(|root| (root.path.clone(), self.of_engine(root)));
        let mut all = vec![Findings::from_iter(engines)];
        let cwd = &self.reader.settings.cwd;
        for tool in self
            .reader
            .settings
            .config
            .tools()
            .into_iter()
            .filter(|tool| !tool.is_engine())
        {
            let units = roots
                .iter()
                .filter(|root| root.kind == RootKind::Unit)
                .map(|root| &root.path);
            let scopes = self
                .statements
                .iter()
                .filter(|it| it.tool == tool && it.request.is_some())
                .map(|it| &it.scope);
            let here = scopes
                .map(|scope| if cwd.starts_with(scope) { cwd } else { scope })
                .filter(|it| it.starts_with(cwd));
            let dirs: BTreeSet<&PathBuf> = if tool == Tool::TERRAGRUNT {
                units.collect()
            } else {
                here.collect()
            };
            let finding = |dir: &PathBuf| {
                (
                    dir.clone(),
                    (tool.clone(), self.of_tool(dir, std::slice::from_ref(&tool))),
                )
            };
            all.push(dirs.into_iter().map(finding).collect());
        }
        all
    }

    fn of_engine(&mut self, root: &Root) -> (Tool, Finding) {
        let is_guessed = root.engine_choice.basis != EngineBasis::Directory;
        let other = [Tool::TERRAFORM, Tool::TOFU]
            .into_iter()
            .filter(|tool| is_guessed && *tool != root.engine);
        (
            root.engine.clone(),
            self.of_tool(
                &root.path,
                &Vec::from_iter([root.engine.clone()].into_iter().chain(other)),
            ),
        )
    }

    /// `tools` are those that may run in `dir`, the likeliest first.
    fn of_tool(&mut self, dir: &PathBuf, tools: &[Tool]) -> Finding {
        if !matches!(self.reader.nearest_pin(dir, &tools[0]), Ok(None)) {
            return Finding::Pinned;
        }
        // Constraints that cannot be read are reported with the root.
        let requirements = |tool: &Tool| {
            Requirements::read(&self.reader.files, dir, tool, &self.reader.settings.env)
                .unwrap_or_default()
        };
        let of_tools = || self.statements.iter().filter(|it| tools.contains(&it.tool));
        let (is_state, is_pin) = (
            |it: &&Statement| it.kind == StatementKind::State,
            |it: &&Statement| it.kind == StatementKind::Pin,
        );
        let states = Vec::from_iter(of_tools().filter(is_state).filter(|it| it.scope == *dir));
        let state = states
            .into_iter()
            .max_by_key(|it| it.request.as_ref().and_then(Request::exact));
        let others = || of_tools().filter(|it| !is_state(it) && !is_pin(it));
        let mut deciding = nearest(others(), dir);
        deciding.extend(state.filter(|_| deciding.is_empty()));

        let narrowest = deciding.iter().max_by_key(|it| {
            it.request
                .as_ref()
                .map(|it| (it.exact().is_some(), it.edges()))
        });
        let choice = narrowest.and_then(|it| {
            Some(Choice {
                tool: it.tool.clone(),
                request: it.request.clone()?,
            })
        });
        let tool = choice.as_ref().map_or(&tools[0], |choice| &choice.tool);
        let (required, exact) = (
            requirements(tool),
            requirements(tool).combined().and_then(|it| it.exact()),
        );
        let exact = exact.map(|version| Choice {
            tool: tool.clone(),
            request: Request::Exact(version),
        });
        let agrees = |it: &Statement, choice: &Choice| {
            it.tool == choice.tool
                && it
                    .request
                    .as_ref()
                    .is_none_or(|request| request.overlaps(&choice.request))
        };
        let finding = match (exact, choice) {
            // A statement may be all that tells OpenTofu from Terraform.
            (Some(exact), _) if exact.tool != tools[0] => Finding::Stated(exact),
            (Some(exact), _) => Finding::Required(exact),
            (None, None) => return Finding::Unknown("nothing states one".to_owned()),
            (None, Some(choice)) if !deciding.iter().all(|it| agrees(it, &choice)) => {
                return Finding::Unknown(
                    Vec::from_iter(deciding.iter().map(|it| described(it))).join(", but "),
                );
            }
            (None, Some(choice)) => {
                let samples = required
                    .all
                    .iter()
                    .flat_map(|it| it.constraint.edges())
                    .chain(choice.request.edges());
                let fitting =
                    Vec::from_iter(samples.filter(|version| choice.request.admits(version)));
                if !fitting.iter().any(|version| required.admits(version)) {
                    return Finding::Unknown(format!(
                        "{}, which the module's constraints refuse",
                        described(deciding[0])
                    ));
                }
                // An older state has yet to be written by this version. A newer one cannot be read by it.
                let is_newer = |it: &&Statement| {
                    let version = it.request.as_ref().and_then(Request::exact);
                    version.is_some_and(|it| {
                        !choice.request.admits(it) && fitting.iter().all(|other| other < it)
                    })
                };
                if let Some(state) = state.filter(is_newer) {
                    return Finding::Unknown(format!(
                        "{}, but {}",
                        described(deciding[0]),
                        described(state)
                    ));
                }
                Finding::Stated(choice)
            }
        };
        if let Finding::Stated(choice) | Finding::Required(choice) = &finding {
            let winner = match (&finding, deciding.iter().find(|it| agrees(it, choice))) {
                (Finding::Stated(_), Some(winner)) => described(winner),
                _ => format!("a module requires {} {}", choice.tool, choice.request),
            };
            let losers = others()
                .filter(|it| dir.starts_with(&it.scope))
                .chain(state)
                .filter(|it| !agrees(it, choice));
            let warning = |loser| {
                Error::new(format!(
                    "{}, but {winner}, which is taken",
                    described(loser)
                ))
            };
            let warnings = Vec::from_iter(losers.map(warning));
            self.warnings.extend(warnings);
        }
        finding
    }
}

fn described(
    Statement {
        tool,
        text,
        location,
        ..
    }: &Statement,
) -> String {
    format!("{location} says {tool} {text}")
}
