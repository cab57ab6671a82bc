//! What a pin asks for.

use std::fmt;
use std::str::FromStr;

use regex_lite::{Regex, RegexBuilder};

use super::constraint::Constraint;
use super::number::{Version, dotted};
use super::provider_constraint::ProviderConstraint;
use crate::base::{Error, Result, closest};

const HOW_TO_WRITE_A_PATTERN: &str = "write it like latest:^1\\.9\\.";

/// The versions that a pin, a variable or a SPEC asks for.
#[derive(Debug, Clone)]
pub enum Request {
    Exact(Version),
    /// `1` or `1.9` asks for the newest release that begins with those numbers.
    Prefix(Vec<u64>),
    Constraint(Constraint),
    /// Every request for a provider is of this kind, since theirs have a grammar of their own.
    Provider(ProviderConstraint),
    Latest,
    /// `latest-pre` asks for the newest version, pre-releases included.
    LatestPre,
    /// `latest:REGEX` asks for the newest version that matches. The text is the pattern as it was
    /// written.
    Matching(String, Regex),
    /// `latest-allowed` asks for the newest release that the module allows.
    LatestAllowed,
    /// `min-required` asks for the oldest release that the module allows.
    MinRequired,
    /// `system` asks for the program that is already on PATH.
    System,
}

impl Request {
    /// The one version that the request names, if it leaves no choice.
    pub fn exact(&self) -> Option<&Version> {
        match self {
            Self::Exact(version) => Some(version),
            Self::Provider(constraint) => constraint.exact(),
            _ => None,
        }
    }

    /// Whether the version that the request gives can change as releases appear.
    pub fn is_floating(&self) -> bool {
        self.exact().is_none() && !self.is_system()
    }

    pub fn is_system(&self) -> bool {
        matches!(self, Self::System)
    }

    /// Whether `version` is a candidate for the request.
    pub fn admits(&self, version: &Version) -> bool {
        let is_stable = !version.is_prerelease();
        match self {
            Self::Exact(exact) => exact == version,
            Self::Prefix(prefix) => is_stable && version.numbers().starts_with(prefix),
            Self::Constraint(constraint) => constraint.admits(version),
            Self::Provider(constraint) => constraint.admits(version),
            Self::Latest | Self::LatestAllowed | Self::MinRequired => is_stable,
            Self::LatestPre => true,
            Self::Matching(pattern, regex) => {
                let is_considered = is_stable || asks_for_prereleases(pattern);
                is_considered && regex.is_match(&version.to_string())
            }
            Self::System => false,
        }
    }

    /// Whether one version can satisfy both requests, as for `1.9` and `1.9.8`.
    pub fn overlaps(&self, other: &Self) -> bool {
        if self == other {
            return true;
        }
        let mut edges = self.edges().into_iter().chain(other.edges());
        edges.any(|version| self.admits(&version) && other.admits(&version))
    }

    /// The versions at the request's own boundaries, which tell offline whether it can meet a
    /// constraint.
    pub fn edges(&self) -> Vec<Version> {
        match self {
            Self::Exact(version) => vec![version.clone()],
            Self::Prefix(prefix) => {
                let major = prefix[0];
                let minor = prefix.get(1).copied().unwrap_or(0);
                vec![Version::new(major, minor, 0)]
            }
            Self::Constraint(constraint) => constraint.edges().collect(),
            Self::Matching(pattern, _) => edges_of_pattern(pattern),
            _ => Vec::new(),
        }
    }

    fn from_keyword(text: &str) -> Option<Self> {
        match text {
            "latest" | "latest-stable" => Some(Self::Latest),
            "latest-pre" => Some(Self::LatestPre),
            "latest-allowed" => Some(Self::LatestAllowed),
            "min-required" => Some(Self::MinRequired),
            "system" => Some(Self::System),
            _ => None,
        }
    }

    /// Makes a request of a constraint. One that admits a single version is an exact request.
    fn from_constraint(constraint: Constraint) -> Self {
        match constraint.exact() {
            Some(version) if constraint.admits(&version) => Self::Exact(version),
            _ => Self::Constraint(constraint),
        }
    }
}

impl FromStr for Request {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();

        // Text that fails to parse as a version builds an error, which a policy with many
        // constraints would make the shim pay for.
        let has_operator = text.starts_with(['<', '>', '~', '=', '!']);
        if !has_operator && let Ok(version) = text.parse() {
            return Ok(Self::Exact(version));
        }
        if let Some(prefix) = parse_prefix(text) {
            return Ok(Self::Prefix(prefix));
        }
        if let Some(pattern) = text.strip_prefix("latest:") {
            let regex = compile_pattern(pattern)?;
            return Ok(Self::Matching(pattern.to_owned(), regex));
        }
        if let Some(request) = Self::from_keyword(text) {
            return Ok(request);
        }

