//! Provider addresses.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::Tool;
use crate::base::{Error, Result};

/// `host/namespace/type`, folded to lower case as Terraform does.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderAddress {
    host: String,
    namespace: String,
    name: String,
}

/// An address as people write it, where the host may be left to the tool.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderSpec {
    host: Option<String>,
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

    /// The last part, which Terraform calls the type.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its folder in the store. A port's colon cannot be in a Windows file name.
    pub fn folder(&self) -> PathBuf {
        [&self.host.replace(':', "_"), &self.namespace, &self.name]
            .iter()
            .collect()
    }

    /// The provider of the same name in the other public registry, if this one is in either.
    pub fn in_other_registry(&self) -> Option<Self> {
        let hosts = [Tool::TERRAFORM, Tool::TOFU].map(|engine| default_registry(&engine));
        let other = hosts[1 - hosts.iter().position(|host| *host == self.host)?];
        Some(Self {
            host: other.to_owned(),
            ..self.clone()
        })
    }

    pub fn is_built_in(&self) -> bool {
        self.host == "terraform.io" && self.namespace == "builtin"
    }
}

pub fn default_registry(engine: &Tool) -> &'static str {
    if *engine == Tool::TOFU {
        "registry.opentofu.org"
    } else {
        "registry.terraform.io"
    }
}

impl ProviderSpec {
    /// Whether it means `address` to either tool.
    pub fn names(&self, address: &ProviderAddress) -> bool {
        [Tool::TERRAFORM, Tool::TOFU]
            .iter()
            .any(|engine| self.for_engine(engine) == *address)
    }

    pub fn for_engine(&self, engine: &Tool) -> ProviderAddress {
        let host = self
            .host
            .clone()
            .unwrap_or_else(|| default_registry(engine).to_owned());
        ProviderAddress {
            host,
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }
}

fn is_label(part: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    part.len() <= 128
        && part.starts_with(edge)
        && part.ends_with(edge)
        && part.chars().all(|c| edge(c) || c == '-' || c == '_')
}

fn is_host(host: &str) -> bool {
    let (name, port) = host.split_once(':').unwrap_or((host, "443"));
    let digits = port.bytes().all(|byte| byte.is_ascii_digit());
    !name.contains('_') && name.split('.').all(is_label) && digits && port.parse::<u16>().is_ok()
}

impl FromStr for ProviderSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = || {
            Error::new(format!("`{text}` is not a provider address"))
                .help("write NAMESPACE/TYPE or HOST/NAMESPACE/TYPE, such as hashicorp/aws")
        };
        let folded = text.to_ascii_lowercase();
        let (host, namespace, name) = match folded.split('/').collect::<Vec<_>>()[..] {
            [name] => (None, "hashicorp", name),
            [namespace, name] => (None, namespace, name),
            [host, namespace, name] if is_host(host) => {
                (Some(host.trim_end_matches(":443")), namespace, name)
            }
            _ => return Err(invalid()),
        };
        if !is_label(namespace) || !is_label(name) {
            return Err(invalid());
        }
        Ok(Self {
            host: host.map(str::to_owned),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
    }
}

impl FromStr for ProviderAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text.parse()? {
            ProviderSpec {
                host: Some(host),
                namespace,
                name,
            } => Ok(Self {
                host,
                namespace,
                name,
            }),
            _ => Err(
                Error::new(format!("the provider address `{text}` has no host"))
                    .help("write HOST/NAMESPACE/TYPE"),
            ),
        }
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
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
