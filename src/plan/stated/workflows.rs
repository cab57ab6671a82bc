//! GitHub's workflows, with the local actions and workflows that they call.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use iacup_shims::base::{Location, Result};
use iacup_shims::model::{Arch, Os, Platform};
use regex_lite::{Captures, Regex};

use super::{StatementKind, Statements, at, images, is_yaml, read_yaml};
use crate::plan::yaml::Yaml;

/// These mean the same for every action, whether they are written with `_` or `-`, and as variables in `env`.
const INPUTS: [(&str, &str); 11] = [
    ("terraform_version", "terraform"),
    ("tf_version", "terraform"),
    ("tf_actions_version", "terraform"),
    ("tofu_version", "tofu"),
    ("opentofu_version", "tofu"),
    ("terragrunt_version", "terragrunt"),
    ("tg_version", "terragrunt"),
    ("kustomize_version", "kustomize"),
    ("tflint_version", "tflint"),
    ("helm_version", "helm"),
    ("kubectl_version", "kubectl"),
];
/// The actions whose input is just `version`.
const ACTIONS: [(&str, &str); 6] = [
    ("azure/setup-helm", "helm"),
    ("azure/setup-kubectl", "kubectl"),
    ("hashicorp/setup-packer", "packer"),
    ("aquasecurity/setup-trivy", "trivy"),
    ("aquasecurity/trivy-action", "trivy"),
    ("mdgreenwald/mozilla-sops-action", "sops"),
];
const FOLDER_INPUTS: [&str; 4] = [
    "working_directory",
    "tg_dir",
    "tf_actions_working_dir",
    "terraform_dir",
];
/// GitHub's own limits.
const MOST_COMBINATIONS: usize = 256;
const DEEPEST_CALL: usize = 4;

/// What `${{ NAME }}` gives, by such names as `env.TF_VERSION`, and where that is written.
type Context = BTreeMap<String, (String, Location)>;

