//! The checks of `iacup doctor`. None of them repairs anything, or runs a program that it finds.

mod cpu;
#[cfg(unix)]
mod file_system;
mod home;
mod path;
mod project;
mod sources;

use std::collections::BTreeSet;
use std::fmt::Display;

use iacup_shims::Error;
use iacup_shims::pins::Search;
use iacup_shims::resolve::Purpose;
use serde::Serialize;

use crate::manager::Manager;
use crate::project::Survey;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something fails, or the wrong thing runs.
    Problem,
    /// It may be meant, or does no harm yet.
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
    BrokenLink,
    Pins,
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

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Problem => "problem",
            Self::Warning => "warning",
        }
    }
}

impl Check {
    fn found(self, message: impl Display, fix: impl Display) -> Finding {
        Finding { check: self, severity: Severity::Problem, message: message.to_string(), fix: fix.to_string() }
    }

    fn failed_with(self, error: &Error) -> Finding {
        self.found(error.summary(), error.advice().join(" "))
    }
}

impl Finding {
    fn only_warning_if(self, is_mild: bool) -> Self {
        Self { severity: if is_mild { Severity::Warning } else { self.severity }, ..self }
    }

    fn only_warning(self) -> Self {
        self.only_warning_if(true)
    }
}

/// Problems first, and each once.
pub fn examine(manager: &Manager, recursive: bool) -> Vec<Finding> {
    let context = &manager.context;
    let search = Search::new(context);
    let survey = Survey::of(&search, &context.cwd, recursive, Purpose::Run);
    let mut findings = Vec::new();
    findings.extend(home::examine(context, &survey));
    findings.extend(path::examine(context));
    findings.extend(cpu::examine(context, &survey));
    findings.extend(project::examine(manager, &search, &survey));
    if !context.config.offline {
        findings.extend(sources::examine(manager, &search, &survey));
    }
    findings.sort_by_key(|finding| finding.severity);
    let mut seen = BTreeSet::new();
    findings.retain(|finding| seen.insert(finding.message.clone()));
    findings
}
