//! Why a fetch failed, in the kinds that callers act on.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use iacup_shims::Error;
use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};

/// A server that asks for a longer pause is reported, not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    Absent,
    Denied,
    /// Worth another try, after the pause that the server named, if any.
    Passing(Option<Duration>),
    Final,
}

#[derive(Debug, Clone)]
pub struct Failure {
    pub kind: FailureKind,
    pub error: Error,
}

impl Failure {
    fn new(kind: FailureKind, place: &str, cause: &str, help: &str) -> Self {
        Self { kind, error: Error::new(format!("cannot fetch {place}: {cause}")).help(help).unavailable() }
    }

    pub(super) fn absent(place: &str, cause: &str) -> Self {
        Self::new(
            FailureKind::Absent,
            place,
            cause,
            "check the version and, if you use a mirror, that it has this file",
        )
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
                Self::new(
                    FailureKind::Final,
                    place,
                    &cause,
                    "set GITHUB_TOKEN, or pin an exact version, which needs no list",
                )
            }
            (403 | 429 | 503, Some(pause)) if pause > LONGEST_WAIT => {
                let cause = format!("{cause} and asks to wait {} seconds", pause.as_secs());
                Self::new(FailureKind::Final, place, &cause, "try again after that")
            }
            (403, Some(_)) | (408 | 429 | 500 | 502..=599, _) => {
                Self::new(FailureKind::Passing(pause), place, &cause, "try again later")
            }
            (401 | 403, _) => Self::new(
                FailureKind::Denied,
                place,
                &cause,
                "check this host's login in [credentials], .netrc or TF_TOKEN_*",
            ),
            (407, _) => Self::new(FailureKind::Final, place, &cause, PROXY_LOGIN),
            _ => Self::new(FailureKind::Final, place, &cause, "check the mirror and proxy settings"),
        }
    }

    pub(super) fn of_transport(place: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        let chain: Vec<String> =
            std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
        let (cause, all) = (chain.last().map_or("", String::as_str), chain.join(": ").to_ascii_lowercase());
        if all.contains("certificate") {
            let help =
                "if your network inspects TLS, put its CA in the system's trust store or name it in SSL_CERT_FILE";
            Self::new(FailureKind::Final, place, cause, help)
        } else if all.contains("proxy auth") {
            Self::new(FailureKind::Final, place, cause, PROXY_LOGIN)
        } else if all.contains("timed out") {
            let help = "check the network, or allow more seconds with IACUP_TIMEOUT";
            Self::new(FailureKind::Passing(None), place, "timed out: the server stalled or did not answer", help)
        } else {
            let help = "check the network and HTTPS_PROXY, or set IACUP_MIRROR to a source that can be reached";
            Self::new(FailureKind::Passing(None), place, cause, help)
        }
    }
}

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