/// One run of a job: the versions that it sets up, and the folders in which it runs each program.
#[derive(Default)]
struct Job {
    versions: Vec<(&'static str, String, Location)>,
    /// The same from the variables that a script or an action reads. They count where no input names the tool.
    variables: Vec<(&'static str, String, Location)>,
    images: Vec<(String, Location)>,
    /// Each script with its folder, which is `None` if that cannot be told.
    scripts: Vec<(String, Option<PathBuf>)>,
    called: Vec<(PathBuf, Context)>,
}

pub fn is_workflow(path: &Path) -> bool {
    is_yaml(path) && path.parent() == Some(Path::new(".github/workflows"))
}

/// A workflow that only others call is read with their inputs, or if none of this repository does, with its defaults.
pub fn read(found: &mut Statements<'_>, path: &Path) -> Result<()> {
    let triggers = |workflow: &Yaml| {
        let named = workflow.items_at("on").into_iter().filter_map(Yaml::text);
        named
            .chain(workflow.members_at("on").into_iter().map(|(name, _)| name))
            .eq(["workflow_call"])
    };
    let has_caller = || {
        let name = format!(
            "./.github/workflows/{}",
            path.file_name().unwrap_or_default().display()
        );
        let others = path
            .parent()
            .into_iter()
            .flat_map(std::fs::read_dir)
            .flatten()
            .flatten();
        let mut others = others
            .filter(|it| is_yaml(&it.path()))
            .flat_map(|it| read_yaml(&it.path()))
            .flatten();
        others.any(|other| {
            other
                .members_at("jobs")
                .iter()
                .any(|(_, job)| job.text_at("uses") == Some(&name))
        })
    };
    match read_yaml(path)?.iter().any(|workflow| triggers(workflow)) && has_caller() {
        true => Ok(()),
        false => read_with(found, path, &Context::new(), 0),
    }
}

fn read_with(
    found: &mut Statements<'_>,
    path: &Path,
    inputs: &Context,
    depth: usize,
) -> Result<()> {
    for workflow in read_yaml(path)?.iter().filter(|_| depth <= DEEPEST_CALL) {
        let declared = ["on.workflow_dispatch.inputs", "on.workflow_call.inputs"]
            .map(|key| workflow.members_at(key));
        let context = with_env(
            with_defaults(inputs, declared.concat(), path),
            workflow,
            path,
        );
        for (_, job) in workflow.members_at("jobs") {
            for combination in combinations(job, path) {
                let context = with_env(
                    context.clone().into_iter().chain(combination).collect(),
                    job,
                    path,
                );
                let folder = [job, workflow]
                    .iter()
                    .find_map(|it| it.get("defaults.run.working-directory"));
                let mut run = Job::default();
                run.add_step(found, job, path, &context, None, depth)?;
                for step in job.items_at("steps") {
                    run.add_step(found, step, path, &context, folder, depth)?;
                }
                let image = job
                    .get("container")
                    .map(|container| container.get("image").unwrap_or(container));
                run.images
                    .extend(image.and_then(|image| value(image, path, &context)));
                let labels = job
                    .items_at("runs-on")
                    .into_iter()
                    .filter_map(|label| value(label, path, &context));
                run.record(
                    found,
                    &Vec::from_iter(labels.map(|(label, _)| label.to_ascii_lowercase())).join(" "),
                );
                run.called
                    .iter()
                    .try_for_each(|(path, inputs)| read_with(found, path, inputs, depth + 1))?;
            }
        }
    }
    Ok(())
}

impl Job {
    /// A job that calls a workflow has `uses` and `with`, as a step has.
    fn add_step(
        &mut self,
        found: &Statements<'_>,
        step: &Yaml,
        path: &Path,
        context: &Context,
        default_folder: Option<&Yaml>,
        depth: usize,
    ) -> Result<()> {
        let context = &with_env(context.clone(), step, path);
        let folder = |node: Option<&Yaml>| {
            found.folder(
                found.top,
                &node
                    .and_then(|it| value(it, path, context))
                    .map_or(".".into(), |it| it.0),
            )
        };
        if let Some((script, _)) = step.get("run").and_then(|run| value(run, path, context)) {
            let folder = folder(step.get("working-directory").or(default_folder));
            self.scripts.extend(commands(found, &script, folder));
            let written = step.text_at("run").unwrap_or_default().to_ascii_lowercase();
            self.add_variables(context, |name| written.contains(name));
        }
        let Some(uses) = step.get("uses").and_then(|uses| value(uses, path, context)) else {
            return Ok(());
        };
        let given = step
            .members_at("with")
            .into_iter()
            .filter_map(|(name, it)| Some((name, value(it, path, context)?)));
        if let Some(local) = uses.0.strip_prefix("./") {
            let inputs = given
                .map(|(name, value)| (format!("inputs.{}", name.to_ascii_lowercase()), value))
                .collect();
            if is_workflow(local.as_ref()) {
                self.called.push((found.top.join(local), inputs));
                return Ok(());
            }
            let files = found
                .folder(found.top, local)
                .into_iter()
                .flat_map(|dir| ["action.yml", "action.yaml"].map(|it| dir.join(it)));
            for path in files.filter(|path| path.is_file() && depth < DEEPEST_CALL) {
                for action in read_yaml(&path)? {
                    let mut inner = context.clone();
                    inner.retain(|name, _| name.starts_with("env."));
                    inner.extend(with_defaults(&inputs, action.members_at("inputs"), &path));
                    action.items_at("runs.steps").iter().try_for_each(|it| {
                        self.add_step(found, it, &path, &inner, None, depth + 1)
                    })?;
                }
            }
            return Ok(());
        }
        let action = uses
            .0
            .split('@')
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        self.add_variables(context, |_| reads_variables(&action));
        let (mut tools, mut own_folder) = (Vec::new(), None);
        for (name, (text, location)) in given {
            let name = name.to_ascii_lowercase().replace('-', "_");
            let of_action = ACTIONS
                .iter()
                .find(|(known, _)| *known == action && name == "version");
            if let Some((_, tool)) = INPUTS
                .iter()
                .find(|(known, _)| *known == name)
                .or(of_action)
            {
                tools.push(*tool);
                self.versions.push((tool, text, location));
            } else if FOLDER_INPUTS.contains(&name.as_str()) {
                own_folder = Some(found.folder(found.top, &text));
            }
        }
        self.scripts
            .extend(own_folder.map(|folder| (tools.join(" "), folder)));
        self.images
            .extend(Some(uses).filter(|(uses, _)| uses.starts_with("docker://")));
        Ok(())
    }

    fn add_variables(&mut self, context: &Context, is_read: impl Fn(&str) -> bool) {
        for (name, tool) in INPUTS.into_iter().filter(|(name, _)| is_read(name)) {
            self.variables.extend(
                context
                    .get(&format!("env.{name}"))
                    .cloned()
                    .map(|(text, at)| (tool, text, at)),
            );
        }
    }

    fn record(&self, found: &mut Statements<'_>, labels: &str) {
        let variables = self
            .variables
            .iter()
            .filter(|(tool, ..)| self.versions.iter().all(|it| it.0 != *tool));
        let mut has_tool = false;
        for (tool, text, location) in self.versions.iter().chain(variables) {
            has_tool = true;
            for scope in self.scopes(found, tool) {
                found.add(
                    tool,
                    text,
                    location.clone(),
                    StatementKind::Workflow,
                    &scope,
                );
            }
        }
        for (image, location) in &self.images {
            for scope in self.scopes(found, "terraform") {
                has_tool |= images::add(found, image, location.clone(), &scope);
            }
        }
        found
            .platforms
            .extend(platform_of(labels).filter(|_| has_tool));
    }

    /// The folders in which the job runs `tool`, or the whole repository if they cannot all be told.
    fn scopes(&self, found: &Statements<'_>, tool: &str) -> BTreeSet<PathBuf> {
        let engines = ["terraform", "tofu", "terragrunt"];
        let is_it =
            |word: &str| word == tool || (engines.contains(&tool) && engines.contains(&word));
        let running = self
            .scripts
            .iter()
            .filter(|(script, _)| script.split_whitespace().any(is_it));
        let folders: Option<BTreeSet<_>> = running.map(|(_, folder)| folder.clone()).collect();
        folders
            .filter(|folders| !folders.is_empty())
            .unwrap_or_else(|| [found.top.to_owned()].into())
    }
}

/// Whether an action may take its versions from `env`, as teams' own setup actions do. The vendors' take only inputs.
fn reads_variables(action: &str) -> bool {
    let (owner, name) = action.split_once('/').unwrap_or_default();
    let is_about_engine = ["terraform", "tofu", "terragrunt"]
        .iter()
        .any(|tool| name.contains(tool));
    name.contains("setup") && is_about_engine && !["hashicorp", "opentofu"].contains(&owner)
}

/// The commands of a script, each with the folder that `cd` and `-chdir` give it.
fn commands(
    found: &Statements<'_>,
    script: &str,
    mut folder: Option<PathBuf>,
) -> Vec<(String, Option<PathBuf>)> {
    let below = |folder: &Option<PathBuf>, name: &str| {
        found.folder(folder.as_ref()?, name.trim_matches(['"', '\'']))
    };
    let mut commands = Vec::new();
    for command in script.split(['\n', ';', '&']).map(str::trim) {
        let words = Vec::from_iter(command.split_whitespace());
        match (
            &words[..],
            words.iter().find_map(|word| word.strip_prefix("-chdir=")),
        ) {
            (["cd" | "pushd", name, ..], _) => folder = below(&folder, name),
            // These say nothing about where the code is.
            (["echo", ..] | [_, "version" | "-version" | "--version"], _) => {}
            (_, Some(name)) => commands.push((command.to_owned(), below(&folder, name))),
            (_, None) => commands.push((command.to_owned(), folder.clone())),
        }
    }
    commands
}

fn platform_of(labels: &str) -> Option<Platform> {
    let arch = if labels.contains("arm") {
        Arch::Arm64
    } else {
        Arch::Amd64
    };
    match () {
        () if labels.contains("ubuntu") || labels.contains("linux") => {
            Some(Platform::new(Os::Linux, arch))
        }
        () if labels.contains("windows") => Some(Platform::new(Os::Windows, arch)),
        () if labels.contains("macos") => {
            let is_intel = ["-12", "-13", "intel", "-large", "x64"]
                .iter()
                .any(|mark| labels.contains(mark));
            Some(Platform::new(
                Os::Darwin,
                if is_intel { Arch::Amd64 } else { Arch::Arm64 },
            ))
        }
        () => None,
    }
}

/// The text of `node` with the expressions that are plain names filled in, and where the last of those is written.
fn value(node: &Yaml, path: &Path, context: &Context) -> Option<(String, Location)> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$\{\{\s*([\w.-]+)\s*\}\}").expect("it is valid"));
    let mut location = at(path, node.line);
    let text = NAME.replace_all(node.text()?, |found: &Captures<'_>| {
        let name = found[1].to_ascii_lowercase();
        match context.get(name.trim_start_matches("github.event.")) {
            Some((text, written_at)) => {
                location = written_at.clone();
                text.clone()
            }
            None if name == "github.workspace" => ".".to_owned(),
            None => found[0].to_owned(),
        }
    });
    Some((text.into_owned(), location))
}