        // `1,5` is a decimal comma far more often than the impossible "= 1.0.0, = 5.0.0".
        let has_decimal_comma = text.contains(',') && !text.contains(['<', '>', '=']);
        if !has_decimal_comma && let Ok(constraint) = text.parse() {
            return Ok(Self::from_constraint(constraint));
        }
        Err(not_a_request(text))
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(version) => version.fmt(f),
            Self::Prefix(prefix) => f.write_str(&dotted(prefix)),
            Self::Constraint(constraint) => constraint.fmt(f),
            Self::Provider(constraint) if constraint.is_empty() => f.write_str("latest"),
            Self::Provider(constraint) => constraint.fmt(f),
            Self::Latest => f.write_str("latest"),
            Self::LatestPre => f.write_str("latest-pre"),
            Self::Matching(pattern, _) => write!(f, "latest:{pattern}"),
            Self::LatestAllowed => f.write_str("latest-allowed"),
            Self::MinRequired => f.write_str("min-required"),
            Self::System => f.write_str("system"),
        }
    }
}

/// Two requests are equal if they print alike.
impl PartialEq for Request {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

/// Reads a request of one or two numbers, such as `1` or `v1.9`.
fn parse_prefix(text: &str) -> Option<Vec<u64>> {
    let numbers = text.strip_prefix('v').unwrap_or(text);
    let prefix: Vec<u64> = numbers
        .split('.')
        .map(parse_digits)
        .collect::<Option<_>>()?;
    if prefix.len() >= 3 {
        return None;
    }
    Some(prefix)
}

fn parse_digits(text: &str) -> Option<u64> {
    // `parse` alone would accept a leading `+`.
    if !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    text.parse().ok()
}

/// Compiles the pattern of `latest:REGEX`, whether it is one of tfenv's POSIX patterns or one of
/// tenv's RE2 ones.
fn compile_pattern(pattern: &str) -> Result<Regex> {
    // These are operators in POSIX with a backslash, and in RE2 without. No version holds them, so
    // either spelling is taken for the operator.
    const OPERATORS: [&str; 7] = ["+", "?", "(", ")", "{", "}", "|"];
    const MAX_COMPILED_SIZE: usize = 1 << 16;

    // No version holds one, and a pin file could not hold the pattern on one line.
    if pattern.contains(char::is_control) {
        let problem = format!("the pattern `{pattern}` holds a line break or a control character");
        return Err(Error::new(problem).help(HOW_TO_WRITE_A_PATTERN));
    }

    let mut extended = pattern.to_owned();
    for operator in OPERATORS {
        extended = extended.replace(&format!("\\{operator}"), operator);
    }

    RegexBuilder::new(&extended)
        .size_limit(MAX_COMPILED_SIZE)
        .build()
        .map_err(|cause| {
            Error::new(format!("`{pattern}` is not a regular expression: {cause}"))
                .help(HOW_TO_WRITE_A_PATTERN)
        })
}

/// Whether a pattern includes pre-releases. By tfenv's rule it does if it is empty, or has a letter
/// that is not part of a class such as `\d`.
fn asks_for_prereleases(pattern: &str) -> bool {
    let without_classes = pattern
        .replace("\\d", "")
        .replace("\\b", "")
        .replace("[:digit:]", "");
    pattern.is_empty() || without_classes.contains(|c: char| c.is_ascii_alphabetic())
}

/// The edges of a pattern that only spells a plain request, as `^1\.9\.` spells `1.9`. Any other
/// pattern has none.
fn edges_of_pattern(pattern: &str) -> Vec<Version> {
    let literal = pattern.replace(['^', '$', '\\'], "");
    match literal.trim_end_matches(['.', '*']).parse::<Request>() {
        Ok(request) => request.edges(),
        Err(_) => Vec::new(),
    }
}

/// The error for text that is no kind of request.
fn not_a_request(text: &str) -> Error {
    const KEYWORDS: [&str; 6] = [
        "latest",
        "latest-stable",
        "latest-pre",
        "latest-allowed",
        "min-required",
        "system",
    ];

    if let Some(reason) = why_unsupported(text) {
        let message = format!("`{text}` is not supported: {reason}");
        return Error::new(message).help("pin a released version");
    }

    let message = format!("`{text}` is not a version, a prefix, a constraint or a keyword");
    let help = match closest(text, &KEYWORDS) {
        Some(keyword) => format!("did you mean `{keyword}`?"),
        None => "write it like 1.9.8, 1.9, \"~> 1.9\" or latest".to_owned(),
    };
    Error::new(message).help(help)
}

/// Says why iacup refuses `text`, if it is a form of request that another manager accepts.
fn why_unsupported(text: &str) -> Option<&'static str> {
    const TEMPLATE_OPENINGS: [&str; 4] = ["{{", "{%", "${", "$("];

    if TEMPLATE_OPENINGS.iter().any(|start| text.contains(start)) {
        return Some("iacup does not evaluate templates");
    }
    match text.split_once(':')? {
        ("path", _) => Some("a repository may choose a version, but not an executable"),
        ("ref" | "tag" | "branch" | "rev", _) => Some("iacup does not build from source"),
        _ => None,
    }
}
