//! GitHub's workflows, with the local actions and workflows that they call.

mod context;
mod job;
mod matrix;
mod runner;
mod script;

use std::path::Path;

use context::{Context, add_env, with_defaults};
use iacup_shims::base::Result;
pub use job::is_workflow;
use job::{DEEPEST_CALL, JobRun};

use super::reader::{Reader, is_yaml, read_yaml};
use crate::plan::yaml::Yaml;

/// Reads the workflow at `path`. One that only others call is read when they are, with their
/// inputs. If no workflow of this repository calls it, it is read here with its defaults.
pub fn read(reader: &mut Reader<'_>, path: &Path) -> Result<()> {
    let documents = read_yaml(path)?;
    let is_only_called = documents
        .iter()
        .any(|workflow| triggers(workflow) == ["workflow_call"]);
    if is_only_called && has_caller(path) {
        return Ok(());
    }
    read_with_inputs(reader, path, &Context::new(), 0)
}

/// The events under `on`, which may be one name, a list or a mapping.
fn triggers(workflow: &Yaml) -> Vec<&str> {
    let listed = workflow.items_at("on").into_iter().filter_map(Yaml::text);
    let keys = workflow.members_at("on").into_iter().map(|(name, _)| name);
    listed.chain(keys).collect()
}

/// Whether a workflow in the same folder calls the one at `path`. A file that cannot be read is
/// passed over, since it is reported when its own turn comes.
fn has_caller(path: &Path) -> bool {
    let Some(Ok(entries)) = path.parent().map(std::fs::read_dir) else {
        return false;
    };
    let file_name = path.file_name().unwrap_or_default();
    let reference = format!("./.github/workflows/{}", file_name.display());

    for entry in entries.flatten() {
        let sibling = entry.path();
        if is_yaml(&sibling)
            && let Ok(documents) = read_yaml(&sibling)
            && documents.iter().any(|workflow| calls(workflow, &reference))
        {
            return true;
        }
    }
    false
}

fn calls(workflow: &Yaml, reference: &str) -> bool {
    let jobs = workflow.members_at("jobs");
    jobs.iter()
        .any(|(_, job)| job.text_at("uses") == Some(reference))
}

/// Reads each run of each job, and the workflows that they call. `depth` is the number of calls
/// that led here.
fn read_with_inputs(
    reader: &mut Reader<'_>,
    path: &Path,
    inputs: &Context,
    depth: usize,
) -> Result<()> {
    let documents = read_yaml(path)?;
    if depth > DEEPEST_CALL {
        return Ok(());
    }

    for workflow in &documents {
        let mut declared = workflow.members_at("on.workflow_dispatch.inputs");
        declared.extend(workflow.members_at("on.workflow_call.inputs"));
        let mut workflow_context = with_defaults(inputs, &declared, path);
        add_env(&mut workflow_context, workflow, path);

        for (_, job) in workflow.members_at("jobs") {
            for combination in matrix::combinations(job, path) {
                let mut context = workflow_context.clone();
                context.extend(combination);
                add_env(&mut context, job, path);

                let run = JobRun::read(reader, workflow, job, path, &context, depth)?;
                run.add_to(reader);
                for call in &run.calls {
                    read_with_inputs(reader, &call.workflow, &call.inputs, depth + 1)?;
                }
            }
        }
    }
    Ok(())
}
