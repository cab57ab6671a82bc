//! The module registry protocol: discovery, versions, and where a version is.

use std::collections::BTreeSet;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::Version;
use serde::Deserialize;
use url::Url;

use super::remote::{RegistryModule, RemoteModule};
use super::{ModuleSource, web};
use crate::net::{Failure, FailureKind, Reply, Secret};
use crate::sources::HostServices;
use crate::sources::registry::{below, decode, discovery_url, malformed, services_in};

const SERVICE: &str = "modules.v1";

#[derive(Deserialize)]
struct Listing {
    modules: Vec<Versions>,
}

#[derive(Deserialize)]
struct Versions {
    versions: Option<Vec<Listed>>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
}

/// OpenTofu's registry answers with this in place of the header.
#[derive(Deserialize)]
struct Located {
    location: String,
}

pub fn get_once(
    source: &ModuleSource<'_>,
    url: Url,
    token: Option<&Secret>,
) -> Result<Reply, Failure> {
    source.fetched.replies.get(url.clone(), || {
        source.sources.network.get_from_source(&url, token)
    })
}

/// The logins and `host` blocks are those that apply to providers.
fn ask(source: &ModuleSource<'_>, module: &RegistryModule, path: &str) -> Result<Reply, Failure> {
    let (config, host) = (source.sources.cli_config(&module.engine)?, &module.host);
    let token = source
        .fetched
        .tokens
        .get((host.clone(), module.engine.clone()), || {
            config.token(&source.sources.settings.env, host)
        })?;
    let base_of = |services: HostServices| Url::parse(services.get(SERVICE)?).ok();
    let (base, token) = match config.services(host).and_then(base_of) {
        Some(base) => (base, token),
        None => {
            let reply = get_once(source, discovery_url(host)?, token.as_ref())?;
            let base = base_of(services_in(&reply)?)
                .ok_or_else(|| malformed(&reply, "it offers no modules"))?;
            // The token goes to the service that the host names, as Terraform sends it, but never in the clear.
            (base.clone(), token.filter(|_| base.scheme() == "https"))
        }
    };
    get_once(
        source,
        below(&base, &format!("{}/{path}", module.path))?,
        token.as_ref(),
    )
    .map_err(|failure| {
        let error = Error::unavailable(failure.error.message());
        let error = match failure.kind {
            FailureKind::Absent => error.help("check the module's address and version"),
            FailureKind::Denied => error.help(format!(
                "log in with `{} login {host}`, or set its TF_TOKEN_ variable",
                module.engine
            )),
            _ => return failure,
        };
        Failure { error, ..failure }
    })
}

pub fn versions(source: &ModuleSource<'_>, module: &RegistryModule) -> Result<BTreeSet<Version>> {
    let listing: Listing = decode(&ask(source, module, "versions")?)?;
    let listed = listing
        .modules
        .into_iter()
        .take(1)
        .flat_map(|module| module.versions.unwrap_or_default());
    Ok(listed
        .filter_map(|listed| listed.version.parse().ok())
        .collect())
}

pub fn location(
    source: &ModuleSource<'_>,
    module: &RegistryModule,
    version: &Version,
) -> Result<RemoteModule> {
    let reply = ask(source, module, &format!("{version}/download"))?;
    let location = reply
        .module_location
        .clone()
        .map_or_else(|| decode(&reply).map(|Located { location }| location), Ok)?;
    web::named_by(&reply, &location)
}
