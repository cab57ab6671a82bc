//! The operators of a constraint, which `required_version` and providers share.

use std::cmp::Ordering;

/// How a version must compare with a term's bound. The order of the variants decides the order in
/// which terms with the same bound are printed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operator {
    Greater,
    AtLeast,
    Equal,
    /// `~>` asks for at least the bound, with every written part but the last fixed.
    Pessimistic,
    AtMost,
    Less,
    NotEqual,
}

impl Operator {
    /// Every operator, with the longer symbols first so that `>=` is not taken for `>`.
    const LONGEST_FIRST: [Self; 7] = [
        Self::AtLeast,
        Self::AtMost,
        Self::NotEqual,
        Self::Pessimistic,
        Self::Greater,
        Self::Less,
        Self::Equal,
    ];

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Greater => ">",
            Self::AtLeast => ">=",
            Self::Equal => "=",
            Self::Pessimistic => "~>",
            Self::AtMost => "<=",
            Self::Less => "<",
            Self::NotEqual => "!=",
        }
    }

    /// Whether a version passes, given how it compares with the bound. `~>` has an upper end as
    /// well, which the caller must check.
    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Greater => order.is_gt(),
            Self::AtLeast | Self::Pessimistic => order.is_ge(),
            Self::Equal => order.is_eq(),
            Self::AtMost => order.is_le(),
            Self::Less => order.is_lt(),
            Self::NotEqual => order.is_ne(),
        }
    }
}

/// A term such as `>= 1.5`, whose bound is still text since each dialect reads it in its own way.
pub(super) struct WrittenTerm<'a> {
    pub operator: Operator,
    pub bound: &'a str,
}

impl<'a> WrittenTerm<'a> {
    /// Takes the operator off the front of a term. With none, the term asks for equality.
    pub fn split(term: &'a str) -> Self {
        for operator in Operator::LONGEST_FIRST {
            if let Some(bound) = term.strip_prefix(operator.symbol()) {
                return Self { operator, bound };
            }
        }
        Self {
            operator: Operator::Equal,
            bound: term,
        }
    }
}
