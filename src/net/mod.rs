//! Fetching by the vendor's URL, from wherever the user's settings say that it is.

mod certificates;
mod client;
mod credentials;
mod download;
mod failure;
mod host;
mod loopback;
pub mod manifest;
mod modules;
pub mod netrc;
mod proxy;
mod redaction;
mod route;
mod signed_mirror;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use client::{Client, Request};
pub use credentials::Secret;
pub use download::Download;
pub use failure::{Failure, FailureKind};
use iacup_shims::base::{Error, Result, is_absent};
use iacup_shims::model::{Assurance, Sha256};
use iacup_shims::settings::{Policy, Setting, Settings};
pub use loopback::{Answer, Loopback};
pub use redaction::{has_token_in_path, redacted, without_login_and_query};
use route::Routes;
pub use route::{Place, mirror_path};
use signed_mirror::SignedState;
use url::Url;

use crate::sys::{Once, Terminal};
use crate::trust::{MinisignKey, hashing};

const LARGEST_REPLY: u64 = 64 << 20;

pub struct Network {
    routes: Routes,
    client: Client,
    mirror_key: Option<MinisignKey>,
    /// Without the rules of a repository, which its own dependencies bring.
    policy: Policy,
    signed: OnceLock<Result<SignedState>>,
    replies: Once<Url, Result<Reply, Failure>>,
    terminal: Terminal,
}

/// A small document, held whole.
#[derive(Debug, Clone)]
pub struct Reply {
    /// The URL that was asked for, before any mirror or redirect.
    pub url: Url,
    /// What relative links in it start from: `url`, or where the origin itself redirected to.
    pub base: Url,
    /// Where it was really read, fit to show.
    pub place: String,
    pub body: Arc<[u8]>,
    pub has_next_page: bool,
    /// The header `X-Terraform-Get`.
    pub module_location: Option<String>,
}

impl Network {
    pub fn new(settings: &Settings, terminal: &Terminal) -> Result<Self> {
        let parse = |key: &Setting| {
            key.value
                .parse()
                .map_err(|error: Error| error.at(&key.source))
        };
        Ok(Self {
            routes: Routes::read(settings)?,
            client: Client::new(settings, terminal)?,
            mirror_key: settings.config.mirror_key.as_ref().map(parse).transpose()?,
            policy: settings.config.policy.clone(),
            signed: OnceLock::new(),
            replies: Once::default(),
            terminal: terminal.clone(),
        })
    }

    pub fn mirror_key(&self) -> Option<&MinisignKey> {
        self.mirror_key.as_ref()
    }

    /// With `mirror_key`, the signed manifest, which must cover all that is read from anywhere.
    fn signed_state(&self) -> Result<Option<&SignedState>> {
        self.check_mirror_age(&self.policy)
            .and_then(|()| self.load_signed_state())
    }

    /// Refuses a mirror whose signature is older than `mirror_max_age`.
    pub fn check_mirror_age(&self, policy: &Policy) -> Result<()> {
        let rule = policy
            .mirror_max_age()
            .filter(|_| self.has_mirror() && !self.has_no_source());
        rule.map_or(Ok(()), |rule| {
            signed_mirror::check_age(self.load_signed_state()?, rule)
        })
    }

    fn load_signed_state(&self) -> Result<Option<&SignedState>> {
        let load = |key| {
            let state = SignedState::load(key, |path| self.read_mirror_file(path))?;
            if state.is_superseded {
                self.terminal.warn(format!(
                    "the mirror's {} is not what was signed; using its last signed state",
                    manifest::MANIFEST
                ));
            }
            Ok(state)
        };
        let state = self
            .mirror_key
            .as_ref()
            .map(|key| self.signed.get_or_init(|| load(key)));
        state
            .map(|state| state.as_ref().map_err(Clone::clone))
            .transpose()
    }

    /// The hash that the signed manifest gives for `url`, or `None` without `mirror_key`.
    pub fn signed_hash(&self, url: &Url) -> Result<Option<Sha256>, Failure> {
        self.signed_state()?
            .map(|state| state.hash(&mirror_path(url)?))
            .transpose()
    }

    pub fn has_mirror(&self) -> bool {
        self.routes.mirror().is_some()
    }

