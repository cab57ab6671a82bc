//! Logins, and which request may carry which.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use iacup_shims::base::toml::Node;
use iacup_shims::base::{Environment, Error, Limit, Result, TextFile};
use iacup_shims::settings::Settings;
use percent_encoding::percent_decode_str;
use reqwest::header::HeaderValue;
use url::Url;

use super::client::Request;
use super::netrc;

/// The only host that gets GITHUB_TOKEN.
pub const GITHUB_API: &str = "api.github.com";

/// An `Authorization` value. It has no way to be printed.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(HeaderValue);

impl Secret {
    pub fn bearer(token: &str) -> Result<Self> {
        Self::new(&format!("Bearer {}", token.trim()))
    }

    fn basic(user: &str, password: &str) -> Result<Self> {
        Self::new(&format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{user}:{password}"))
        ))
    }

    fn new(text: &str) -> Result<Self> {
        let mut value = HeaderValue::from_str(text).map_err(|_| {
            Error::new("a token holds characters that HTTP does not allow").help("copy it again")
        })?;
        value.set_sensitive(true);
        Ok(Self(value))
    }

    pub(super) fn header(&self) -> HeaderValue {
        self.0.clone()
    }
}

pub struct Credentials {
    /// By `host` or `host:port`. One whose variable is unset fails only when that host is asked.
    hosts: BTreeMap<String, Result<Secret>>,
    github: Option<Secret>,
    github_refused: AtomicBool,
}

impl Credentials {
    pub fn read(settings: &Settings) -> Result<Self> {
        let mut hosts = from_netrc(&settings.env);
        for node in settings.config.section("credentials")? {
            node.allow_only(&["username", "password", "password_env", "token", "token_env"])?;
            if node.key.contains('/') {
                return Err(node.locate(
                    Error::new("[credentials] is keyed by host")
                        .help("leave out https:// and the path"),
                ));
            }
            hosts.insert(
                node.key.to_ascii_lowercase(),
                configured(node, &settings.env),
            );
        }
        let github = settings
            .env
            .text("GITHUB_TOKEN")
            .ok()
            .flatten()
            .and_then(|token| Secret::bearer(token).ok());
        Ok(Self {
            hosts,
            github,
            github_refused: AtomicBool::new(false),
        })
    }

    /// The login for one hop of `request`. Nothing meant for the first host goes on to another, or to another port.
    pub fn login(&self, request: &Request<'_>, hop: &Url) -> Result<Option<Secret>> {
        let first = request.url;
        let at_origin = hop.origin() == first.origin();
        let upgraded = (first.scheme(), hop.scheme(), first.port(), hop.port())
            == ("http", "https", None, None);
        let host = hop.host_str().unwrap_or_default();
        if at_origin && request.token.is_some() {
            return Ok(request.token.cloned());
        }
        if at_origin && (!first.username().is_empty() || first.password().is_some()) {
            let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
            return Secret::basic(
                &decoded(first.username()),
                &decoded(first.password().unwrap_or_default()),
            )
            .map(Some);
        }
        if hop.scheme() != "https" && !(at_origin && request.chosen_by_user) {
            return Ok(None);
        }
        let with_port = self.hosts.get(&format!(
            "{host}:{}",
            hop.port_or_known_default().unwrap_or_default()
        ));
        let other_port = !at_origin && !upgraded && hop.host() == first.host();
        let github = self
            .github
            .clone()
            .filter(|_| host == GITHUB_API && !self.github_refused.load(Ordering::Relaxed));
        with_port
            .or(self.hosts.get(host).filter(|_| !other_port))
            .cloned()
            .or(github.map(Ok))
            .transpose()
    }

    /// Stops using GITHUB_TOKEN if that is what was `refused`: a stale one would fail reads that need none.
    pub fn forget_github_token(&self, refused: Option<&Secret>) -> bool {
        refused.is_some()
            && refused == self.github.as_ref()
            && !self.github_refused.swap(true, Ordering::Relaxed)
    }
}

fn configured(node: Node<'_>, env: &Environment) -> Result<Secret> {
    let value = |key: &str| match (
        node.optional_text(key)?,
        node.optional_text(&format!("{key}_env"))?,
    ) {
        (None, Some(name)) => env
            .text(name)?
            .map(|value| Some(value.to_owned()))
            .ok_or_else(|| {
                node.locate(
                    Error::new(format!(
                        "the {key} for {} is to come from {name}, which is not set",
                        node.key
                    ))
                    .help("set it"),
                )
            }),
        (written, _) => Ok(written.map(str::to_owned)),
    };
    match (
        value("token")?,
        node.optional_text("username")?,
        value("password")?,
    ) {
        (Some(token), None, None) => Secret::bearer(&token).map_err(|error| node.locate(error)),
        (None, Some(user), Some(password)) => Secret::basic(user, &password),
        _ => Err(node.locate(
            Error::new("this login is incomplete")
                .help("give a `token`, or a `username` and a `password`"),
        )),
    }
}

fn from_netrc(env: &Environment) -> BTreeMap<String, Result<Secret>> {
    let in_home = |name: &str| Some(env.user_folder()?.join(name));
    let paths = env.path("NETRC").map_or_else(
        || vec![in_home(".netrc"), in_home("_netrc")],
        |path| vec![Some(path)],
    );
    let file = paths
        .into_iter()
        .flatten()
        .find_map(|path| TextFile::read(&path, Limit::PIN).ok());
    // The first entry for a host wins.
    let machines = netrc::machines(file.as_ref().map_or("", |file| &file.text))
        .into_iter()
        .rev();
    machines
        .map(|[host, user, password]| (host, Secret::basic(&user, &password)))
        .collect()
}