fn with_env(mut context: Context, node: &Yaml, path: &Path) -> Context {
    for (name, node) in node.members_at("env") {
        context.extend(
            value(node, path, &context)
                .map(|value| (format!("env.{}", name.to_ascii_lowercase()), value)),
        );
    }
    context
}

fn with_defaults(given: &Context, declared: Vec<(&str, &Yaml)>, path: &Path) -> Context {
    let default = |(name, input): (&str, &Yaml)| {
        Some((
            format!("inputs.{}", name.to_ascii_lowercase()),
            value(input.get("default")?, path, &Context::new())?,
        ))
    };
    declared
        .into_iter()
        .filter_map(default)
        .chain(given.clone())
        .collect()
}

/// The values of `matrix` for each run of the job. A job with no matrix runs once.
fn combinations(job: &Yaml, path: &Path) -> Vec<Context> {
    let values = |name: &str, node: &Yaml| {
        let key = |below: String| {
            format!("matrix.{name}.{below}")
                .replace("..", ".")
                .trim_end_matches('.')
                .to_ascii_lowercase()
        };
        Context::from_iter(
            node.texts()
                .into_iter()
                .map(|(below, text, line)| (key(below), (text.to_owned(), at(path, line)))),
        )
    };
    let with =
        |base: &Context, more: Context| base.clone().into_iter().chain(more).collect::<Context>();
    let mut runs = vec![Context::new()];
    for (name, list) in job
        .members_at("strategy.matrix")
        .into_iter()
        .filter(|(name, _)| !matches!(*name, "include" | "exclude"))
    {
        let all = runs.iter().flat_map(|run| {
            list.items()
                .into_iter()
                .map(|item| with(run, values(name, item)))
        });
        runs = all.take(MOST_COMBINATIONS).collect();
    }
    // An entry of `include` adds to each run that it does not contradict, and is a run of its own if there is none.
    let plain = runs.clone();
    for extra in job
        .items_at("strategy.matrix.include")
        .into_iter()
        .take(MOST_COMBINATIONS)
        .map(|entry| values("", entry))
    {
        let fits = |run: &Context| {
            !run.is_empty()
                && extra
                    .iter()
                    .all(|(name, it)| run.get(name).is_none_or(|own| own.0 == it.0))
        };
        let fitting = Vec::from_iter((0..plain.len()).filter(|index| fits(&plain[*index])));
        fitting
            .iter()
            .for_each(|index| runs[*index].extend(extra.clone()));
        runs.extend(fitting.is_empty().then_some(extra));
    }
    let has_values = runs.iter().any(|run| !run.is_empty());
    runs.into_iter()
        .filter(|run| !has_values || !run.is_empty())
        .collect()
}
