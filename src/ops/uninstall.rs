//! `iacup uninstall`.

use std::collections::BTreeSet;

use iacup_shims::base::{Error, joined};
use iacup_shims::model::{Platform, Request, Spec};
use serde::Serialize;

use super::{Completed, InstalledPackage, Services, list};
use crate::store::{IfBusy, remove_module, remove_package};

#[derive(Default, Serialize)]
pub struct Report {
    removed: Vec<InstalledPackage>,
}

pub fn run(services: &Services, specs: &[Spec], platform: Option<Platform>) -> Completed<Report> {
    let Services {
        settings,
        store,
        terminal,
        ..
    } = services;
    let (mut report, mut errors) = (Report::default(), Vec::new());
    for spec in specs {
        if let Some(module) = spec.module() {
            let stored = list::matching_modules(&settings.home, Some(spec));
            let rows = Vec::from_iter(stored.iter().map(InstalledPackage::of_module));
            let versions = BTreeSet::from_iter(rows.iter().map(|row| row.package.version.clone()));
            if stored.is_empty() {
                errors.push(
                    Error::new(format!("{} is not installed", spec.text))
                        .help("`iacup list` shows what is"),
                );
            } else if versions.len() > 1 && module.version.is_none() {
                errors.push(
                    Error::new(format!(
                        "{} could mean any of {}",
                        spec.text,
                        joined(&versions)
                    ))
                    .help("name a version"),
                );
                continue;
            }
            for (stored, row) in stored.iter().zip(rows) {
                match remove_module(store, stored, IfBusy::Wait) {
                    Ok(_) => {
                        terminal.step(format!(
                            "removed {} {}",
                            row.package.name, row.package.version
                        ));
                        report.removed.push(row);
                    }
                    Err(error) => errors.push(error),
                }
            }
            continue;
        }
        let (mut builds, text) = (list::matching(&settings.home, Some(spec)), &spec.text);
        builds.retain(|build| platform.is_none_or(|platform| platform == build.package.platform));
        let versions: BTreeSet<_> = builds.iter().map(|build| &build.package.version).collect();
        // A prefix or a constraint says which ones; a bare name or a keyword does not.
        let is_precise = match &spec.request {
            Some(Request::Provider(constraint)) => !constraint.is_empty(),
            request => matches!(
                request,
                Some(Request::Exact(_) | Request::Prefix(_) | Request::Constraint(_))
            ),
        };
        if builds.is_empty() {
            errors.push(
                Error::new(format!("{text} is not installed")).help("`iacup list` shows what is"),
            );
        } else if versions.len() > 1 && !is_precise {
            let error = Error::new(format!("{text} could mean any of {}", joined(&versions)));
            errors.push(error.help("name a version, or '@>= 0' for all"));
            continue;
        }
        for build in &builds {
            let described = InstalledPackage::of(build);
            match remove_package(store, build, IfBusy::Wait) {
                Ok(_) => {
                    terminal.step(format!("removed {}", build.package));
                    report.removed.push(described);
                }
                Err(error) => errors.push(error),
            }
        }
    }
    Completed {
        report,
        errors,
        gaps: Vec::new(),
    }
}
