//! Provider addresses.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::Tool;
use crate::base::{Error, Result};

const TERRAFORM_REGISTRY: &str = "registry.terraform.io";
const OPENTOFU_REGISTRY: &str = "registry.opentofu.org";

/// The host that `engine` gives to an address that names none.
pub fn default_registry(engine: &Tool) -> &'static str {
    if *engine == Tool::TOFU {
        OPENTOFU_REGISTRY
    } else {
        TERRAFORM_REGISTRY
    }
}

/// A provider's whole address, `host/namespace/type`, folded to lower case as Terraform does.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderAddress {
    host: String,
    namespace: String,
    name: String,
}

impl ProviderAddress {
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The last part of the address, which Terraform calls the type.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The provider's folder in the store. A port follows `_`, since a colon cannot be in a
    /// Windows file name.
    pub fn folder(&self) -> PathBuf {
        let host = self.host.replace(':', "_");
        [&host, &self.namespace, &self.name].iter().collect()
    }

    /// The provider of the same name in the other public registry, if this one is in either.
    pub fn in_other_registry(&self) -> Option<Self> {
        let other_host = match self.host() {
            TERRAFORM_REGISTRY => OPENTOFU_REGISTRY,
            OPENTOFU_REGISTRY => TERRAFORM_REGISTRY,
            _ => return None,
        };
        Some(Self {
            host: other_host.to_owned(),
            ..self.clone()
        })
    }

    /// Whether the provider is part of Terraform itself, and so is never installed.
    pub fn is_built_in(&self) -> bool {
        self.host == "terraform.io" && self.namespace == "builtin"
    }
}

impl FromStr for ProviderAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let spec: ProviderSpec = text.parse()?;
        let Some(host) = spec.host else {
            let message = format!("the provider address `{text}` has no host");
            return Err(Error::new(message).help("write HOST/NAMESPACE/TYPE"));
        };
        Ok(Self {
            host,
            namespace: spec.namespace,
            name: spec.name,
        })
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

/// A provider's address as people write it, where the host may be left to the tool.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderSpec {
    host: Option<String>,
    namespace: String,
    name: String,
}

impl ProviderSpec {
    /// Whether Terraform or OpenTofu would take this spec to mean `address`.
    pub fn names(&self, address: &ProviderAddress) -> bool {
        self.for_engine(&Tool::TERRAFORM) == *address || self.for_engine(&Tool::TOFU) == *address
    }

    /// The address that `engine` takes this spec to mean.
    pub fn for_engine(&self, engine: &Tool) -> ProviderAddress {
        let host = match &self.host {
            Some(host) => host,
            None => default_registry(engine),
        };
        ProviderAddress {
            host: host.to_owned(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    /// Makes a spec from its parts, unless one of them is malformed. HTTPS's own port is dropped.
    fn from_parts(host: Option<&str>, namespace: &str, name: &str) -> Option<Self> {
        if !host.is_none_or(is_host) || !is_label(namespace) || !is_label(name) {
            return None;
        }
        Some(Self {
            host: host.map(|host| host.trim_end_matches(":443").to_owned()),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
    }
}

impl FromStr for ProviderSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let folded = text.to_ascii_lowercase();
        let parts: Vec<&str> = folded.split('/').collect();
        let spec = match parts[..] {
            [name] => Self::from_parts(None, "hashicorp", name),
            [namespace, name] => Self::from_parts(None, namespace, name),
            [host, namespace, name] => Self::from_parts(Some(host), namespace, name),
            _ => None,
        };
        spec.ok_or_else(|| {
            Error::new(format!("`{text}` is not a provider address"))
                .help("write NAMESPACE/TYPE or HOST/NAMESPACE/TYPE, such as hashicorp/aws")
        })
    }
}

impl fmt::Display for ProviderSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(host) = &self.host {
            write!(f, "{host}/")?;
        }
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Whether `text` is a host's name, with or without a port.
fn is_host(text: &str) -> bool {
    match text.split_once(':') {
        Some((name, port)) => is_host_name(name) && is_port(port),
        None => is_host_name(text),
    }
}

/// Whether `text` is a host's name. That has no `_`, which stands for a port's colon in the store.
fn is_host_name(text: &str) -> bool {
    !text.contains('_') && text.split('.').all(is_label)
}

fn is_port(text: &str) -> bool {
    // `parse` alone would accept a leading `+`.
    text.bytes().all(|byte| byte.is_ascii_digit()) && text.parse::<u16>().is_ok()
}

/// Whether `text` can be a namespace, a type, or what stands between two dots of a host's name.
fn is_label(text: &str) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    let is_allowed = |c: char| is_alphanumeric(c) || c == '-' || c == '_';
    text.len() <= 128
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text.chars().all(is_allowed)
}
