//! A Git repository and a ref in it. Both come from a stranger's files, so neither may become an option of `git`'s, or
//! name a transport that runs a command.

use iacup_shims::base::{Error, Result};
use iacup_shims::model::{GitOptions, ModuleKey, ModuleRequest};
use percent_encoding::percent_decode_str;
use url::Url;

use crate::sources::module::remote::left_to_the_tool;
use crate::sources::module::spelling::LongForm;

#[derive(Clone)]
pub struct GitSource {
    /// What `git` is given, which may hold a login. It keeps its spelling, which the user's `insteadOf` goes by.
    pub(super) url: String,
    /// The same without any secret.
    public_url: String,
    pub address: String,
    /// With none, the default branch.
    pub reference: Option<String>,
    /// With `depth=`, Terraform takes a branch before a tag of the same name.
    pub(super) prefers_branch: bool,
    pub(super) has_submodules: bool,
    /// The private key of `sshkey=`, in Base64.
    pub(super) ssh_key: Option<String>,
    /// What must be cut out of `git`'s messages.
    pub(super) secrets: Vec<String>,
}

impl GitSource {
    /// A URL, or `user@host:path`.
    pub fn new(text: &str) -> Result<Self> {
        let refused = || {
            Error::new("its Git URL is not one that iacup gives to git")
                .help("write a URL that begins with https://, http://, ssh://, git:// or file://")
        };
        let as_url = match text.split_once(':') {
            _ if text.starts_with('-') || text.contains(char::is_control) => return Err(refused()),
            // Its address would differ from one clone to the next.
            _ if text.starts_with(['.', '/']) => {
                return Err(left_to_the_tool(
                    "a Git repository that is given by its path",
                ));
            }
            Some((_, rest)) if rest.starts_with("//") => text.to_owned(),
            Some((_, rest)) if rest.starts_with([':', '-']) => return Err(refused()),
            Some((host, path)) if !host.contains('/') => {
                format!("ssh://{host}/{}", path.trim_start_matches('/'))
            }
            _ => return Err(refused()),
        };
        let mut url = Url::parse(&as_url).map_err(|_| refused())?;
        let (host, is_web) = (
            url.host_str().unwrap_or_default().to_lowercase(),
            url.scheme().starts_with("http"),
        );
        if url.scheme() == "codecommit" {
            return Err(left_to_the_tool("a repository behind a Git remote helper"));
        }
        let is_option = |part: &str| part.starts_with(['-', '%']);
        let is_known = ["https", "http", "ssh", "git", "file"]
            .iter()
            .any(|scheme| as_url.starts_with(&format!("{scheme}://")));
        if !is_known || is_option(&host) || (!is_web && is_option(url.username())) {
            return Err(refused());
        }
        let port = url
            .port()
            .filter(|port| (url.scheme(), *port) != ("ssh", 22))
            .map(|port| format!(":{port}"));
        let place = if url.scheme() == "file" {
            "file://".to_owned()
        } else {
            host + &port.unwrap_or_default()
        };
        let address = format!(
            "{place}{}",
            url.path()
                .trim_end_matches('/')
                .trim_end_matches(".git")
                .trim_end_matches('/')
        );

        // On the web, a token may stand in the place of the user's name.
        let parts = [
            url.password(),
            Some(url.username()).filter(|_| is_web && url.password().is_none()),
            url.query(),
        ];
        let written = parts.into_iter().flatten().filter(|part| !part.is_empty());
        let secrets = Vec::from_iter(written.flat_map(|part| {
            [
                part.into(),
                percent_decode_str(part).decode_utf8_lossy().into(),
            ]
        }));
        // These fail only for a URL that can hold no login.
        let _ = (url.set_password(None), is_web.then(|| url.set_username("")));
        url.set_query(None);
        // A `#` in a token makes the rest of it a fragment.
        url.set_fragment(None);
        Ok(Self {
            url: text.to_owned(),
            public_url: url.into(),
            address,
            reference: None,
            prefers_branch: false,
            has_submodules: true,
            ssh_key: None,
            secrets,
        })
    }

    pub(in crate::sources::module) fn of_module(long: &LongForm) -> Result<Self> {
        let mut source = Self::new(&long.url_without(&["ref", "depth", "sshkey"]))?;
        source.set_reference(long.parameter("ref"))?;
        // A `+` that was not escaped reads as a space.
        source.ssh_key = long.parameter("sshkey").map(|key| key.replace(' ', "+"));
        source.prefers_branch = long.parameter("depth").is_some_and(|depth| depth != "0");
        Ok(source)
    }

    pub(in crate::sources::module) fn of_base(long: &LongForm) -> Result<Self> {
        let mut source = Self::new(&long.url)?;
        source.set_reference(long.parameter("ref").or(long.parameter("version")))?;
        let is_false =
            |text: String| matches!(text.to_ascii_lowercase().as_str(), "0" | "f" | "false");
        source.has_submodules = !long.parameter("submodules").is_some_and(is_false);
        Ok(source)
    }

    pub fn set_reference(&mut self, reference: Option<String>) -> Result<()> {
        let is_odd = |name: &String| {
            name.starts_with(['-', '+'])
                || name.contains("..")
                || name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        };
        if reference.as_ref().is_some_and(is_odd) {
            return Err(
                Error::new("its `ref` is not the name of a tag, a branch or a commit")
                    .help("correct it"),
            );
        }
        self.reference = reference.filter(|name| name != "HEAD");
        Ok(())
    }

    pub fn key(&self) -> ModuleKey {
        let name = self.reference.as_deref().unwrap_or("HEAD").to_owned();
        let options = if self.has_submodules {
            GitOptions::WithSubmodules
        } else {
            GitOptions::WithoutSubmodules
        };
        ModuleKey {
            address: self.address.clone(),
            request: ModuleRequest::GitRef { name, options },
        }
    }

    pub fn has_secret(&self) -> bool {
        !self.secrets.is_empty() || self.ssh_key.is_some()
    }

    pub fn public_source(&self) -> String {
        let reference = self.reference.iter().map(|name| {
            format!(
                "?ref={}",
                name.replace('%', "%25")
                    .replace('+', "%2B")
                    .replace('&', "%26")
            )
        });
        format!("git::{}{}", self.public_url, reference.collect::<String>())
    }

    /// A submodule's repository, whose URL may be relative to this one's.
    pub(super) fn submodule(&self, url: &str) -> Result<Self> {
        let (mut base, mut rest) = (self.url.trim_end_matches('/').to_owned() + "/", url);
        let host_end = base.find("://").map_or(base.find(':'), |at| {
            base[at + 3..].find('/').map(|end| at + 3 + end)
        });
        while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
            let above = base[..base.len() - 1]
                .rfind(['/', ':'])
                .filter(|end| Some(*end) >= host_end);
            base.truncate(
                above
                    .filter(|_| step == "..")
                    .map_or(base.len(), |end| end + 1),
            );
            rest = after;
        }
        let source = Self::new(&if rest == url {
            url.to_owned()
        } else {
            base + rest
        })?;
        Ok(Self {
            ssh_key: self.ssh_key.clone(),
            ..source
        })
    }
}
