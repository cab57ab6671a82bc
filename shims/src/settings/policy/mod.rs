//! What may be used. Each file's rules are kept apart and all must be met, so no file can loosen another's.

mod files;
mod pattern;
mod rules;
mod subject;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

pub(super) use files::read_policy_files;
use pattern::{Pattern, Scope};
use rules::{ALLOW_SOURCES, DENY, REQUIRE_SIGNATURE, Rules};
pub use rules::{POLICY_KEYS, Rule};
use subject::Kind;
pub use subject::Subject;

use crate::base::toml::Node;
use crate::base::{Error, ErrorKind, Result, joined};
use crate::model::{Age, Assurance};

/// The rules of every file that applies in one directory. The default has none.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    files: Vec<Arc<Rules>>,
    /// A file that may hold rules cannot be read, so every check fails with this.
    unreadable: Option<Error>,
}

const ASK: &str = "or ask whoever set that rule";

fn refusal(problem: String, asked_by: &dyn Display, rule: impl Display) -> Error {
    Error::of_kind(ErrorKind::Denied, problem)
        .note(asked_by)
        .note(rule)
}

impl Policy {
    pub fn unreadable(error: Error) -> Self {
        Self {
            files: Vec::new(),
            unreadable: Some(error),
        }
    }

    /// Adds the `[policy]` and `[allow]` of a file, if it has them.
    pub fn add(&mut self, root: Node<'_>) -> Result<()> {
        Rules::read(root).map(|rules| self.files.extend(rules.map(Arc::new)))
    }

    /// Both together.
    pub fn and(mut self, other: &Self) -> Self {
        for rules in &other.files {
            if self.files.iter().all(|known| known.path() != rules.path()) {
                self.files.push(rules.clone());
            }
        }
        Self {
            unreadable: self.unreadable.or_else(|| other.unreadable.clone()),
            ..self
        }
    }

    /// Two policies from the same files are the same.
    pub fn paths(&self) -> Vec<&Path> {
        self.files.iter().map(|rules| rules.path()).collect()
    }

    pub fn rules(&self) -> Vec<Rule> {
        self.files.iter().flat_map(|rules| rules.all()).collect()
    }

    /// The rules that name a tool, each with that name.
    pub fn tools_named(&self) -> Vec<(&str, Rule)> {
        let mut found = Vec::new();
        for rules in &self.files {
            found.extend(
                rules
                    .entries()
                    .filter_map(|(key, pattern)| Some((pattern.tool()?, rules.rule(key, pattern)))),
            );
        }
        found
    }

    /// Refuses what `deny`, `allow_sources` or `[allow]` forbids. With no version, only what no version would mend.
    pub fn check(&self, subject: &Subject, asked_by: &dyn Display) -> Result<()> {
        self.unreadable.clone().map_or(Ok(()), Err)?;
        let refuse = |rule: String, help: &str| {
            Err(
                refusal(format!("{subject} is not allowed here"), asked_by, rule)
                    .help(format!("{help}, {ASK}")),
            )
        };
        for rules in &self.files {
            if let Some(pattern) = rules.deny.iter().find(|pattern| pattern.matches(subject)) {
                let help = if pattern.has_versions() {
                    "use another version"
                } else {
                    "use something else"
                };
                return refuse(format!("refused by {}", rules.rule(DENY, pattern)), help);
            }
            let has_source = matches!(subject.kind, Kind::Provider | Kind::Ruleset | Kind::Module);
            if let Some((sources, list)) = rules.allow_sources.as_ref().filter(|_| has_source)
                && !sources.iter().any(|pattern| pattern.names(subject))
            {
                let listed = joined(sources.iter().take(8).map(|pattern| pattern.text));
                let more = if sources.len() > 8 { ", ..." } else { "" };
                return refuse(
                    format!(
                        "refused by {ALLOW_SOURCES} [{listed}{more}] in {}",
                        list.location()
                    ),
                    "use one of those",
                );
            }
            for (tool, allowed, rule) in rules.allow.iter().filter(|_| subject.kind == Kind::Tool) {
                let version = subject
                    .version
                    .as_ref()
                    .filter(|_| tool.name() == subject.name);
                if version.is_some_and(|version| !allowed.admits(&version.without_prerelease())) {
                    return refuse(
                        format!("{} allows {allowed}", rule.location()),
                        "pin a version within that",
                    );
                }
            }
        }
        Ok(())
    }

    pub fn permits(&self, subject: &Subject) -> bool {
        self.check(subject, &"").is_ok()
    }

