//! A SPEC on the command line: `TOOL[@REQUEST]`, where a name with a slash is a provider or a ruleset, or
//! `module:SOURCE[@VERSION]`.

use std::fmt;

use super::{
    MODULE_PREFIX, ModuleSpec, PackageName, ProviderConstraint, ProviderSpec, Request, Tool,
    Version,
};
use crate::base::{Error, ErrorKind, Result};

#[derive(Debug, Clone)]
pub struct Spec {
    pub name: SpecName,
    pub request: Option<Request>,
    /// As it was typed, for messages.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum SpecName {
    Package(PackageName),
    /// Without a host, its registry depends on whether Terraform or OpenTofu runs it.
    Provider(ProviderSpec),
    Module(ModuleSpec),
}

impl Spec {
    /// `tools` are the built-in ones and the user's own.
    pub fn parse(text: &str, tools: &[Tool]) -> Result<Self> {
        let (name, request) = text
            .split_once('@')
            .map_or((text, None), |(name, request)| (name, Some(request)));
        let parse = || {
            if let Some(module) = text.strip_prefix(MODULE_PREFIX) {
                return Ok((SpecName::Module(ModuleSpec::parse(module)?), None));
            }
            if let Ok(address) = name.parse() {
                return Ok((
                    SpecName::Package(PackageName::Ruleset(address)),
                    request.map(str::parse).transpose()?,
                ));
            }
            if name.contains('/') {
                let (name, request) = (
                    name.parse()?,
                    request.map(ProviderConstraint::of_request).transpose()?,
                );
                return Ok((SpecName::Provider(name), request.map(Request::Provider)));
            }
            if request.is_none() && name.parse::<Request>().is_ok() {
                return Err(Error::new(format!("`{name}` names no tool"))
                    .help(format!("write it like terraform@{name}")));
            }
            Ok((
                SpecName::Package(PackageName::Tool(Tool::among(name, tools)?)),
                request.map(str::parse).transpose()?,
            ))
        };
        let (name, request) = parse().map_err(|error| error.with_kind(ErrorKind::Usage))?;
        Ok(Self {
            name,
            request,
            text: text.to_owned(),
        })
    }

    /// Like `parse`, but `iacup` and `iacup@VERSION` name iacup's own release.
    pub fn parse_or_iacup(text: &str, tools: &[Tool]) -> Result<Self> {
        let request = match text.strip_prefix("iacup@") {
            None if text != "iacup" => return Self::parse(text, tools),
            None | Some("latest") => None,
            Some(version) => Some(
                version
                    .parse()
                    .map_err(|error: Error| error.with_kind(ErrorKind::Usage))?,
            ),
        };
        Ok(Self {
            name: SpecName::Package(PackageName::Iacup),
            request: request.map(Request::Exact),
            text: text.into(),
        })
    }

    /// A provider with no host means the one in either public registry.
    pub fn names(&self, name: &PackageName) -> bool {
        match &self.name {
            SpecName::Package(own) => own == name,
            SpecName::Provider(spec) => name
                .as_provider()
                .is_some_and(|address| spec.names(address)),
            SpecName::Module(_) => false,
        }
    }

    pub fn matches(&self, name: &PackageName, version: &Version) -> bool {
        self.names(name)
            && self
                .request
                .as_ref()
                .is_none_or(|request| request.admits(version))
    }

    pub fn module(&self) -> Option<&ModuleSpec> {
        if let SpecName::Module(module) = &self.name {
            Some(module)
        } else {
            None
        }
    }

    /// For commands that take no module.
    pub fn module_refused() -> Error {
        Error::usage("this command does not take a module")
            .help("a module's version is written where it is called; `iacup lock --full` locks it")
    }

    /// For commands that take only tools.
    pub fn tool(&self) -> Result<&Tool> {
        match &self.name {
            SpecName::Package(PackageName::Tool(tool)) => Ok(tool),
            SpecName::Module(_) => Err(Self::module_refused()),
            SpecName::Package(PackageName::Ruleset(address)) => Err(Error::usage(format!(
                "{address} is a ruleset, and this command takes a tool"
            ))
            .help("a ruleset's version is written in .tflint.hcl")),
            name => Err(Error::usage(format!(
                "{name} is a provider, and this command takes a tool"
            ))
            .help("name a tool, such as terraform")),
        }
    }
}

impl fmt::Display for SpecName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Package(name) => name.fmt(f),
            Self::Provider(spec) => spec.fmt(f),
            Self::Module(spec) => write!(f, "{MODULE_PREFIX}{}", spec.source),
        }
    }
}
