//! The address of a module in a registry.

use iacup_shims::base::Result;
use iacup_shims::model::{Constraint, ModuleKey, ModuleRequest, Tool};

#[derive(Clone)]
pub struct RegistryModule {
    pub host: String,
    /// The rest of the address, as `NAMESPACE/NAME/SYSTEM`.
    pub path: String,
    pub constraint: Option<Constraint>,
    /// The tool whose CLI configuration has the host's login.
    pub engine: Tool,
}

impl RegistryModule {
    /// Reads `[HOST/]NAMESPACE/NAME/SYSTEM`, and gives `None` for any other address. Only a bad
    /// `version` is an error.
    pub(super) fn parse(
        address: &str,
        default_host: &str,
        version: Option<&str>,
        engine: &Tool,
    ) -> Result<Option<Self>> {
        let parts: Vec<&str> = address.split('/').collect();
        let host = match parts[..] {
            [_, _, _] => default_host,
            [host, _, _, _] if is_host(host) => host,
            _ => return Ok(None),
        };
        let names = &parts[parts.len() - 3..];
        if !names.iter().all(|name| is_name(name)) {
            return Ok(None);
        }

        let constraint = match version {
            None | Some("") => None,
            Some(text) => Some(text.parse()?),
        };
        Ok(Some(Self {
            host: host.trim_end_matches(":443").to_lowercase(),
            path: names.join("/"),
            constraint,
            engine: engine.clone(),
        }))
    }

    pub fn address(&self) -> String {
        format!("{}/{}", self.host, self.path)
    }

    pub(super) fn key(&self) -> ModuleKey {
        ModuleKey {
            address: self.address(),
            request: ModuleRequest::of_constraint(self.constraint.as_ref()),
        }
    }
}

fn is_host(part: &str) -> bool {
    (part.contains('.') || part.starts_with("localhost"))
        && !part.starts_with('.')
        && !part.contains('@')
}

fn is_name(part: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    part.starts_with(|first: char| first.is_ascii_alphanumeric()) && part.bytes().all(is_allowed)
}
