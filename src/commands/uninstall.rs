//! `iacup uninstall`.

use std::collections::BTreeSet;

use iacup_shims::platform::Platform;
use iacup_shims::text::joined;
use iacup_shims::version::Request;
use iacup_shims::{Error, Result};
use serde_json::json;

use super::list::{describe, installed};
use super::{Failures, summaries};
use crate::cli::{Spec, Uninstall};
use crate::manager::Manager;
use crate::terminal::print_json;

pub fn run(manager: &Manager, arguments: &Uninstall, json: bool) -> Result<Failures> {
    let platform: Option<Platform> = arguments.platform.as_deref().map(str::parse).transpose()?;
    let (mut removed, mut failures) = (Vec::new(), Failures::new());
    for (spec, text) in Spec::parse_all(&arguments.specs, &manager.context.config)?.iter().zip(&arguments.specs) {
        let mut builds = installed(manager, Some(spec));
        builds.retain(|build| platform.is_none_or(|platform| platform == build.package.platform));
        let versions: BTreeSet<_> = builds.iter().map(|build| build.package.version.clone()).collect();
        // A prefix or a constraint says which ones; a bare name or a keyword does not.
        let is_precise =
            matches!(spec, Spec::Tool(_, Some(Request::Exact(_) | Request::Prefix(_) | Request::Constraint(_))))
                || matches!(spec, Spec::Provider(_, Some(request)) if !request.is_empty());
        if builds.is_empty() {
            failures.push(Error::new(format!("{text} is not installed")).help("`iacup list` shows what is"));
        } else if versions.len() > 1 && !is_precise {
            failures.push(
                Error::new(format!("{text} could mean any of {}", joined(&versions)))
                    .help("name a version, or '@>= 0' for all"),
            );
        } else {
            for build in builds {
                let described = describe(&build);
                match manager.store.remove(&build) {
                    Ok(()) => {
                        manager.terminal.step(format!("removed {}", build.package));
                        removed.push(described);
                    }
                    Err(error) => failures.push(error),
                }
            }
        }
    }
    if json {
        print_json(&json!({ "removed": removed, "errors": summaries(&failures) }))?;
    }
    Ok(failures)
}