    /// At least `MirrorKey` when the mirror is signed, since every file was then checked against its manifest.
    pub fn with_mirror_signature(&self, assurance: Assurance) -> Assurance {
        if self.mirror_key.is_some() {
            assurance.max(Assurance::MirrorKey)
        } else {
            assurance
        }
    }

    pub fn place(&self, url: &Url) -> Result<Place> {
        self.routes.place(url)
    }

    /// Whether `url` can be read at all, which offline only a directory can.
    pub fn can_reach(&self, url: &Url) -> bool {
        !self.client.is_offline() || matches!(self.place(url), Ok(Place::File(_)))
    }

    /// Whether iacup is offline with no directory for a mirror.
    pub fn has_no_source(&self) -> bool {
        self.client.is_offline() && !matches!(self.routes.mirror(), Some(Place::File(_)))
    }

    pub fn get(&self, url: &Url) -> Result<Reply, Failure> {
        self.get_with_token(url, None)
    }

    /// Like `get`, for a document that several packages share.
    pub fn get_once(&self, url: &Url) -> Result<Reply, Failure> {
        self.replies.get(url.clone(), || self.get(url))
    }

    /// `token` is a registry's, and goes only to that URL's own host.
    pub fn get_with_token(&self, url: &Url, token: Option<&Secret>) -> Result<Reply, Failure> {
        self.checked(self.signed_hash(url)?, || {
            self.read(url, &self.place(url)?, token)
                .and_then(not_a_web_page)
        })
    }

    /// Like `get`, where HTML is a proper answer.
    pub fn get_page(&self, url: &Url) -> Result<Reply, Failure> {
        self.checked(self.signed_hash(url)?, || {
            self.read(url, &self.place(url)?, None)
        })
    }

    /// The first of `urls` that exists.
    pub fn get_first(&self, urls: &[Url]) -> Result<Reply, Failure> {
        let mut first = None;
        for url in urls {
            match self.get(url) {
                Err(failure) if failure.may_be_absent() => drop(first.get_or_insert(failure)),
                outcome => return outcome,
            }
        }
        Err(first.unwrap_or_else(|| Error::new("there is no address to ask").into()))
    }

    /// A file of the mirror's own, such as `_iacup/versions/terraform.json`.
    pub fn get_from_mirror(&self, path: &str) -> Option<Result<Reply, Failure>> {
        let read = || {
            self.checked(
                self.signed_state()?
                    .map(|state| state.hash(path))
                    .transpose()?,
                || self.read_mirror_file(path),
            )
        };
        self.has_mirror().then(read)
    }

    /// Checks a reply against the signed manifest. Until a refreshed mirror is signed again, it keeps the earlier
    /// contents of each changed file under their hash.
    fn checked(
        &self,
        signed: Option<Sha256>,
        read: impl FnOnce() -> Result<Reply, Failure>,
    ) -> Result<Reply, Failure> {
        let Some(signed) = signed else { return read() };
        let reply = read().map_err(|failure| Failure {
            kind: FailureKind::Final,
            ..failure
        })?;
        let found = hashing::of_bytes(&reply.body);
        if found == signed {
            return Ok(reply);
        }
        match self.read_mirror_file(&manifest::replaced(signed)) {
            Ok(earlier) if hashing::of_bytes(&earlier.body) == signed => Ok(Reply {
                body: earlier.body,
                ..reply
            }),
            _ => Err(signed_mirror::differs(&reply.place, signed, found).into()),
        }
    }

    fn read_mirror_file(&self, path: &str) -> Result<Reply, Failure> {
        let no_mirror = || {
            Error::new("mirror_key is set, but no mirror is")
                .help("set IACUP_MIRROR too, or unset the key")
        };
        let place = self.routes.mirror().ok_or_else(no_mirror)?.join(path);
        let url = Url::parse(&format!("iacup:/{path}")).map_err(Error::new)?;
        self.read(&url, &place, None).and_then(not_a_web_page)
    }

