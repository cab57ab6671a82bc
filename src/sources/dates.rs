//! When a release was published. A signature's own time comes first, since no server between can change it.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{Hashes, Platform, Timestamp, Tool, Version, default_registry};
use iacup_shims::resolve::Dependency;
use serde::Deserialize;
use url::Url;

use super::Sources;
use super::registry::{decode, malformed};
use crate::net::{Failure, Network, Reply};

/// `None` if nothing gives a date.
pub fn release_date(
    sources: &Sources,
    dependency: &Dependency,
    version: &Version,
) -> Result<Option<Timestamp>> {
    let (Dependency { name, .. }, source) = (dependency, sources.of(&dependency.name));
    // A mirror may have the builds of other machines alone.
    let platforms = [dependency.likely_build(sources.settings.host)]
        .into_iter()
        .chain(Platform::ALL);
    let packages = Vec::from_iter(platforms.map(|platform| name.package(version, platform)));
    let recorded = |package| {
        sources
            .settings
            .home
            .find(package)?
            .receipt()
            .ok()?
            .released_at
    };
    let known = packages.iter().find_map(recorded);
    if known.is_some() || !source.is_reachable(&packages[0]) {
        return Ok(known);
    }
    let artifact = packages.iter().find_map(|package| {
        source
            .artifact(dependency, package, &Hashes::default())
            .transpose()
    });
    match artifact.transpose()? {
        Some(artifact) if artifact.provenance.signed_at.is_some() => {
            Ok(artifact.provenance.signing_time())
        }
        // It is from a network mirror, whose users may have no way to its registry.
        Some(artifact) if dependency.is_provider() && artifact.documents.is_empty() => Ok(None),
        _ => source.published_at(name, version),
    }
}

/// A server that has no such page gives no date. One that fails may have had one, so that is an error.
fn if_present(reply: Result<Reply, Failure>) -> Result<Option<Reply>> {
    match reply {
        Err(failure) if failure.may_be_absent() => Ok(None),
        reply => Ok(Some(reply?)),
    }
}

fn parse_time(reply: &Reply, text: &str) -> Result<Timestamp> {
    let time: jiff::Timestamp = text
        .parse()
        .map_err(|_| malformed(reply, format!("`{text}` is not a time")))?;
    Ok(Timestamp::from_seconds(
        time.as_second().try_into().unwrap_or(0),
    ))
}

/// The repository and the tag of a file of a release on GitHub.
pub(super) fn github_release_of(file: &Url) -> Option<(String, String)> {
    let path = file
        .path()
        .strip_prefix('/')
        .filter(|_| file.host_str() == Some("github.com"))?;
    let (repository, rest) = path.split_once("/releases/download/")?;
    Some((repository.to_owned(), rest.rsplit_once('/')?.0.to_owned()))
}

pub(super) fn on_github(
    network: &Network,
    (repository, tag): (String, String),
) -> Result<Option<Timestamp>> {
    #[derive(Deserialize)]
    struct Release {
        /// Its `created_at` is only the commit's date.
        published_at: Option<String>,
    }
    let url = Url::parse(&format!(
        "https://api.github.com/repos/{repository}/releases/tags/{tag}"
    ))
    .map_err(Error::new)?;
    let Some(reply) = if_present(network.get_once(&url))? else {
        return Ok(None);
    };
    decode::<Release>(&reply)?
        .published_at
        .map(|text| parse_time(&reply, &text))
        .transpose()
}

/// The registry protocol has no dates. Each public registry has a page of its own with all those of a provider or a
/// module. `kind` is `provider` or `module`.
pub(super) fn in_registry(
    (kind, address): (&str, &str),
    version: &Version,
    get: &dyn Fn(Url) -> Result<Reply, Failure>,
) -> Result<Option<Timestamp>> {
    #[derive(Deserialize)]
    struct Page {
        #[serde(default)]
        included: Vec<Included>,
        #[serde(default)]
        versions: Vec<Dated>,
    }
    #[derive(Deserialize)]
    struct Included {
        attributes: Dated,
    }
    #[derive(Deserialize)]
    struct Dated {
        #[serde(alias = "id")]
        version: String,
        #[serde(alias = "published-at")]
        published: Option<String>,
    }
    let url = match address.split_once('/') {
        Some((host, path)) if host == default_registry(&Tool::TERRAFORM) => {
            format!("https://{host}/v2/{kind}s/{path}?include={kind}-versions")
        }
        Some((host, path)) if host == default_registry(&Tool::TOFU) => {
            format!(
                "https://api.opentofu.org/registry/docs/{kind}s/{}/index.json",
                path.to_lowercase()
            )
        }
        _ => return Ok(None),
    };
    let Some(reply) = if_present(get(Url::parse(&url).map_err(Error::new)?))? else {
        return Ok(None);
    };
    let Page { included, versions } = decode(&reply)?;
    let all = included
        .into_iter()
        .map(|included| included.attributes)
        .chain(versions);
    let dates: BTreeMap<Version, String> = all
        .filter_map(|it| it.version.parse().ok().zip(it.published))
        .collect();
    dates
        .get(version)
        .map(|text| parse_time(&reply, text))
        .transpose()
}
