//! The real tools that a history uses.

use std::fmt;

use crate::e2e::OLD_TERRAGRUNT;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tool {
    pub name: &'static str,
    pub version: &'static str,
}

impl Tool {
    pub const fn new(name: &'static str, version: &'static str) -> Self {
        Self { name, version }
    }

    /// Whether this engine evaluates a `source` that refers to a local value.
    pub fn evaluates_sources(self) -> bool {
        self.version != "1.5.7"
    }

    /// Whether this Terragrunt spells its flags and variables with the word `terragrunt`.
    pub fn is_old_terragrunt(self) -> bool {
        self.version == OLD_TERRAGRUNT
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

/// The hooks of every unit in a history. Each kind includes the hooks of the one before.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Hooks {
    None,
    OnCommands,
    /// Hooks on `init-from-module`, which run when Terragrunt fetches the source.
    OnFetch,
    /// One of those copies in `backend.tf`, which decides where the state is.
    CopyingBackend,
}

/// What a history's folders are, and which tools run in them.
#[derive(Clone, Copy)]
pub enum Tools {
    Roots {
        engine: Tool,
    },
    Units {
        terragrunt: Tool,
        engine: Tool,
        hooks: Hooks,
    },
    /// The builder is Kustomize or kubectl.
    Kustomizations {
        builder: Tool,
    },
}

impl Tools {
    /// The tool that the user starts.
    pub fn started(self) -> Tool {
        match self {
            Self::Roots { engine } => engine,
            Self::Units { terragrunt, .. } => terragrunt,
            Self::Kustomizations { builder } => builder,
        }
    }

    pub fn all(self) -> Vec<Tool> {
        match self {
            Self::Units {
                terragrunt, engine, ..
            } => vec![terragrunt, engine],
            _ => vec![self.started()],
        }
    }

    pub fn hooks(self) -> Hooks {
        match self {
            Self::Units { hooks, .. } => hooks,
            _ => Hooks::None,
        }
    }

    pub fn has_units(self) -> bool {
        matches!(self, Self::Units { .. })
    }

    pub fn has_kustomizations(self) -> bool {
        matches!(self, Self::Kustomizations { .. })
    }
}

impl fmt::Display for Tools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Units {
                terragrunt,
                engine,
                hooks,
            } => write!(f, "{terragrunt} with {engine}, hooks {hooks:?}"),
            _ => self.started().fmt(f),
        }
    }
}