    fn read(&self, url: &Url, place: &Place, token: Option<&Secret>) -> Result<Reply, Failure> {
        let reply = |base: &Url, body: Vec<u8>, has_next_page| Reply {
            url: url.clone(),
            base: base.clone(),
            place: place.to_string(),
            body: body.into(),
            has_next_page,
            module_location: None,
        };
        match place {
            Place::File(path) => Ok(reply(
                url,
                read_bounded(self.open_file(path)?.0, place)?,
                false,
            )),
            Place::Web(target) => self.client.with_retries(target, || {
                let direct = target == url;
                let request = Request {
                    url: target,
                    token: token.filter(|_| direct),
                    chosen_by_user: !direct,
                    resume: None,
                };
                let body = self.client.send(&request)?;
                let (base, has_next_page) = (
                    if direct { body.url() } else { url }.clone(),
                    body.has_next_page(),
                );
                if body.length().is_some_and(|length| length > LARGEST_REPLY) {
                    return Err(too_large(place));
                }
                let module_location = body.module_location();
                Ok(Reply {
                    module_location,
                    ..reply(&base, read_bounded(body, place)?, has_next_page)
                })
            }),
        }
    }

    /// Starts streaming a large file.
    pub fn open(&self, url: &Url) -> Result<Download<'_>, Failure> {
        self.open_checked(url, self.place(url)?, self.signed_hash(url)?)
    }

    fn open_checked(
        &self,
        url: &Url,
        place: Place,
        signed: Option<Sha256>,
    ) -> Result<Download<'_>, Failure> {
        let open = |place: Place| match place {
            Place::File(path) => self
                .open_file(&path)
                .map(|(file, length)| Download::of_file(path, file, length)),
            Place::Web(target) => Download::start(&self.client, target != *url, target),
        };
        let superseded = self
            .signed_state()?
            .is_some_and(|state| state.is_superseded);
        let earlier = signed
            .zip(self.routes.mirror())
            .filter(|_| superseded)
            .and_then(|(hash, mirror)| open(mirror.join(&manifest::replaced(hash))).ok());
        let mut download = earlier.map_or_else(|| open(place), Ok)?;
        download.signed = signed;
        Ok(download)
    }

    fn open_file(&self, path: &Path) -> Result<(File, u64), Failure> {
        let absent = || {
            match self.routes.mirror() {
            // Otherwise a mistyped mirror would look like a release that does not exist.
            Some(Place::File(mirror)) if path.starts_with(mirror) && !mirror.is_dir() => {
                Error::unavailable(format!("the mirror {} is not a directory", mirror.display()))
                    .help("correct `mirror` or IACUP_MIRROR, or mount that disk; a URL begins with https://")
                    .into()
            }
            _ => Failure::absent(&path.display().to_string(), "it is not in the mirror"),
        }
        };
        let open = |metadata: fs::Metadata| {
            metadata
                .is_file()
                .then(|| Ok((File::open(path)?, metadata.len())))
        };
        match path
            .metadata()
            .and_then(|metadata| open(metadata).transpose())
        {
            Ok(opened) => opened.ok_or_else(absent),
            Err(cause) if is_absent(&cause) => Err(absent()),
            Err(cause) => Err(Error::io("read", path, &cause).into()),
        }
    }
}

fn read_bounded(source: impl Read, place: &Place) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    source
        .take(LARGEST_REPLY + 1)
        .read_to_end(&mut body)
        .map_err(|cause| Failure::of_transport(&place.to_string(), &cause))?;
    if body.len() as u64 > LARGEST_REPLY {
        Err(too_large(place))
    } else {
        Ok(body)
    }
}

fn too_large(place: &Place) -> Failure {
    Error::new(format!(
        "{place} is larger than 64 MiB, the limit for a metadata reply"
    ))
    .help("check the source")
    .into()
}

pub fn is_web_page(body: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&body[..body.len().min(1024)]).to_ascii_lowercase();
    start
        .trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n'])
        .starts_with('<')
        && ["<!doctype html", "<html", "<head", "<body", "<form"]
            .iter()
            .any(|tag| start.contains(tag))
}

pub fn web_page_error(place: &str) -> Error {
    Error::new(format!("{place} answered with an HTML page, probably a login page, and not with the file"))
        .help("sign in to the proxy or network, or give the host's login under [credentials] in config.toml")
}

fn not_a_web_page(reply: Reply) -> Result<Reply, Failure> {
    if is_web_page(&reply.body) {
        Err(web_page_error(&reply.place).into())
    } else {
        Ok(reply)
    }
}
