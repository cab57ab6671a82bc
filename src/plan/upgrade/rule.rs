//! What one line allows, and the same line with its numbers changed so that it allows another version.

use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use iacup_shims::model::{Constraint, ProviderConstraint, Request, Version};
use iacup_shims::project::Requirement;
use regex_lite::{Captures, Regex};

/// Each kind has a grammar of its own: `1.9` is a prefix in a pin, and 1.9.0 in a constraint.
#[derive(Clone)]
pub enum Rule {
    Pin(Request),
    /// In `[providers]`.
    ProviderPin(ProviderConstraint),
    Required(Requirement),
    Constraint(Constraint),
    Provider(ProviderConstraint),
}

/// An operator and its number, as they are written.
struct Term {
    operator: String,
    number: String,
    span: Range<usize>,
}

impl Rule {
    pub fn admits(&self, version: &Version) -> bool {
        match self {
            Self::Pin(request) => request.admits(version),
            Self::ProviderPin(constraint) => constraint.admits(version),
            Self::Required(requirement) => requirement.admits(version),
            Self::Constraint(constraint) => constraint.admits(version),
            Self::Provider(constraint) => constraint.holds_for(version),
        }
    }

    pub fn is_exact_pin(&self) -> bool {
        match self {
            Self::Pin(request) => request.exact().is_some(),
            Self::ProviderPin(constraint) => constraint.exact().is_some(),
            _ => false,
        }
    }

    /// Whether `text`, which may have quotes and escapes, says just this.
    pub fn is_written_as(&self, text: &str) -> bool {
        self.of_terms(&terms(text))
            .is_some_and(|written| written.to_string() == self.to_string())
    }

    /// `text` with new numbers in the terms that refuse `version`, and what it then allows. `None` if no number would do.
    pub fn moved(&self, text: &str, version: &Version) -> Option<(String, Self)> {
        let mut moved = text.to_owned();
        for Term {
            operator,
            number,
            span,
        } in terms(text).iter().rev()
        {
            let fits = |number: &String| {
                self.of_text(&format!("{operator}{number}"))
                    .is_some_and(|it| it.admits(version))
            };
            if !fits(number) {
                moved.replace_range(
                    span.clone(),
                    &spellings(operator, number, version)
                        .into_iter()
                        .find(fits)?,
                );
            }
        }
        self.of_terms(&terms(&moved))
            .filter(|rule| rule.admits(version))
            .map(|rule| (moved, rule))
    }

    fn of_terms(&self, terms: &[Term]) -> Option<Self> {
        self.of_text(
            &Vec::from_iter(
                terms
                    .iter()
                    .map(|term| format!("{}{}", term.operator, term.number)),
            )
            .join(","),
        )
    }

    fn of_text(&self, text: &str) -> Option<Self> {
        Some(match self {
            Self::Pin(_) => Self::Pin(text.parse().ok()?),
            Self::ProviderPin(_) => Self::ProviderPin(ProviderConstraint::of_request(text).ok()?),
            Self::Constraint(_) => Self::Constraint(text.parse().ok()?),
            Self::Provider(_) => Self::Provider(text.parse().ok()?),
            Self::Required(old) => {
                let mut new = old.clone();
                new.constraint = text.parse().ok()?;
                Self::Required(new)
            }
        })
    }
}

/// The numbers that could replace `old`, best first. They have as many parts as it has, where that will do.
fn spellings(operator: &str, old: &str, version: &Version) -> Vec<String> {
    let old = Vec::from_iter(
        old.split(['-', '+'])
            .take(1)
            .flat_map(|numbers| numbers.split('.'))
            .take(3),
    );
    let (numbers, last) = (version.numbers(), old.len() - 1);
    // The numbers before `index`, then `part`, then zeros.
    let with = |index: usize, part: u64| {
        let parts = numbers[..index]
            .iter()
            .copied()
            .chain([part, 0, 0])
            .take(old.len());
        Vec::from_iter(parts.map(|part| part.to_string())).join(".")
    };
    match operator {
        "~>" if last > 0 => vec![with(last, 0), version.to_string()],
        "<" => {
            let index = old.iter().rposition(|part| *part != "0").unwrap_or(last);
            vec![with(index, numbers[index].saturating_add(1))]
        }
        // These are there to keep a version out.
        ">" | "!=" => Vec::new(),
        _ => vec![with(last, numbers[last]), version.to_string()],
    }
}

fn terms(text: &str) -> Vec<Term> {
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"([~<>=!\s]*)v?(\d+(?:\.\d+)*[-+0-9A-Za-z.]*)").expect("it is valid")
    });
    let term = |found: Captures<'_>| {
        let number = found.get(2)?;
        Some(Term {
            operator: found[1].split_whitespace().collect(),
            number: number.as_str().into(),
            span: number.range(),
        })
    };
    // The `<<` of a heredoc is no operator, and its name may hold a digit.
    let start = text
        .find('\n')
        .filter(|_| text.starts_with("<<"))
        .unwrap_or(0);
    let end = text
        .trim_end()
        .rfind('\n')
        .filter(|end| start > 0 && *end > start)
        .unwrap_or(text.len());
    TERM.captures_iter(&(" ".repeat(start) + &unescaped(&text[start..end])))
        .filter_map(term)
        .collect()
}

/// Programs that write JSON put `\u003e` for `>`. Spaces keep every other character in its place.
pub fn unescaped(text: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\\u00([2-7][0-9A-Fa-f])").expect("it is valid"));
    let character =
        |found: &Captures<'_>| u8::from_str_radix(&found[1], 16).map_or(' ', char::from);
    ESCAPE
        .replace_all(text, |found: &Captures<'_>| {
            format!("{:<6}", character(found))
        })
        .into_owned()
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pin(request) => request.fmt(f),
            Self::ProviderPin(constraint) | Self::Provider(constraint) => constraint.fmt(f),
            Self::Required(Requirement { constraint, .. }) | Self::Constraint(constraint) => {
                constraint.fmt(f)
            }
        }
    }
}
