//! Holds a program on PATH to `[allow]`, by the version that it says it is.

use iacup_shims::base::{Error, ErrorKind, Result};
use iacup_shims::launch::{Launch, LaunchPlan};
use iacup_shims::model::{Tool, Version};

use crate::sys::child;

pub fn check_version(plan: &LaunchPlan, launch: &Launch) -> Result<()> {
    let tool = &plan.invocation.tool;
    let dependency = &plan.dependency;
    let program = launch.program.display();

    let Some(version) = ask_version(tool, launch)? else {
        let problem = format!("{program} does not tell its version, which [allow] limits");
        let error = dependency.explain(Error::of_kind(ErrorKind::Denied, problem));
        return Err(error.help(format!("choose one with `iacup default {tool}@VERSION`")));
    };
    let subject = dependency.subject(Some(&version));
    let asked_by = format!("{program} is that version");
    dependency.policy.check(&subject, &asked_by)
}

/// The first word of the program's answer that reads as a version.
fn ask_version(tool: &Tool, launch: &Launch) -> Result<Option<Version>> {
    let arguments: &[&str] = match tool.name() {
        "kubectl" => &["version", "--client"],
        "kustomize" | "helm" => &["version"],
        _ => &["--version"],
    };
    let question = Launch {
        arguments: arguments.iter().map(Into::into).collect(),
        forwarded: 0,
        ..launch.clone()
    };
    let output = child::output_of(question.command().env("CHECKPOINT_DISABLE", "1"))
        .map_err(|cause| launch.cannot_start(&cause))?;

    let answer = String::from_utf8_lossy(&output.stdout);
    let mut words = answer.split(|character| !is_in_version(character));
    Ok(words.find_map(|word| word.parse().ok()))
}

fn is_in_version(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '.' | '-')
}
