//! What a rule is about: a tool, a provider, a ruleset or a remote module, in one version or in any.

use std::fmt;

use crate::model::{MODULE_PREFIX, PackageName, Version};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Tool,
    Provider,
    Ruleset,
    Module,
    /// No rule names iacup's own release.
    Iacup,
}

#[derive(Debug, Clone)]
pub struct Subject {
    pub(super) kind: Kind,
    /// A tool's name, or `HOST/PATH`.
    pub(super) name: String,
    pub(super) version: Option<Version>,
    /// A module's version as it is written, which may be a branch or a commit.
    pub(super) reference: Option<String>,
}

impl Subject {
    pub fn package(name: &PackageName, version: Option<&Version>) -> Self {
        let kind = match name {
            _ if name.as_tool().is_some() => Kind::Tool,
            _ if name.as_provider().is_some() => Kind::Provider,
            _ if name.as_ruleset().is_some() => Kind::Ruleset,
            _ => Kind::Iacup,
        };
        Self {
            kind,
            name: name.to_string(),
            version: version.cloned(),
            reference: None,
        }
    }

    /// `address` is a `ModuleKey`'s, and `reference` a registry's version or a Git ref.
    pub fn module(address: &str, reference: Option<&str>) -> Self {
        let version = reference.and_then(|reference| reference.parse().ok());
        Self {
            kind: Kind::Module,
            name: address.to_owned(),
            version,
            reference: reference.map(str::to_owned),
        }
    }

    pub fn in_version(&self, version: &Version) -> Self {
        Self {
            version: Some(version.clone()),
            reference: None,
            ..self.clone()
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}{}",
            if self.kind == Kind::Module {
                MODULE_PREFIX
            } else {
                ""
            },
            self.name
        )?;
        match (&self.reference, &self.version) {
            (Some(reference), _) => write!(f, " {reference}"),
            (None, Some(version)) => write!(f, " {version}"),
            (None, None) => Ok(()),
        }
    }
}
