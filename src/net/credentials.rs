//! Logins, and which request may carry which.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use iacup_shims::base::toml::Node;
use iacup_shims::base::{Environment, Error, Limit, Result, TextFile, read_bytes};
use iacup_shims::settings::Settings;
use percent_encoding::percent_decode_str;
use url::Url;

use super::netrc;
use super::request::Request;
use super::secret::Secret;

/// The only host that gets GITHUB_TOKEN.
pub const GITHUB_API: &str = "api.github.com";

/// The user's logins, from `[credentials]`, `.netrc` and GITHUB_TOKEN.
pub struct Credentials {
    /// The logins by `host` or `host:port`. One whose variable is unset fails only when that host
    /// is asked.
    hosts: BTreeMap<String, Result<Secret>>,
    github_token: Option<Secret>,
    github_token_was_refused: AtomicBool,
    /// Why `.netrc` is not text, if so. It fails only a request whose login could be in that file.
    netrc_error: Option<Error>,
}

impl Credentials {
    pub fn read(settings: &Settings) -> Result<Self> {
        let netrc = read_netrc(&settings.env);
        let mut hosts = match &netrc {
            Some(Ok(file)) => netrc_logins(file),
            _ => BTreeMap::new(),
        };

        for node in settings.config.section("credentials")? {
            node.allow_only(&["username", "password", "password_env", "token", "token_env"])?;
            if node.key.contains('/') {
                let error = Error::new("[credentials] is keyed by host")
                    .help("leave out https:// and the path");
                return Err(node.locate(error));
            }
            let login = configured_login(node, &settings.env);
            hosts.insert(node.key.to_ascii_lowercase(), login);
        }

        Ok(Self {
            hosts,
            github_token: github_token(&settings.env),
            github_token_was_refused: AtomicBool::new(false),
            netrc_error: netrc.and_then(Result::err),
        })
    }

    /// Chooses the login for one hop of `request`. Nothing that is meant for the first host goes
    /// on to another, or to another port.
    pub fn login(&self, request: &Request<'_>, hop: &Url) -> Result<Option<Secret>> {
        let is_at_origin = hop.origin() == request.url.origin();
        if is_at_origin {
            if let Some(token) = request.token {
                return Ok(Some(token.clone()));
            }
            if let Some(login) = login_in_url(request.url)? {
                return Ok(Some(login));
            }
        }

        let allows_plain_http = is_at_origin && request.chosen_by_user;
        if hop.scheme() != "https" && !allows_plain_http {
            return Ok(None);
        }

        if let Some(login) = self.host_login(request.url, hop) {
            return Ok(Some(login.clone()?));
        }
        if let Some(error) = &self.netrc_error {
            return Err(error.clone());
        }
        if hop.host_str() == Some(GITHUB_API)
            && !self.github_token_was_refused.load(Ordering::Relaxed)
        {
            return Ok(self.github_token.clone());
        }
        Ok(None)
    }

    /// Finds the user's login for `hop`, in a request that began at `first`.
    fn host_login(&self, first: &Url, hop: &Url) -> Option<&Result<Secret>> {
        let host = hop.host_str().unwrap_or_default();
        let port = hop.port_or_known_default().unwrap_or_default();
        if let Some(login) = self.hosts.get(&format!("{host}:{port}")) {
            return Some(login);
        }

        let moved_to_other_port = hop.host() == first.host()
            && hop.origin() != first.origin()
            && !is_upgrade_to_https(first, hop);
        if moved_to_other_port {
            return None;
        }
        self.hosts.get(host)
    }

    /// Stops using GITHUB_TOKEN if that is the login that was `refused`, since a stale one would
    /// fail reads that need none. Returns whether this call is the one that stopped its use.
    pub fn forget_github_token(&self, refused: Option<&Secret>) -> bool {
        if refused.is_none() || refused != self.github_token.as_ref() {
            return false;
        }
        let was_forgotten = self.github_token_was_refused.swap(true, Ordering::Relaxed);
        !was_forgotten
    }
}

/// Whether a redirect leads from HTTP to HTTPS, each on its default port.
fn is_upgrade_to_https(from: &Url, to: &Url) -> bool {
    from.scheme() == "http"
        && from.port().is_none()
        && to.scheme() == "https"
        && to.port().is_none()
}

/// Reads the login of a URL such as `https://USER:PASSWORD@HOST`.
fn login_in_url(url: &Url) -> Result<Option<Secret>> {
    if url.username().is_empty() && url.password().is_none() {
        return Ok(None);
    }
    let user = percent_decode_str(url.username()).decode_utf8_lossy();
    let password = percent_decode_str(url.password().unwrap_or_default()).decode_utf8_lossy();
    Ok(Some(Secret::basic(&user, &password)?))
}

/// Reads GITHUB_TOKEN. One that cannot be sent counts as unset.
fn github_token(env: &Environment) -> Option<Secret> {
    let Ok(Some(token)) = env.text("GITHUB_TOKEN") else {
        return None;
    };
    Secret::bearer(token).ok()
}

/// Reads one host's table under `[credentials]`.
fn configured_login(node: Node<'_>, env: &Environment) -> Result<Secret> {
    let token = configured_secret(node, "token", env)?;
    let username = node.optional_text("username")?;
    let password = configured_secret(node, "password", env)?;

    match (token, username, password) {
        (Some(token), None, None) => Secret::bearer(token).map_err(|error| node.locate(error)),
        (None, Some(username), Some(password)) => Secret::basic(username, password),
        _ => {
            let error = Error::new("this login is incomplete")
                .help("give a `token`, or a `username` and a `password`");
            Err(node.locate(error))
        }
    }
}

/// Reads a token or a password, which is written under `key`, or else is in the variable that
/// `KEY_env` names.
fn configured_secret<'a>(
    node: Node<'a>,
    key: &str,
    env: &'a Environment,
) -> Result<Option<&'a str>> {
    let written = node.optional_text(key)?;
    let variable = node.optional_text(&format!("{key}_env"))?;
    if written.is_some() {
        return Ok(written);
    }
    let Some(variable) = variable else {
        return Ok(None);
    };

    let Some(value) = env.text(variable)? else {
        let host = node.key;
        let message = format!("the {key} for {host} is to come from {variable}, which is not set");
        return Err(node.locate(Error::new(message).help("set it")));
    };
    Ok(Some(value))
}

fn netrc_logins(file: &TextFile) -> BTreeMap<String, Result<Secret>> {
    let mut logins = BTreeMap::new();
    for [host, user, password] in netrc::machines(&file.text) {
        // The first entry for a host wins.
        logins
            .entry(host)
            .or_insert_with(|| netrc_login(file, &user, &password));
    }
    logins
}

fn netrc_login(file: &TextFile, user: &str, password: &str) -> Result<Secret> {
    for value in [user, password] {
        if let Err(error) = file.check_value(value) {
            let offset = file.text.find(value).unwrap_or(0);
            return Err(error.at(file.location(offset)));
        }
    }
    Secret::basic(user, password)
}

/// Reads the file that NETRC names, or without that variable the user's `.netrc` or `_netrc`.
fn read_netrc(env: &Environment) -> Option<Result<TextFile>> {
    if let Some(path) = env.path("NETRC") {
        return decode_if_readable(&path);
    }
    let user_folder = env.user_folder()?;
    [".netrc", "_netrc"]
        .iter()
        .find_map(|name| decode_if_readable(&user_folder.join(name)))
}

fn decode_if_readable(path: &Path) -> Option<Result<TextFile>> {
    let bytes = read_bytes(path, Limit::PIN).ok()?;
    Some(TextFile::decode(path, bytes))
}
