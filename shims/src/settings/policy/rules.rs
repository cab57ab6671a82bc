//! The `[policy]` and `[allow]` of one file.

use std::fmt;

use super::pattern::{Pattern, Scope, tool_named};
use crate::base::toml::Node;
use crate::base::{Error, Location, Result, TextFile};
use crate::model::{Age, Constraint, Tool};

pub(super) const DENY: &str = "deny";
pub(super) const ALLOW_SOURCES: &str = "allow_sources";
pub(super) const REQUIRE_SIGNATURE: &str = "require_signature";
const MINIMUM_AGE: &str = "minimum_release_age";
const MINIMUM_AGE_EXCLUDE: &str = "minimum_release_age_exclude";
const MIRROR_MAX_AGE: &str = "mirror_max_age";
pub const POLICY_KEYS: [&str; 6] = [
    DENY,
    ALLOW_SOURCES,
    REQUIRE_SIGNATURE,
    MINIMUM_AGE,
    MINIMUM_AGE_EXCLUDE,
    MIRROR_MAX_AGE,
];

#[derive(Debug)]
pub struct Rules {
    file: &'static TextFile,
    pub(super) allow: Vec<(Tool, Constraint, Rule)>,
    pub(super) deny: Vec<Pattern>,
    /// An empty list allows no source. The rule is the list as a whole, and has no value.
    pub(super) allow_sources: Option<(Vec<Pattern>, Rule)>,
    pub(super) require_signature: Vec<Pattern>,
    pub(super) minimum_age: Option<(Age, Rule)>,
    /// It applies only to this file's `minimum_age`.
    pub(super) minimum_age_exclude: Vec<Pattern>,
    pub(super) mirror_max_age: Option<(Age, Rule)>,
}

/// A rule as it is written, for messages and reports.
#[derive(Debug, Clone)]
pub struct Rule {
    file: &'static TextFile,
    offset: usize,
    pub key: &'static str,
    pub value: String,
}

impl Rules {
    /// `None` if the file has neither table.
    pub fn read(root: Node<'_>) -> Result<Option<Self>> {
        let table = root.get("policy");
        if table.is_none() && root.get("allow").is_none() {
            return Ok(None);
        }
        table.map_or(Ok(()), |table| table.allow_only(&POLICY_KEYS))?;
        let file: &'static TextFile = Box::leak(Box::new(root.file().clone()));
        let get = |key: &str| table?.get(key);
        let patterns = |key: &'static str| {
            get(key).map_or(Ok(Vec::new()), |list| read_patterns(file, key, list))
        };
        let rule = |key, node: Node<'_>, value: &str| Rule {
            file,
            offset: node.start(),
            key,
            value: value.to_owned(),
        };
        let age = |key: &'static str| {
            get(key)
                .map(|node| Ok::<_, Error>((node.parsed()?, rule(key, node, node.text()?))))
                .transpose()
        };
        let limit = |node: Node<'_>| {
            let tool = tool_named(node.key).map_err(|error| node.locate(error))?;
            let allowed: Constraint = node.parsed()?;
            let written = rule("allow", node, &format!("{tool}@{allowed}"));
            Ok((tool, allowed, written))
        };
        let sources = patterns(ALLOW_SOURCES)?;
        Ok(Some(Self {
            file,
            allow: root
                .section("allow")?
                .into_iter()
                .map(limit)
                .collect::<Result<_>>()?,
            deny: patterns(DENY)?,
            allow_sources: get(ALLOW_SOURCES).map(|list| (sources, rule(ALLOW_SOURCES, list, ""))),
            require_signature: patterns(REQUIRE_SIGNATURE)?,
            minimum_age: age(MINIMUM_AGE)?,
            minimum_age_exclude: patterns(MINIMUM_AGE_EXCLUDE)?,
            mirror_max_age: age(MIRROR_MAX_AGE)?,
        }))
    }

    pub(super) fn path(&self) -> &std::path::Path {
        &self.file.path
    }

    pub(super) fn rule(&self, key: &'static str, pattern: &Pattern) -> Rule {
        Rule {
            file: self.file,
            offset: pattern.offset,
            key,
            value: pattern.text.to_owned(),
        }
    }

    /// Each entry of the lists that may name a tool, with its list's key.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&'static str, &Pattern)> {
        [
            (DENY, &self.deny),
            (REQUIRE_SIGNATURE, &self.require_signature),
            (MINIMUM_AGE_EXCLUDE, &self.minimum_age_exclude),
        ]
        .into_iter()
        .flat_map(|(key, list)| list.iter().map(move |pattern| (key, pattern)))
    }

    /// In the order of their lines.
    pub(super) fn all(&self) -> Vec<Rule> {
        let mut rules =
            Vec::from_iter(self.entries().map(|(key, pattern)| self.rule(key, pattern)));
        if let Some((sources, list)) = &self.allow_sources {
            rules.extend(
                sources
                    .iter()
                    .map(|pattern| self.rule(ALLOW_SOURCES, pattern)),
            );
            rules.extend(sources.is_empty().then(|| list.clone()));
        }
        rules.extend(self.allow.iter().map(|(.., rule)| rule.clone()));
        rules.extend(
            self.minimum_age
                .iter()
                .chain(&self.mirror_max_age)
                .map(|(_, rule)| rule.clone()),
        );
        rules.sort_by_key(|rule| rule.offset);
        rules
    }
}

fn read_patterns(file: &'static TextFile, key: &str, list: Node<'_>) -> Result<Vec<Pattern>> {
    let read = |item: Node<'_>| {
        let text = item.text()?;
        // Only text with an escape in it differs from the file's own.
        let in_file = file
            .text
            .get(item.span().start + 1..)
            .and_then(|rest| rest.get(..text.len()));
        let text: &'static str = in_file
            .filter(|found| *found == text)
            .unwrap_or_else(|| text.to_owned().leak());
        let pattern = Pattern::parse(text.trim(), item.span().start);
        pattern
            .and_then(|pattern| check_fits(key, &pattern).map(|()| pattern))
            .map_err(|error| item.locate(error))
    };
    list.items()?.map(read).collect()
}

fn check_fits(key: &str, pattern: &Pattern) -> Result<()> {
    let (problem, help) = match (key, pattern.scope()) {
        (ALLOW_SOURCES, Scope::Tool) => (
            "is not an address",
            "write it like hashicorp/* or github.com/acme/*",
        ),
        (ALLOW_SOURCES, _) if pattern.has_versions() => {
            ("has a version", "remove it; `deny` limits versions")
        }
        (REQUIRE_SIGNATURE, Scope::Modules) => (
            "is a module, and nobody signs those",
            "remove it; a full lock fixes a module's content",
        ),
        _ => return Ok(()),
    };
    Err(Error::new(format!("`{}` in `{key}` {problem}", pattern.text)).help(help))
}

impl Rule {
    /// Worked out only for a message, since counting the lines of a long policy would slow the shim.
    pub fn location(&self) -> Location {
        self.file.location(self.offset)
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} \"{}\" in {}", self.key, self.value, self.location())
    }
}