    /// `allow_sources` cannot be met by something whose address is not known. `what` names it, and its place.
    pub fn check_unknown_source(&self, what: &dyn Display) -> Result<()> {
        self.unreadable.clone().map_or(Ok(()), Err)?;
        let Some((_, list)) = self
            .files
            .iter()
            .find_map(|rules| rules.allow_sources.as_ref())
        else {
            return Ok(());
        };
        Err(Error::of_kind(
            ErrorKind::Denied,
            format!("iacup cannot check the source of {what}"),
        )
        .note(format!("refused by {ALLOW_SOURCES} in {}", list.location()))
        .help(format!(
            "write it so that `iacup status` shows no gap there, {ASK}"
        )))
    }

    fn first(
        &self,
        key: &'static str,
        list: fn(&Rules) -> &[Pattern],
        test: &dyn Fn(&Pattern) -> bool,
    ) -> Option<Rule> {
        self.files.iter().find_map(|rules| {
            Some(rules.rule(key, list(rules).iter().find(|pattern| test(pattern))?))
        })
    }

    pub fn requires_signature(&self, subject: &Subject) -> Option<Rule> {
        self.first(
            REQUIRE_SIGNATURE,
            |rules| &rules.require_signature,
            &|pattern| pattern.matches(subject),
        )
    }

    pub fn check_signature(
        &self,
        subject: &Subject,
        found: Assurance,
        asked_by: &dyn Display,
    ) -> Result<()> {
        let is_enough = matches!(found, Assurance::Signed | Assurance::MirrorKey);
        let Some(rule) = self.requires_signature(subject).filter(|_| !is_enough) else {
            return Ok(());
        };
        let problem =
            format!("{subject} is not allowed here, since it is only verified as `{found}`");
        Err(refusal(problem, asked_by, format!("refused by {rule}"))
            .help("`iacup install` it with its publisher's key under [trust], or from a signed mirror,")
            .help(ASK))
    }

    /// Each `[allow]` for a tool, in words.
    pub fn limits_of(&self, subject: &Subject) -> Vec<String> {
        let all = self.files.iter().flat_map(|rules| &rules.allow);
        let own =
            all.filter(|(tool, ..)| subject.kind == Kind::Tool && tool.name() == subject.name);
        own.map(|(_, allowed, rule)| format!("{} allows {allowed}", rule.location()))
            .collect()
    }

    /// The first `deny` or `require_signature` that names `subject` in any version.
    pub fn rule_naming(&self, subject: &Subject) -> Option<Rule> {
        let names = &|pattern: &Pattern| pattern.names(subject);
        self.first(DENY, |rules| &rules.deny, names)
            .or_else(|| self.first(REQUIRE_SIGNATURE, |rules| &rules.require_signature, names))
    }

    /// The longest of the minimum ages that apply.
    pub fn minimum_age(&self, subject: &Subject) -> Option<&(Age, Rule)> {
        let applies = |rules: &&Arc<Rules>| {
            subject.kind != Kind::Iacup
                && !rules
                    .minimum_age_exclude
                    .iter()
                    .any(|pattern| pattern.matches(subject))
        };
        self.files
            .iter()
            .filter(applies)
            .filter_map(|rules| rules.minimum_age.as_ref())
            .max_by_key(|(age, _)| *age)
    }

    /// The shortest.
    pub fn mirror_max_age(&self) -> Option<&(Age, Rule)> {
        self.files
            .iter()
            .filter_map(|rules| rules.mirror_max_age.as_ref())
            .min_by_key(|(age, _)| *age)
    }

    /// Whether a rule can refuse a provider, a ruleset or a module by its address and version.
    pub fn limits_addresses(&self) -> bool {
        let has_rule = |rules: &Arc<Rules>| {
            rules.allow_sources.is_some()
                || rules
                    .deny
                    .iter()
                    .any(|pattern| pattern.scope() != Scope::Tool)
        };
        self.unreadable.is_some() || self.files.iter().any(has_rule)
    }

    /// Whether a rule can refuse an exact version of a provider or a ruleset.
    pub fn limits_plugins(&self) -> bool {
        let mut signed = self.files.iter().flat_map(|rules| &rules.require_signature);
        self.limits_addresses() || signed.any(|pattern| pattern.scope() != Scope::Tool)
    }

    /// Whether a rule has a say in what `init` fetches.
    pub fn limits_init(&self) -> bool {
        self.limits_plugins() || self.files.iter().any(|rules| rules.minimum_age.is_some())
    }
}
