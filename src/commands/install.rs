//! `iacup install`.

use std::collections::BTreeSet;

use iacup_shims::pins::Search;
use iacup_shims::resolve::Purpose;
use iacup_shims::{Error, Result};
use serde_json::json;

use super::list::describe;
use super::{Failures, summaries};
use crate::cli::{Install, Spec};
use crate::install::{Options, Outcome};
use crate::manager::Manager;
use crate::project::Survey;
use crate::store::projects::Scope;
use crate::terminal::print_json;

pub fn run(manager: &Manager, arguments: &Install, json: bool) -> Result<Failures> {
    let context = &manager.context;
    let specs = Spec::parse_all(&arguments.specs, &context.config)?;
    if arguments.sha256.is_some() && specs.len() != 1 {
        return Err(Error::new("--sha256 is the hash of one archive").help("install one SPEC at a time").misuse());
    }
    let search = Search::new(context);
    let mut failures = Failures::new();
    let batch = if specs.is_empty() {
        let survey = Survey::of(&search, &context.cwd, arguments.recursive, Purpose::Run);
        failures = survey.problems();
        manager.batch_of(&search, &survey.directories, context.host)
    } else {
        manager.batch_of_specs(&search, &specs, context.host)
    };
    if batch.is_empty() && failures.is_empty() {
        return Err(Error::new("nothing is pinned here, and there is no default")
            .help("pin a version with `iacup pin terraform@VERSION`, or name what to install"));
    }
    failures.extend(batch.errors.iter().cloned());

    let (mut packages, mut seen) = (Vec::new(), BTreeSet::new());
    for outcome in manager.install_batch(&batch, Options { force: arguments.force, sha256: arguments.sha256 }) {
        match outcome {
            Ok(Outcome { installed, is_new }) if seen.insert(installed.package.clone()) => {
                if !is_new {
                    manager.terminal.step(format!("{} is already installed", installed.package));
                }
                let mut described = describe(&installed);
                described["new"] = is_new.into();
                packages.push(described);
            }
            Ok(_) => {}
            Err(error) => failures.push(error),
        }
    }
    if !packages.is_empty() {
        manager.store.remember_project(&context.cwd, Scope::of(arguments.recursive));
    }
    failures.extend(manager.ensure_shims(&batch).err());
    if json {
        print_json(&json!({ "packages": packages, "errors": summaries(&failures) }))?;
    }
    Ok(failures)
}
