//! What the registry protocols for providers and for modules share.

use std::collections::BTreeMap;

use iacup_shims::base::{Error, Result};
use serde::de::DeserializeOwned;
use url::Url;

use super::HostServices;
use crate::net::Reply;

pub fn malformed(reply: &Reply, problem: impl std::fmt::Display) -> Error {
    Error::new(format!("{} is not a proper reply: {problem}", reply.place))
        .help("tell whoever runs that source")
}

pub fn decode<T: DeserializeOwned>(reply: &Reply) -> Result<T> {
    serde_json::from_slice(&reply.body).map_err(|cause| malformed(reply, cause))
}

/// A link in a reply, which may be relative to it.
pub fn link(reply: &Reply, text: &str) -> Result<Url> {
    let url = reply
        .base
        .join(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "https" | "http"));
    url.ok_or_else(|| malformed(reply, "an address in it is not a web address"))
}

pub fn below(base: &Url, path: &str) -> Result<Url> {
    let mut url = base.clone();
    url.path_segments_mut()
        .map_err(|()| Error::new(format!("{base} is not a web address")).help("correct it"))?
        .pop_if_empty()
        .extend(path.split('/'));
    Ok(url)
}

pub fn discovery_url(host: &str) -> Result<Url> {
    Url::parse(&format!("https://{host}/.well-known/terraform.json"))
        .map_err(|_| Error::new(format!("`{host}` is not a host")).help("correct the address"))
}

/// The services in a host's discovery document, with absolute URLs.
pub fn services_in(reply: &Reply) -> Result<HostServices> {
    let services = decode::<BTreeMap<String, serde_json::Value>>(reply)?.into_iter();
    Ok(services
        .filter_map(|(id, url)| Some((id, link(reply, url.as_str()?).ok()?.to_string())))
        .collect())
}
