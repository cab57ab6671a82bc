//! Finding the rule of one file that forbids a package or a module.

use super::rules::{ALLOW_SOURCES, DENY, Rules};
use super::subject::Subject;
use crate::base::joined;

/// A rule that a subject breaks, in the words of the refusal.
pub(super) struct Breach {
    /// The rule, with its file and line.
    pub rule: String,
    /// The change that would satisfy the rule.
    pub remedy: &'static str,
}

/// Finds the first of a file's `deny`, `allow_sources` and `[allow]` that forbids `subject`.
pub(super) fn find_breach(rules: &Rules, subject: &Subject) -> Option<Breach> {
    breach_of_deny(rules, subject)
        .or_else(|| breach_of_allowed_sources(rules, subject))
        .or_else(|| breach_of_allowed_versions(rules, subject))
}

fn breach_of_deny(rules: &Rules, subject: &Subject) -> Option<Breach> {
    let pattern = rules.deny.iter().find(|pattern| pattern.matches(subject))?;
    let remedy = if pattern.has_versions() {
        "use another version"
    } else {
        "use something else"
    };
    Some(Breach {
        rule: format!("refused by {}", rules.rule(DENY, pattern)),
        remedy,
    })
}

fn breach_of_allowed_sources(rules: &Rules, subject: &Subject) -> Option<Breach> {
    const MOST_LISTED: usize = 8;

    let sources = rules.allow_sources.as_ref()?;
    let patterns = &sources.patterns;
    if !subject.kind.has_address() || patterns.iter().any(|pattern| pattern.names(subject)) {
        return None;
    }

    let texts = patterns.iter().map(|pattern| pattern.text);
    let mut listed = joined(texts.take(MOST_LISTED));
    if patterns.len() > MOST_LISTED {
        listed.push_str(", ...");
    }
    let location = sources.rule.location();
    Some(Breach {
        rule: format!("refused by {ALLOW_SOURCES} [{listed}] in {location}"),
        remedy: "use one of those",
    })
}

fn breach_of_allowed_versions(rules: &Rules, subject: &Subject) -> Option<Breach> {
    let release = subject.version.as_ref()?.without_prerelease();
    let broken = rules
        .allow
        .iter()
        .find(|allowed| allowed.applies_to(subject) && !allowed.constraint.admits(&release))?;
    Some(Breach {
        rule: broken.describe(),
        remedy: "pin a version within that",
    })
}
