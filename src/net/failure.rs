//! Why a fetch failed, in the kinds that callers act on.

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use iacup_shims::base::{Error, ErrorKind};
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use rustls::CertificateError;

/// A server that asks for a longer pause is reported, not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    Absent,
    Denied,
    /// Worth another try, after the pause that the server named, if any.
    Retryable(Option<Duration>),
    /// The same, after a timeout or a connection that could not be made.
    Unanswered,
    /// The same, when the server has had too many requests. Fewer are then sent at once.
    RateLimited(Option<Duration>),
    Final,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub kind: FailureKind,
    pub error: Error,
}

impl Failure {
    fn new(kind: FailureKind, place: &str, cause: &str, help: &str) -> Self {
        Self {
            kind,
            error: Error::unavailable(format!("cannot fetch {place}: {cause}")).help(help),
        }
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

    /// For a request that is not sent, since its host has stopped answering.
    pub(super) fn not_sent(place: &str) -> Self {
        let help = "check the network and HTTPS_PROXY, or allow more seconds with IACUP_TIMEOUT";
        Self::new(
            FailureKind::Unanswered,
            place,
            "the server stalled or did not answer",
            help,
        )
    }

    /// `lacks_github_token` is whether GitHub's API was asked with no login.
    pub(super) fn of_status(
        place: &str,
        status: StatusCode,
        headers: &HeaderMap,
        lacks_github_token: bool,
    ) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
        let cause = format!("the server answered {status}");
        let is_used_up = header("x-ratelimit-remaining") == Some("0");
        let reset = header("x-ratelimit-reset")
            .filter(|_| is_used_up)
            .and_then(time_until_reset);
        let pause = header(RETRY_AFTER.as_str())
            .and_then(time_until_retry)
            .or(reset);
        let is_too_long = pause.is_some_and(|pause| pause > LONGEST_WAIT);
        let later = match lacks_github_token {
            true => "set GITHUB_TOKEN, or pin an exact version, which needs no list",
            false => "try again later",
        };
        match (status.as_u16(), pause) {
            (404 | 410, _) => Self::absent(place, &cause),
            (403 | 429, _)
                if is_used_up
                    && (is_too_long || (status == StatusCode::FORBIDDEN && pause.is_none())) =>
            {
                let until = pause
                    .map(|pause| format!(" for {} more minutes", pause.as_secs().div_ceil(60)));
                let cause = format!("the API rate limit is used up{}", until.unwrap_or_default());
                Self::new(FailureKind::Final, place, &cause, later)
            }
            (403 | 408 | 429 | 500 | 502..=599, Some(pause)) if is_too_long => {
                let cause = format!("{cause} and asks to wait {} seconds", pause.as_secs());
                Self::new(FailureKind::Final, place, &cause, "try again after that")
            }
            (403, Some(_)) | (429, _) => {
                Self::new(FailureKind::RateLimited(pause), place, &cause, later)
            }
            (408 | 500 | 502..=599, _) => Self::new(
                FailureKind::Retryable(pause),
                place,
                &cause,
                "try again later",
            ),
            (401 | 403, _) => Self::new(FailureKind::Denied, place, &cause, HOST_LOGIN),
            (407, _) => Self::new(FailureKind::Final, place, &cause, PROXY_LOGIN),
            _ => Self::new(
                FailureKind::Final,
                place,
                &cause,
                "check the mirror and proxy settings",
            ),
        }
    }

    pub(super) fn of_transport(place: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        // An `io::Error` hides the error that it wraps from `source`.
        let causes = std::iter::successors(Some(error), |error| {
            match error.downcast_ref::<io::Error>() {
                Some(wrapper) => wrapper.get_ref().map(|inner| inner as _),
                None => error.source(),
            }
        });
        let causes: Vec<_> = causes.collect();
        let cause = &causes.last().map(ToString::to_string).unwrap_or_default();
        let is_timeout = |error: &&(dyn std::error::Error + 'static)| {
            error.downcast_ref().is_some_and(reqwest::Error::is_timeout)
                || error
                    .downcast_ref()
                    .is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::TimedOut)
        };
        let certificate = causes.iter().find_map(|error| match error.downcast_ref() {
            Some(rustls::Error::InvalidCertificate(problem)) => Some(problem),
            _ => None,
        });
        if let Some(problem) = certificate {
            let help = advice_on_certificate(problem);
            Self::new(FailureKind::Final, place, cause, help)
                .error
                .with_kind(ErrorKind::UntrustedServer)
                .into()
        } else if cause == "proxy authorization required" {
            // `hyper-util` does not export the type of this error, so only its text identifies it.
            Self::new(FailureKind::Final, place, cause, PROXY_LOGIN)
        } else if causes.iter().any(is_timeout) {
            let help = "check the network, or allow more seconds with IACUP_TIMEOUT";
            Self::new(
                FailureKind::Unanswered,
                place,
                "timed out: the server stalled or did not answer",
                help,
            )
        } else {
            let help = "check the network and HTTPS_PROXY, or set IACUP_MIRROR to a source that can be reached";
            let is_connect = error.downcast_ref().is_some_and(reqwest::Error::is_connect);
            Self::new(
                if is_connect {
                    FailureKind::Unanswered
                } else {
                    FailureKind::Retryable(None)
                },
                place,
                cause,
                help,
            )
        }
    }
}

/// `Retry-After` is a number of seconds, or a date.
fn time_until_retry(value: &str) -> Option<Duration> {
    let until_date = || {
        Some(
            httpdate::parse_http_date(value)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    value
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(until_date)
}

/// `X-RateLimit-Reset` is in seconds since 1970 at GitHub, and in seconds from now at some other hosts.
fn time_until_reset(value: &str) -> Option<Duration> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    let given = Duration::try_from_secs_f64(value.parse().ok()?).ok()?;
    Some(if given > YEAR {
        given.saturating_sub(SystemTime::now().duration_since(UNIX_EPOCH).ok()?)
    } else {
        given
    })
}

fn advice_on_certificate(problem: &CertificateError) -> &'static str {
    match problem {
        CertificateError::ExpiredContext { .. }
        | CertificateError::NotValidYetContext { .. }
        | CertificateError::Expired => {
            "check this machine's clock, or tell whoever runs that server"
        }
        CertificateError::NotValidForNameContext { .. } => {
            "check the address, or tell whoever runs that server: its certificate needs this name in subjectAltName"
        }
        _ => {
            "if your network inspects TLS, put its CA in the system's trust store or name it in SSL_CERT_FILE"
        }
    }
}

const HOST_LOGIN: &str = "check this host's login in [credentials], .netrc or TF_TOKEN_*";
const PROXY_LOGIN: &str =
    "give the proxy's login in HTTPS_PROXY, as http://USER:PASSWORD@HOST:PORT";

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            kind: FailureKind::Final,
            error,
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}
