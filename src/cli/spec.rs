//! `TOOL[@REQUEST]`, where a name with a slash is a provider.

use std::collections::BTreeSet;

use iacup_shims::config::Config;
use iacup_shims::home::Product;
use iacup_shims::provider::Source;
use iacup_shims::tool::Tool;
use iacup_shims::version::{Request, Version};
use iacup_shims::{Error, Result};

use crate::providers::constraint::ProviderConstraint;

#[derive(Debug, Clone)]
pub enum Spec {
    Tool(Tool, Option<Request>),
    Provider(Source, Option<ProviderConstraint>),
}

impl Spec {
    pub fn parse(text: &str, config: &Config) -> Result<Self> {
        let (name, request) = text.split_once('@').map_or((text, None), |(name, request)| (name, Some(request)));
        let spec = if name.contains('/') {
            name.parse()
                .and_then(|source| Ok(Self::Provider(source, request.map(ProviderConstraint::of_request).transpose()?)))
        } else if request.is_none() && name.parse::<Request>().is_ok() {
            Err(Error::new(format!("`{name}` names no tool")).help(format!("write it like terraform@{name}")))
        } else {
            config.tool(name).and_then(|tool| Ok(Self::Tool(tool, request.map(str::parse).transpose()?)))
        };
        spec.map_err(Error::misuse)
    }

    pub fn parse_all(texts: &[String], config: &Config) -> Result<Vec<Self>> {
        texts.iter().map(|text| Self::parse(text, config)).collect()
    }

    /// For commands that give each name one request, where the last would silently win.
    pub fn parse_distinct(texts: &[String], config: &Config) -> Result<Vec<Self>> {
        let (specs, mut seen) = (Self::parse_all(texts, config)?, BTreeSet::new());
        match specs.iter().map(Self::name).find(|name| !seen.insert(name.to_ascii_lowercase())) {
            Some(name) => Err(Error::new(format!("{name} is named twice")).help("give it one version").misuse()),
            None => Ok(specs),
        }
    }

    /// A provider with no host is either public registry's.
    pub fn names(&self, product: &Product) -> bool {
        match (self, product) {
            (Self::Tool(tool, _), Product::Tool(other)) => tool == other,
            (Self::Provider(source, _), Product::Provider(address)) => source.names(address),
            _ => false,
        }
    }

    /// Whether it names this release.
    pub fn matches(&self, product: &Product, version: &Version) -> bool {
        self.names(product)
            && match self {
                Self::Tool(_, request) => request.as_ref().is_none_or(|request| request.admits(version)),
                Self::Provider(_, request) => request.as_ref().is_none_or(|request| request.admits(version)),
            }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Tool(tool, _) => tool.to_string(),
            Self::Provider(source, _) => source.to_string(),
        }
    }

    /// For commands that make no sense for a provider.
    pub fn into_tool(self) -> Result<(Tool, Option<Request>)> {
        match self {
            Self::Tool(tool, request) => Ok((tool, request)),
            Self::Provider(source, _) => {
                Err(Error::new(format!("{source} is a provider, and this command takes a tool"))
                    .help("name a tool, such as terraform")
                    .misuse())
            }
        }
    }
}
