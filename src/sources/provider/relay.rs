//! A registry's replies as they are, for an engine that is to judge them itself.

use iacup_shims::base::Result;
use iacup_shims::model::{ProviderAddress, Tool, Version};
use iacup_shims::resolve::Engine;
use serde_json::Value;

use super::registry::{self, LINKS, SERVICE, versions_path};
use super::{HostServices, ProviderSource};
use crate::net::{Failure, Reply};
use crate::sources::registry::{decode, link};
use crate::store::Artifact;

pub struct RegistryRelay<'a> {
    pub(in crate::sources) source: &'a ProviderSource,
    pub(in crate::sources) engine: &'a Engine,
}

impl RegistryRelay<'_> {
    /// The services of `host` as the engine would find them.
    pub fn services(&self, host: &str) -> Result<HostServices, Failure> {
        let config = self.source.cli_config(&self.engine.tool)?;
        let discover = || {
            let token = config.token(&self.source.clients.settings.env, host)?;
            Ok(registry::discover_services(self.source, host, token.as_ref())?.0)
        };
        config.services(host).map_or_else(discover, Ok)
    }

    /// `services`, with providers served from `url`.
    pub fn redirect(mut services: HostServices, url: String) -> HostServices {
        services.insert(SERVICE.to_owned(), url);
        services
    }

    /// The reply at `path` below the provider service of `host`.
    pub fn reply(&self, host: &str, path: &str) -> Result<Reply, Failure> {
        registry::ask(
            self.source,
            &registry::discover(self.source, host, &self.engine.tool)?,
            path,
        )
    }

    /// The reply about a build, in which each link is `prefix` and the name of its field.
    pub fn with_links_below(&self, reply: &Reply, prefix: &str) -> Result<Vec<u8>> {
        let mut fields: serde_json::Map<String, Value> = decode(reply)?;
        for (name, value) in fields
            .iter_mut()
            .filter(|(name, _)| LINKS.contains(&name.as_str()))
        {
            if value.as_str().is_some_and(|text| !text.is_empty()) {
                *value = format!("{prefix}/{name}").into();
            }
        }
        Ok(Value::Object(fields).to_string().into_bytes())
    }

    /// The reply that lists a provider's versions, with only those to `keep`.
    pub fn with_only_versions(
        &self,
        reply: &Reply,
        keep: &dyn Fn(&Version) -> bool,
    ) -> Result<Vec<u8>> {
        let mut fields: serde_json::Map<String, Value> = decode(reply)?;
        if let Some(Value::Array(listed)) = fields.get_mut("versions") {
            listed.retain(|it| {
                it["version"]
                    .as_str()
                    .and_then(|text| text.parse().ok())
                    .is_some_and(|it| keep(&it))
            });
        }
        Ok(Value::Object(fields).to_string().into_bytes())
    }

    /// The document that `field` of the reply about a build links to.
    pub fn linked(&self, reply: &Reply, field: &str) -> Result<Reply, Failure> {
        let fields: Value = decode(reply)?;
        self.source
            .clients
            .network
            .get_once(&link(reply, fields[field].as_str().unwrap_or_default())?)
    }

    /// Whether the engine would take `artifact` from its registry without a word, and lock exactly the hashes that iacup
    /// would. If not, the engine's own installer must see the replies.
    pub fn is_ordinary(&self, address: &ProviderAddress, artifact: &Artifact) -> Result<bool> {
        let has = |reply: &Reply, field: &str| {
            decode::<Value>(reply).is_ok_and(|fields| {
                !fields[field].is_null() && fields[field] != Value::Array(Vec::new())
            })
        };
        let has_warnings = has(
            &self.reply(address.host(), &versions_path(address))?,
            "warnings",
        );
        // From 1.12 on, OpenTofu also locks the other platforms' hashes that are listed there.
        let reads_packages = self.engine.tool == Tool::TOFU
            && self
                .engine
                .version
                .as_ref()
                .is_none_or(|version| version.numbers() >= [1, 12, 0]);
        let has_packages = reads_packages
            && artifact
                .documents
                .iter()
                .any(|reply| has(reply, "packages"));
        Ok(!(has_warnings || has_packages || artifact.is_incompatible)
            && artifact.provenance.signer.is_some()
            && artifact.listed.len() > 1)
    }
}
