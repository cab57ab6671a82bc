//! Why a fetch failed, in the kinds that callers act on.

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use iacup_shims::base::{Error, ErrorKind};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};

/// A server that asks for a longer pause is reported, not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    Absent,
    Denied,
    /// Worth another try, after the pause that the server named, if any.
    Retryable(Option<Duration>),
    Final,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub kind: FailureKind,
    pub error: Error,
}

impl Failure {
    fn new(kind: FailureKind, place: &str, cause: &str, help: &str) -> Self {
        Self { kind, error: Error::unavailable(format!("cannot fetch {place}: {cause}")).help(help) }
    }

    pub(super) fn absent(place: &str, cause: &str) -> Self {
        let help = "check the version and, if you use a mirror, that it has this file";
        Self::new(FailureKind::Absent, place, cause, help)
    }

    pub fn is_absent(&self) -> bool {
        self.kind == FailureKind::Absent
    }

    /// A bucket that may not be listed answers 403 for a file that it lacks.
    pub fn may_be_absent(&self) -> bool {
        matches!(self.kind, FailureKind::Absent | FailureKind::Denied)
    }

    pub(super) fn of_status(place: &str, status: StatusCode, headers: &HeaderMap) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let cause = format!("the server answered {status}");
        let pause = header(RETRY_AFTER.as_str()).and_then(|value| match value.trim().parse() {
            Ok(seconds) => Some(Duration::from_secs(seconds)),
            Err(_) => {
                Some(httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default())
            }
        });
        match (status.as_u16(), pause) {
            (404 | 410, _) => Self::absent(place, &cause),
            (403 | 429, _) if header("x-ratelimit-remaining") == Some("0") => {
                let reset = header("x-ratelimit-reset").and_then(|seconds| seconds.parse().ok());
                let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
                let until =
                    reset.map(|reset: u64| format!(" for {} more minutes", reset.saturating_sub(now).div_ceil(60)));
                let cause = format!("the API rate limit is used up{}", until.unwrap_or_default());
                let help = "set GITHUB_TOKEN, or pin an exact version, which needs no list";
                Self::new(FailureKind::Final, place, &cause, help)
            }
            (403 | 429 | 503, Some(pause)) if pause > LONGEST_WAIT => {
                let cause = format!("{cause} and asks to wait {} seconds", pause.as_secs());
                Self::new(FailureKind::Final, place, &cause, "try again after that")
            }
            (403, Some(_)) | (408 | 429 | 500 | 502..=599, _) => {
                Self::new(FailureKind::Retryable(pause), place, &cause, "try again later")
            }
            (401 | 403, _) => Self::new(FailureKind::Denied, place, &cause, HOST_LOGIN),
            (407, _) => Self::new(FailureKind::Final, place, &cause, PROXY_LOGIN),
            _ => Self::new(FailureKind::Final, place, &cause, "check the mirror and proxy settings"),
        }
    }

    pub(super) fn of_transport(place: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        // An `io::Error` hides the error that it wraps from `source`.
        let causes = std::iter::successors(Some(error), |error| match error.downcast_ref::<io::Error>() {
            Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
            None => error.source(),
        });
        let causes: Vec<_> = causes.collect();
        let cause = &causes.last().map(ToString::to_string).unwrap_or_default();
        let is_timeout = |error: &&(dyn std::error::Error + 'static)| {
            error.downcast_ref().is_some_and(reqwest::Error::is_timeout)
                || error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::TimedOut)
        };
        if causes.iter().any(|error| matches!(error.downcast_ref(), Some(rustls::Error::InvalidCertificate(_)))) {
            let help =
                "if your network inspects TLS, put its CA in the system's trust store or name it in SSL_CERT_FILE";
            Self::new(FailureKind::Final, place, cause, help).error.with_kind(ErrorKind::UntrustedServer).into()
        } else if cause == "proxy authorization required" {
            // `hyper-util` does not export the type of this error, so only its text identifies it.
            Self::new(FailureKind::Final, place, cause, PROXY_LOGIN)
        } else if causes.iter().any(is_timeout) {
            let help = "check the network, or allow more seconds with IACUP_TIMEOUT";
            Self::new(FailureKind::Retryable(None), place, "timed out: the server stalled or did not answer", help)
        } else {
            let help = "check the network and HTTPS_PROXY, or set IACUP_MIRROR to a source that can be reached";
            Self::new(FailureKind::Retryable(None), place, cause, help)
        }
    }
}

const HOST_LOGIN: &str = "check this host's login in [credentials], .netrc or TF_TOKEN_*";
const PROXY_LOGIN: &str = "give the proxy's login in HTTPS_PROXY, as http://USER:PASSWORD@HOST:PORT";

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { kind: FailureKind::Final, error }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
