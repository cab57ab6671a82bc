//! The checks of `iacup doctor`. None of them repairs anything, or runs a program that it finds.

mod cpu;
#[cfg(unix)]
mod file_system;
mod home;
mod modules;
mod path;
mod policy;
mod project;
mod sources;

use std::collections::BTreeSet;
use std::fmt::Display;

use iacup_shims::base::{Error, counted};
use iacup_shims::model::Platform;
use iacup_shims::project::ProjectReader;
use iacup_shims::resolve::Scope;
use serde::Serialize;

use super::{ReportPath, ReportedRule, Services, gap_warnings};
use crate::plan::{Gap, GapsFor, Statements, drift, gaps_of, inventory, missing_helm};

#[derive(Serialize)]
pub struct Report {
    pub platform: Platform,
    home: ReportPath,
    pub sources_checked: bool,
    pub policy: Vec<ReportedRule>,
    /// Problems first, and each once.
    pub findings: Vec<Finding>,
    #[serde(serialize_with = "super::report::gap_rows")]
    gaps: Vec<Gap>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something fails, or the wrong thing runs.
    Problem,
    /// It may be intended, or does no harm yet.
    Warning,
}

/// The names are part of the JSON report.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Check {
    NotSetUp,
    NotOnPath,
    Shadowed,
    OtherManager,
    OcOnPath,
    ToolCpu,
    ProviderCpu,
    Emulated,
    ArchVariable,
    StaleShim,
    #[cfg(unix)]
    HomeNoexec,
    #[cfg(unix)]
    HomeOwner,
    HomeFull,
    PluginCache,
    CliConfig,
    StoreOff,
    Bypassed,
    BrokenLink,
    Pins,
    Policy,
    Drift,
    Gap,
    StaleModules,
    NoGit,
    NoHelm,
    MovedTag,
    SourceUnreachable,
    SourceUntrusted,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    check: Check,
    pub severity: Severity,
    pub message: String,
    pub fix: String,
}

impl Report {
    /// A warning does not fail the command.
    pub fn failure(&self) -> Option<Error> {
        let problems = self
            .findings
            .iter()
            .filter(|finding| finding.severity == Severity::Problem)
            .count();
        let error = Error::new(format!("found {}", counted(problems, "problem")));
        (problems > 0).then(|| error.help("apply the fixes, and run `iacup doctor` again"))
    }
}

impl Check {
    fn found(self, message: impl Display, fix: impl Display) -> Finding {
        Finding {
            check: self,
            severity: Severity::Problem,
            message: message.to_string(),
            fix: fix.to_string(),
        }
    }

    fn failed_with(self, error: &Error) -> Finding {
        self.found(error.summary(), error.advice().join(" "))
    }
}

impl Finding {
    fn only_warning_if(self, is_mild: bool) -> Self {
        Self {
            severity: if is_mild {
                Severity::Warning
            } else {
                self.severity
            },
            ..self
        }
    }

    fn only_warning(self) -> Self {
        self.only_warning_if(true)
    }
}

pub fn run(services: &Services, recursive: bool) -> Report {
    let settings = &services.settings;
    let reader = ProjectReader::new(settings, settings.host);
    let inventory = inventory(&reader, &settings.cwd, recursive, Scope::User);
    let mut findings = home::examine(settings, &inventory);
    findings.extend(path::examine(settings));
    findings.extend(cpu::examine(settings, &inventory));
    findings.extend(policy::examine(&services.sources, &inventory));
    findings.extend(project::examine(services, &reader, &inventory));
    findings.extend(modules::examine(&services.sources, &inventory));
    let helm = missing_helm(&reader, &inventory, Scope::User);
    findings.extend(helm.map(|warning| Check::NoHelm.failed_with(&warning).only_warning()));
    let stated = Statements::read(&services.sources, recursive);
    findings.extend(
        drift(&stated.all, &inventory)
            .iter()
            .map(|it| Check::Drift.failed_with(it).only_warning()),
    );
    let gaps = [
        gaps_of(&services.sources, &inventory, GapsFor::Using),
        stated.gaps,
    ]
    .concat();
    let warnings = gap_warnings(&gaps, &inventory.problems(), usize::MAX);
    findings.extend(
        warnings
            .iter()
            .map(|warning| Check::Gap.failed_with(warning).only_warning()),
    );
    let sources_checked = !settings.config.offline;
    if sources_checked {
        findings.extend(sources::examine(&services.sources, &inventory));
    }
    findings.sort_by_key(|finding| finding.severity);
    let mut seen = BTreeSet::new();
    findings.retain(|finding| seen.insert(finding.message.clone()));
    Report {
        platform: settings.host,
        home: ReportPath(settings.home.root().to_owned()),
        sources_checked,
        policy: policy::rules(&services.sources, &inventory),
        findings,
        gaps,
    }
}
