//! HTTP: one request with its redirects, logins, timeouts and retries.

use std::io::{self, Read};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use iacup_shims::base::{Environment, Error, Result};
use iacup_shims::settings::Settings;
use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::{
    AUTHORIZATION, CONTENT_RANGE, ETAG, HeaderValue, IF_RANGE, LAST_MODIFIED, LINK, LOCATION, RANGE,
};
use url::Url;

use super::credentials::{Credentials, Secret};
use super::{Failure, FailureKind, certificates, redacted};
use crate::sys::Terminal;

const MOST_REDIRECTS: usize = 10;
const MODULE_LOCATION: &str = "x-terraform-get";
/// A body that brings less than this in one timeout has stalled, though bytes still trickle in.
const LEAST_PROGRESS: usize = 1024;

pub struct Client {
    env: Environment,
    terminal: Terminal,
    credentials: Credentials,
    offline: bool,
    timeout: Duration,
    retries: u32,
    /// One without and one with the trust store, which is slow to load and of no use for plain HTTP.
    connectors: [OnceLock<Result<reqwest::blocking::Client>>; 2],
}

pub struct Request<'a> {
    pub url: &'a Url,
    pub token: Option<&'a Secret>,
    /// The address is from the user's own settings, so their login may go to it even over plain HTTP.
    pub chosen_by_user: bool,
    /// The offset to go on from, and the validator of the file that was begun.
    pub resume: Option<(u64, Option<&'a HeaderValue>)>,
}

impl Client {
    pub fn new(settings: &Settings, terminal: &Terminal) -> Result<Self> {
        Ok(Self {
            env: settings.env.clone(),
            terminal: terminal.clone(),
            credentials: Credentials::read(settings)?,
            offline: settings.config.offline,
            timeout: Duration::from_secs(settings.env.number("IACUP_TIMEOUT")?.unwrap_or(30).max(1).into()),
            retries: settings.env.number("IACUP_RETRIES")?.unwrap_or(3),
            connectors: Default::default(),
        })
    }

    pub fn is_offline(&self) -> bool {
        self.offline
    }

