//! What a pin asks for.

use std::fmt;
use std::str::FromStr;

use regex_lite::{Regex, RegexBuilder};

use super::{Constraint, Version};
use crate::base::{Error, Result, closest};
use crate::model::ProviderConstraint;

#[derive(Debug, Clone)]
pub enum Request {
    Exact(Version),
    /// `1` or `1.9`: the newest release that begins so.
    Prefix(Vec<u64>),
    Constraint(Constraint),
    /// Any request for a provider. Their constraints have a grammar of their own.
    Provider(ProviderConstraint),
    Latest,
    LatestPre,
    /// `latest:REGEX`, with the pattern as it was written.
    Matching(String, Regex),
    LatestAllowed,
    MinRequired,
    /// The program that is already on PATH.
    System,
}

impl Request {
    pub fn exact(&self) -> Option<&Version> {
        match self {
            Self::Exact(version) => Some(version),
            Self::Provider(constraint) => constraint.exact(),
            _ => None,
        }
    }

    /// Whether the version that it gives can change as releases appear.
    pub fn is_floating(&self) -> bool {
        self.exact().is_none() && !self.is_system()
    }

    pub fn is_system(&self) -> bool {
        matches!(self, Self::System)
    }

    pub fn admits(&self, version: &Version) -> bool {
        let stable = !version.is_prerelease();
        match self {
            Self::Exact(exact) => exact == version,
            Self::Prefix(prefix) => stable && version.numbers().starts_with(prefix),
            Self::Constraint(constraint) => constraint.admits(version),
            Self::Provider(constraint) => constraint.admits(version),
            Self::Latest | Self::LatestAllowed | Self::MinRequired => stable,
            Self::LatestPre => true,
            Self::Matching(pattern, regex) => {
                (stable || asks_for_prereleases(pattern)) && regex.is_match(&version.to_string())
            }
            Self::System => false,
        }
    }

    /// Whether one version can satisfy both, as for `1.9` and `1.9.8`.
    pub fn overlaps(&self, other: &Self) -> bool {
        self == other
            || [self.edges(), other.edges()]
                .concat()
                .iter()
                .any(|it| self.admits(it) && other.admits(it))
    }

    /// Versions at the request's own boundaries, for telling offline whether it can meet a constraint.
    pub fn edges(&self) -> Vec<Version> {
        match self {
            Self::Exact(version) => vec![version.clone()],
            Self::Prefix(prefix) => vec![Version::new(
                prefix[0],
                prefix.get(1).copied().unwrap_or(0),
                0,
            )],
            Self::Constraint(constraint) => constraint.edges().collect(),
            Self::Matching(pattern, _) => {
                let literal = pattern.replace(['^', '$', '\\'], "");
                literal
                    .trim_end_matches(['.', '*'])
                    .parse::<Self>()
                    .map_or(Vec::new(), |plain| plain.edges())
            }
            _ => Vec::new(),
        }
    }
}

/// tfenv's rule: an empty pattern, or one with a letter (that is not a class such as `\d`), includes pre-releases.
fn asks_for_prereleases(pattern: &str) -> bool {
    let plain = pattern
        .replace("\\d", "")
        .replace("\\b", "")
        .replace("[:digit:]", "");
    pattern.is_empty() || plain.contains(|c: char| c.is_ascii_alphabetic())
}

/// Reads both tfenv's POSIX patterns and tenv's RE2 ones: no version holds these characters, so each is an operator.
fn compile(pattern: &str) -> Result<Regex, Error> {
    let unescape =
        |text: String, c: char| text.replace(&format!("\\{c}"), c.encode_utf8(&mut [0; 4]));
    let extended = "+?(){}|".chars().fold(pattern.to_owned(), unescape);
    RegexBuilder::new(&extended)
        .size_limit(1 << 16)
        .build()
        .map_err(|cause| {
            Error::new(format!("`{pattern}` is not a regular expression: {cause}"))
                .help("write it like latest:^1\\.9\\.")
        })
}

fn prefix(text: &str) -> Option<Vec<u64>> {
    let number = |part: &str| {
        part.parse()
            .ok()
            .filter(|_| part.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let parts: Vec<u64> = text
        .strip_prefix('v')
        .unwrap_or(text)
        .split('.')
        .map(number)
        .collect::<Option<_>>()?;
    (parts.len() < 3).then_some(parts)
}

fn unreadable(text: &str) -> Error {
    const KEYWORDS: [&str; 6] = [
        "latest",
        "latest-stable",
        "latest-pre",
        "latest-allowed",
        "min-required",
        "system",
    ];
    let refused = |why: &str| {
        Error::new(format!("`{text}` is not supported: {why}")).help("pin a released version")
    };
    match text.split_once(':').map(|(scheme, _)| scheme) {
        _ if ["{{", "{%", "${", "$("]
            .iter()
            .any(|opening| text.contains(opening)) =>
        {
            refused("iacup does not evaluate templates")
        }
        Some("path") => refused("a repository may choose a version, but not an executable"),
        Some("ref" | "tag" | "branch" | "rev") => refused("iacup does not build from source"),
        _ => Error::new(format!(
            "`{text}` is not a version, a prefix, a constraint or a keyword"
        ))
        .help(match closest(text, &KEYWORDS) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "write it like 1.9.8, 1.9, \"~> 1.9\" or latest".to_owned(),
        }),
    }
}

impl FromStr for Request {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        // A failed try builds an error, which a policy with many constraints would make the shim pay for.
        if !text.starts_with(['<', '>', '~', '=', '!'])
            && let Ok(version) = text.parse()
        {
            return Ok(Self::Exact(version));
        }
        if let Some(parts) = prefix(text) {
            return Ok(Self::Prefix(parts));
        }
        if let Some(pattern) = text.strip_prefix("latest:") {
            return Ok(Self::Matching(pattern.to_owned(), compile(pattern)?));
        }
        Ok(match text {
            "latest" | "latest-stable" => Self::Latest,
            "latest-pre" => Self::LatestPre,
            "latest-allowed" => Self::LatestAllowed,
            "min-required" => Self::MinRequired,
            "system" => Self::System,
            // `1,5` is a decimal comma far more often than the impossible "= 1.0.0, = 5.0.0".
            _ if text.contains(',') && !text.contains(['<', '>', '=']) => {
                return Err(unreadable(text));
            }
            _ => {
                let constraint: Constraint = text.parse().map_err(|_| unreadable(text))?;
                let exact = constraint
                    .exact()
                    .filter(|version| constraint.admits(version));
                exact.map_or(Self::Constraint(constraint), Self::Exact)
            }
        })
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(version) => version.fmt(f),
            Self::Prefix(parts) => f.write_str(
                &parts
                    .iter()
                    .map(u64::to_string)
                    .collect::<Vec<_>>()
                    .join("."),
            ),
            Self::Constraint(constraint) => constraint.fmt(f),
            Self::Provider(constraint) if !constraint.is_empty() => constraint.fmt(f),
            Self::Latest | Self::Provider(_) => f.write_str("latest"),
            Self::LatestPre => f.write_str("latest-pre"),
            Self::Matching(pattern, _) => write!(f, "latest:{pattern}"),
            Self::LatestAllowed => f.write_str("latest-allowed"),
            Self::MinRequired => f.write_str("min-required"),
            Self::System => f.write_str("system"),
        }
    }
}

impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}
