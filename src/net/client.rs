//! HTTP: one request with its redirects, logins, timeouts and retries.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::{Duration, Instant};

use iacup_shims::base::{Environment, Error, Result};
use iacup_shims::settings::Settings;
use reqwest::StatusCode;
use reqwest::blocking::Response;
use reqwest::header::{
    AUTHORIZATION, CONTENT_RANGE, ETAG, HeaderValue, IF_RANGE, LAST_MODIFIED, LINK, LOCATION, RANGE,
};
use url::Url;

use super::credentials::{Credentials, GITHUB_API, Secret};
use super::host::{Host, OpenRequest};
use super::proxy::Proxies;
use super::{Failure, FailureKind, certificates, redacted};
use crate::sys::{Once, Terminal};

const MOST_REDIRECTS: usize = 10;
const MODULE_LOCATION: &str = "x-terraform-get";
/// A body that brings less than this in one timeout has stalled, though bytes still trickle in.
const LEAST_PROGRESS: usize = 1024;
/// A connection that brought this much new data does not count against the retries, and shows that its host answers.
pub const WORTHWHILE: u64 = 1 << 20;

pub struct Client {
    env: Environment,
    terminal: Terminal,
    credentials: Credentials,
    offline: bool,
    timeout: Duration,
    retries: u32,
    proxies: Proxies,
    /// By proxy, and by whether it has the trust store, which is slow to load and of no use for plain HTTP.
    connectors: Once<(Option<Url>, bool), Result<reqwest::blocking::Client>>,
    /// By origin. A request counts against the host that it began at, wherever it is redirected to.
    hosts: Once<String, Arc<Host>>,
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
            timeout: Duration::from_secs(
                settings
                    .env
                    .number("IACUP_TIMEOUT")?
                    .unwrap_or(30)
                    .max(1)
                    .into(),
            ),
            retries: settings.env.number("IACUP_RETRIES")?.unwrap_or(3),
            proxies: Proxies::read(&settings.env),
            connectors: Once::default(),
            hosts: Once::default(),
        })
    }

    pub fn is_offline(&self) -> bool {
        self.offline
    }

    fn connector(&self, url: &Url) -> Result<reqwest::blocking::Client> {
        let proxy = self.proxies.for_url(url)?;
        let tls = url.scheme() == "https"
            || proxy
                .as_ref()
                .is_some_and(|proxy| proxy.scheme() == "https");
        let failed = |cause: reqwest::Error| {
            Error::new(format!("cannot set up HTTP: {}", cause.without_url()))
                .help("check the proxy variables")
        };
        self.connectors.get((proxy.clone(), tls), || {
            let builder = reqwest::blocking::Client::builder()
                .user_agent(concat!("iacup/", env!("CARGO_PKG_VERSION")))
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(self.timeout)
                // The blocking client applies this to each read, not to the whole body.
                .timeout(self.timeout)
                .use_preconfigured_tls(certificates::tls_config(tls.then_some(&self.env))?);
            let builder = match proxy {
                Some(proxy) => builder.proxy(reqwest::Proxy::all(proxy).map_err(failed)?),
                None => builder.no_proxy(),
            };
            builder.build().map_err(failed)
        })
    }

    fn host(&self, url: &Url) -> Arc<Host> {
        self.hosts.get(url.origin().ascii_serialization(), || {
            Arc::new(Host::new(self.retries))
        })
    }

    pub fn with_retries<T>(
        &self,
        url: &Url,
        mut attempt: impl FnMut() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut failures = 0;
        loop {
            match attempt() {
                Err(failure) => self.pause_after(url, failure, &mut failures)?,
                done => return done,
            }
        }
    }

    /// Waits before another attempt at `url`, or gives the failure back if there is to be none.
    pub fn pause_after(
        &self,
        url: &Url,
        mut failure: Failure,
        failures: &mut u32,
    ) -> Result<(), Failure> {
        let (asked, counts) = match failure.kind {
            FailureKind::Retryable(asked) => (asked, true),
            FailureKind::Unanswered => (None, true),
            // Other requests were open, and the next attempt will be beside fewer.
            FailureKind::RateLimited(asked) => (asked, self.retries == 0),
            FailureKind::Absent | FailureKind::Denied | FailureKind::Final => return Err(failure),
        };
        *failures += u32::from(counts);
        let host = self.host(url);
        let has_stopped = failure.kind == FailureKind::Unanswered && host.has_stopped_answering();
        if *failures > self.retries || has_stopped {
            let origin = url.origin().ascii_serialization();
            if *failures > 1 {
                failure.error = failure
                    .error
                    .note(format!("gave up after {failures} attempts"));
            }
            if has_stopped {
                failure.error = failure.error.note(format!(
                    "all else that is needed from {origin} has failed too"
                ));
            }
            if failure.kind == FailureKind::Unanswered {
                failure.error = failure.error.caused_by(origin);
            }
            return Err(failure);
        }
        // The process id spreads out a fleet that failed at the same moment.
        let backoff =
            (200 + u64::from(std::process::id() % 100)) << failures.saturating_sub(1).min(6);
        let pause = asked
            .unwrap_or_default()
            .max(Duration::from_millis(backoff));
        if matches!(failure.kind, FailureKind::Retryable(_)) || host.is_first_to_announce(*failures)
        {
            self.terminal.step(format!(
                "{}; trying again in {:.1} s",
                failure.error.message(),
                pause.as_secs_f32()
            ));
        }
        std::thread::sleep(pause);
        Ok(())
    }

    pub fn send(&self, request: &Request<'_>) -> Result<Body, Failure> {
        let place = redacted(request.url);
        if self.offline {
            return Err(Error::unavailable(format!("cannot fetch {place}: iacup is offline"))
                .help("drop --offline and IACUP_OFFLINE, or set IACUP_MIRROR to a directory that has it")
                .into());
        }
        let open = self
            .host(request.url)
            .begin(request.url)
            .ok_or_else(|| Failure::not_sent(&place))?;
        match self.follow_redirects(request, &place) {
            Ok(response) => Ok(Body {
                response,
                open,
                timeout: self.timeout,
                waited: Duration::ZERO,
                received: 0,
                total: 0,
            }),
            Err(failure) => Err(Failure {
                kind: open.failed(failure.kind),
                ..failure
            }),
        }
    }

    fn follow_redirects(&self, request: &Request<'_>, place: &str) -> Result<Response, Failure> {
        let (mut url, mut redirects) = (request.url.clone(), 0);
        loop {
            let login = self.credentials.login(request, &url)?;
            let response =
                self.exchange(&url, login.as_ref(), request)
                    .map_err(|mut failure| {
                        if url != *request.url {
                            failure.error = failure.error.note(format!("redirected from {place}"));
                        }
                        failure
                    })?;
            let status = response.status();
            if status == StatusCode::UNAUTHORIZED
                && self.credentials.forget_github_token(login.as_ref())
            {
                self.terminal
                    .warn("GitHub refused GITHUB_TOKEN; going on without it");
                continue;
            }
            let names_module = status == StatusCode::NO_CONTENT
                && response.headers().contains_key(MODULE_LOCATION);
            if status == StatusCode::OK
                || names_module
                || (status == StatusCode::PARTIAL_CONTENT && request.resume.is_some())
            {
                return Ok(response);
            }
            let location = response
                .headers()
                .get(LOCATION)
                .filter(|_| status.is_redirection());
            let Some(next) = location.and_then(|location| url.join(location.to_str().ok()?).ok())
            else {
                let lacks_github_token = url.host_str() == Some(GITHUB_API) && login.is_none();
                return Err(Failure::of_status(
                    place,
                    status,
                    response.headers(),
                    lacks_github_token,
                ));
            };
            redirects += 1;
            let refusal = if redirects > MOST_REDIRECTS {
                format!("it redirects more than {MOST_REDIRECTS} times, which is the limit")
            } else if next.scheme() != "https" && (next.scheme(), url.scheme()) != ("http", "http")
            {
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

    fn exchange(
        &self,
        url: &Url,
        login: Option<&Secret>,
        request: &Request<'_>,
    ) -> Result<Response, Failure> {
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
        builder
            .send()
            .map_err(|cause| Failure::of_transport(&place, &cause.without_url()))
    }
}

/// A successful response.
pub struct Body {
    response: Response,
    open: OpenRequest,
    timeout: Duration,
    waited: Duration,
    /// Since `waited` was last zero.
    received: usize,
    total: u64,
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
        links.iter().any(|link| {
            link.to_str()
                .is_ok_and(|link| link.contains("rel=\"next\""))
        })
    }

    pub fn module_location(&self) -> Option<String> {
        Some(
            self.response
                .headers()
                .get(MODULE_LOCATION)?
                .to_str()
                .ok()?
                .to_owned(),
        )
    }

    /// What identifies this edition of the file. `If-Range` takes no weak tag.
    pub fn validator(&self) -> Option<HeaderValue> {
        let headers = self.response.headers();
        headers
            .get(ETAG)
            .filter(|tag| !tag.as_bytes().starts_with(b"W/"))
            .or(headers.get(LAST_MODIFIED))
            .cloned()
    }

    /// The offset in the file of its first byte.
    pub fn start(&self) -> Option<u64> {
        if self.response.status() == StatusCode::OK {
            return Some(0);
        }
        let range = self.response.headers().get(CONTENT_RANGE)?.to_str().ok()?;
        range
            .strip_prefix("bytes ")?
            .split('-')
            .next()?
            .parse()
            .ok()
    }
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let outcome = self.read_in_time(buffer);
        match &outcome {
            Ok(count) => {
                self.total += *count as u64;
                if *count == 0 || self.total >= WORTHWHILE {
                    self.open.was_answered();
                }
            }
            Err(cause) => _ = self.open.failed(Failure::of_transport("", cause).kind),
        }
        outcome
    }
}

impl Body {
    fn read_in_time(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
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