    fn connector(&self, url: &Url) -> Result<&reqwest::blocking::Client> {
        let is_secure_proxy =
            |name: &&str| self.env.get(name).is_some_and(|url| url.as_encoded_bytes().starts_with(b"https"));
        let tls = url.scheme() == "https"
            || ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"].iter().any(is_secure_proxy);
        let build = || {
            reqwest::blocking::Client::builder()
                .user_agent(concat!("iacup/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(self.timeout)
                // The blocking client applies this to each read, not to the whole body.
                .timeout(self.timeout)
                .use_preconfigured_tls(certificates::tls_config(tls.then_some(&self.env))?)
                .build()
                .map_err(|cause| {
                    Error::new(format!("cannot set up HTTP: {}", cause.without_url())).help("check the proxy variables")
                })
        };
        self.connectors[usize::from(tls)].get_or_init(build).as_ref().map_err(Clone::clone)
    }

    pub fn with_retries<T>(&self, mut attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Failure> {
        let mut failures = 0;
        loop {
            match attempt() {
                Err(failure) => self.pause_after(failure, &mut failures)?,
                done => return done,
            }
        }
    }

    /// Waits before another attempt, or gives the failure back if there is to be none.
    pub fn pause_after(&self, mut failure: Failure, failures: &mut u32) -> Result<(), Failure> {
        let FailureKind::Retryable(asked) = failure.kind else { return Err(failure) };
        *failures += 1;
        if *failures > self.retries {
            if *failures > 1 {
                failure.error = failure.error.note(format!("gave up after {failures} attempts"));
            }
            return Err(failure);
        }
        // The process id spreads out a fleet that failed at the same moment.
        let backoff = Duration::from_millis((200 + u64::from(std::process::id() % 100)) << (*failures - 1).min(6));
        let pause = asked.unwrap_or_default().max(backoff);
        self.terminal.step(format!("{}; trying again in {:.1} s", failure.error.message(), pause.as_secs_f32()));
        std::thread::sleep(pause);
        Ok(())
    }

    pub fn send(&self, request: &Request<'_>) -> Result<Body, Failure> {
        let (first, place) = (request.url, redacted(request.url));
        if self.offline {
            return Err(Error::unavailable(format!("cannot fetch {place}: iacup is offline"))
                .help("drop --offline and IACUP_OFFLINE, or set IACUP_MIRROR to a directory that has it")
                .into());
        }
        let (mut url, mut redirects) = (first.clone(), 0);
        loop {
            let login = self.credentials.login(request, &url)?;
            let response = self.exchange(&url, login.as_ref(), request).map_err(|mut failure| {
                if url != *first {
                    failure.error = failure.error.note(format!("redirected from {place}"));
                }
                failure
            })?;
            let status = response.status();
            if status == StatusCode::UNAUTHORIZED && self.credentials.forget_github_token(login.as_ref()) {
                self.terminal.warn("GitHub refused GITHUB_TOKEN; going on without it");
                continue;
            }
            let names_module = status == StatusCode::NO_CONTENT && response.headers().contains_key(MODULE_LOCATION);
            if status == StatusCode::OK
                || names_module
                || (status == StatusCode::PARTIAL_CONTENT && request.resume.is_some())
            {
                return Ok(Body { response, timeout: self.timeout, waited: Duration::ZERO, received: 0 });
            }
            let location = response.headers().get(LOCATION).filter(|_| status.is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok()) else {
                return Err(Failure::of_status(&place, status, response.headers()));
            };
            redirects += 1;
            let refusal = if redirects > MOST_REDIRECTS {
                format!("it redirects more than {MOST_REDIRECTS} times, which is the limit")
            } else if next.scheme() != "https" && (next.scheme(), url.scheme()) != ("http", "http") {
                format!("it redirects to {}, which is not https", redacted(&next))
            } else {
                url = next;
                continue;
            };
            return Err(Error::new(format!("cannot fetch {place}: {refusal}"))
                .help("check the server's configuration")
                .into());
        }
    }

    fn exchange(&self, url: &Url, login: Option<&Secret>, request: &Request<'_>) -> Result<Response, Failure> {
        let place = redacted(url);
        self.terminal.detail(format!("GET {place}"));
        let mut bare = url.clone();
        // These fail only for a URL that can hold no login.
        let _ = (bare.set_username(""), bare.set_password(None));
        let mut builder = self.connector(url)?.get(bare);
        if let Some(login) = login {
            builder = builder.header(AUTHORIZATION, login.header());
        }
        if let Some((offset, validator)) = request.resume {
            builder = builder.header(RANGE, format!("bytes={offset}-"));
            if let Some(validator) = validator {
                builder = builder.header(IF_RANGE, validator);
            }
        }
        builder.send().map_err(|cause| Failure::of_transport(&place, &cause.without_url()))
    }
}

/// A successful response.
pub struct Body {
    response: Response,
    timeout: Duration,
    waited: Duration,
    received: usize,
}

impl Body {
    pub fn url(&self) -> &Url {
        self.response.url()
    }

    pub fn length(&self) -> Option<u64> {
        self.response.content_length()
    }

    pub fn has_next_page(&self) -> bool {
        let links = self.response.headers().get_all(LINK);
        links.iter().any(|link| link.to_str().is_ok_and(|link| link.contains("rel=\"next\"")))
    }

    pub fn module_location(&self) -> Option<String> {
        Some(self.response.headers().get(MODULE_LOCATION)?.to_str().ok()?.to_owned())
    }

    /// What identifies this edition of the file. `If-Range` takes no weak tag.
    pub fn validator(&self) -> Option<HeaderValue> {
        let headers = self.response.headers();
        headers.get(ETAG).filter(|tag| !tag.as_bytes().starts_with(b"W/")).or(headers.get(LAST_MODIFIED)).cloned()
    }

    /// The offset in the file of its first byte.
    pub fn start(&self) -> Option<u64> {
        if self.response.status() == StatusCode::OK {
            return Some(0);
        }
        let range = self.response.headers().get(CONTENT_RANGE)?.to_str().ok()?;
        range.strip_prefix("bytes ")?.split('-').next()?.parse().ok()
    }
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.waited > self.timeout {
            return Err(io::ErrorKind::TimedOut.into());
        }
        let began = Instant::now();
        let count = self.response.read(buffer)?;
        (self.waited, self.received) = (self.waited + began.elapsed(), self.received + count);
        if self.received >= LEAST_PROGRESS {
            (self.waited, self.received) = (Duration::ZERO, 0);
        }
        Ok(count)
    }
}
