//! `iacup doctor`.

use iacup_shims::text::printable;
use iacup_shims::{Error, Result};
use serde_json::json;

use crate::cli::upkeep::Doctor;
use crate::commands::{Failures, counted};
use crate::doctor::{self, Severity};
use crate::manager::Manager;
use crate::terminal::{print, print_json};

pub fn run(manager: &Manager, arguments: &Doctor, json: bool) -> Result<Failures> {
    let context = &manager.context;
    let findings = doctor::examine(manager, arguments.recursive);
    if json {
        print_json(&json!({
            "platform": context.host,
            "home": context.home.root().to_string_lossy(),
            "sources_checked": !context.config.offline,
            "findings": findings,
        }))?;
    } else {
        let describe = |finding: &doctor::Finding| {
            let (severity, message, fix) = (finding.severity.name(), &finding.message, &finding.fix);
            format!("{severity}: {}\n    fix: {}\n", printable(message), printable(fix))
        };
        let mut paragraphs: Vec<String> = findings.iter().map(describe).collect();
        if findings.is_empty() {
            let unchecked = if context.config.offline { "; offline, so no source was checked" } else { "" };
            paragraphs.push(format!("no problems found on this {} machine{unchecked}\n", context.host));
        }
        print(paragraphs.join("\n"))?;
    }
    let problems = findings.iter().filter(|finding| finding.severity == Severity::Problem).count();
    let failure = Error::new(format!("found {}", counted(problems, "problem")));
    Ok(Failures::from_iter((problems > 0).then(|| failure.help("apply the fixes, and run `iacup doctor` again"))))
}
