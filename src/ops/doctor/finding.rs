//! What a check of `iacup doctor` has found.

use std::fmt::Display;

use iacup_shims::base::Error;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Finding {
    check: Check,
    pub severity: Severity,
    pub message: String,
    pub fix: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something fails, or the wrong thing runs.
    Problem,
    /// What was found may be intended, or does no harm yet.
    Warning,
}

/// The check that a finding comes from. These names are part of the JSON report.
#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Check {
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

impl Check {
    pub fn problem(self, message: impl Display, fix: impl Display) -> Finding {
        Finding {
            check: self,
            severity: Severity::Problem,
            message: message.to_string(),
            fix: fix.to_string(),
        }
    }

    pub fn warning(self, message: impl Display, fix: impl Display) -> Finding {
        Finding {
            severity: Severity::Warning,
            ..self.problem(message, fix)
        }
    }

    /// A problem in the words of `error`, whose advice is the fix.
    pub fn problem_from(self, error: &Error) -> Finding {
        self.problem(error.summary(), error.advice().join(" "))
    }

    /// A warning in the words of `error`, whose advice is the fix.
    pub fn warning_from(self, error: &Error) -> Finding {
        Finding {
            severity: Severity::Warning,
            ..self.problem_from(error)
        }
    }
}
