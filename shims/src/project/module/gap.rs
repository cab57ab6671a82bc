//! The parts of a root's code that iacup could not read.

use std::collections::BTreeSet;

use crate::base::{Error, Location};

/// Why a root may need more providers than were found.
#[derive(Debug, Clone, PartialEq)]
pub enum ModuleGap {
    /// A call of a remote module that the engine has not fetched.
    NotFetched(Location),
    /// A call of a local module, or a terragrunt `source`, whose folder is not there.
    Missing(Location),
    /// A terragrunt `source` that is not a folder on this machine.
    RemoteSource(Location),
    /// A terragrunt `include`, `source` or `generate`, by that word, which iacup cannot evaluate,
    /// and the environment variables that it needs and that are not set.
    NotEvaluated(&'static str, Location, BTreeSet<String>),
    Stack,
    /// A remote module that a full lock does not have.
    NotLocked(Location),
    /// A source that iacup leaves to the tool, and why.
    CannotLock(Location, Error),
    Unreadable(Error),
    /// `init -upgrade` or `-from-module` is about to replace the modules.
    AboutToChange,
}

impl ModuleGap {
    pub fn location(&self) -> Option<&Location> {
        match self {
            Self::NotFetched(location)
            | Self::Missing(location)
            | Self::RemoteSource(location)
            | Self::NotEvaluated(_, location, _)
            | Self::NotLocked(location)
            | Self::CannotLock(location, _) => Some(location),
            Self::Stack | Self::Unreadable(_) | Self::AboutToChange => None,
        }
    }
}
