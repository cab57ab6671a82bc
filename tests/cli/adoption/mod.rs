//! `iacup init`, and the drift that `doctor` reports.

mod decisions;
mod sources;

use iacup_testkit::Sandbox;
use serde_json::Value;

fn project() -> Sandbox {
    let sandbox = crate::with_terraform(&["1.2.5", "1.5.7", "1.9.8"]);
    sandbox.write(".git/HEAD", "");
    sandbox
}

fn workflow(version: &str) -> String {
    format!(
        "on: push\njobs:\n  plan:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: hashicorp/setup-terraform@v3\n        \
         with:\n          terraform_version: {version}\n"
    )
}

/// Runs `init`, sees that a teammate's `lock --check` passes and that a second run changes nothing, and gives the report.
#[track_caller]
fn adopt(sandbox: &Sandbox) -> Value {
    let report = sandbox.iacup("init --json").ok().json();
    sandbox.teammate().iacup("lock --recursive --check").ok();
    let before = sandbox.files();
    sandbox.iacup("init").ok().says("nothing to change");
    assert!(sandbox.files() == before);
    report
}

/// These fields of each item, with paths from the project's folder.
fn rows(sandbox: &Sandbox, items: &Value, fields: &[&str]) -> Vec<String> {
    let text = |value: &Value| {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        text.replace(sandbox.project.to_str().unwrap(), ".")
            .replace('\\', "/")
    };
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| Vec::from_iter(fields.iter().map(|it| text(&item[it]))).join(" "))
        .collect()
}
