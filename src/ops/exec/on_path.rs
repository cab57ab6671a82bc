//! Holds a program on PATH to `[allow]`, by the version that it says it is.

use iacup_shims::base::{Error, ErrorKind, Result};
use iacup_shims::launch::{Launch, LaunchPlan};
use iacup_shims::model::Version;

use crate::sys::child;

pub fn check_version(
    LaunchPlan {
        invocation,
        dependency,
    }: &LaunchPlan,
    launch: &Launch,
) -> Result<()> {
    let question: &[&str] = match invocation.tool.name() {
        "kubectl" => &["version", "--client"],
        "kustomize" | "helm" => &["version"],
        _ => &["--version"],
    };
    let asking = Launch {
        arguments: question.iter().map(Into::into).collect(),
        forwarded: 0,
        ..launch.clone()
    };
    let output = child::output_of(asking.command().env("CHECKPOINT_DISABLE", "1"));
    let said = output.map_err(|cause| launch.cannot_start(&cause))?.stdout;
    let is_in_version = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-');
    let version = String::from_utf8_lossy(&said)
        .split(|c| !is_in_version(c))
        .find_map(|word| word.parse::<Version>().ok());
    let program = launch.program.display();
    let Some(version) = version else {
        let problem = format!("{program} does not tell its version, which [allow] limits");
        let error = dependency.explain(Error::of_kind(ErrorKind::Denied, problem));
        return Err(error.help(format!(
            "choose one with `iacup default {}@VERSION`",
            invocation.tool
        )));
    };
    dependency.policy.check(
        &dependency.subject(Some(&version)),
        &format!("{program} is that version"),
    )
}
