//! What all the requests to one host share: how many may be open at once, and whether the host
//! still answers.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use url::Url;

use super::failure::FailureKind;

const MOST_OPEN: usize = 16;
/// Requests that fail within this time of each other are retried with one message.
const ANNOUNCED_FOR: Duration = Duration::from_secs(5);

pub struct Host {
    state: Mutex<State>,
    request_ended: Condvar,
    retries: u32,
}

struct State {
    /// How many requests are open.
    open: usize,
    /// How many requests may be open at once. It is halved when the host says that it has had too
    /// many.
    limit: usize,
    /// The end of the pause that the host asked for.
    paused_until: Instant,
    /// The URLs that have gone unanswered since the host was last known to work.
    unanswered: BTreeSet<Url>,
    /// How many attempts, one after another, have gone unanswered since then.
    unanswered_in_series: u32,
    /// The URLs that the host has answered since the first of those.
    answered: BTreeSet<Url>,
    last_announcement: Option<Announcement>,
}

/// A message to the user that a request is being tried again.
struct Announcement {
    retry: u32,
    made_at: Instant,
}

/// One request, which counts against its host's limit until this is dropped.
///
/// It keeps the host's figures from when it began, so that requests which fail together change
/// those figures only once.
pub struct OpenRequest {
    host: Arc<Host>,
    url: Url,
    limit_at_start: usize,
    unanswered_at_start: u32,
    began_alone: bool,
}

impl Host {
    pub fn new(retries: u32) -> Self {
        let state = State {
            open: 0,
            limit: MOST_OPEN,
            paused_until: Instant::now(),
            unanswered: BTreeSet::new(),
            unanswered_in_series: 0,
            answered: BTreeSet::new(),
            last_announcement: None,
        };
        Self {
            state: Mutex::new(state),
            request_ended: Condvar::new(),
            retries,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_stopped_answering(&self) -> bool {
        self.state().has_stopped_answering(self.retries)
    }

    /// Waits until another request may be sent. Returns `None` if the host has stopped answering.
    pub fn begin(self: &Arc<Self>, url: &Url) -> Option<OpenRequest> {
        let mut state = self.wait_for_turn()?;
        state.open += 1;
        Some(OpenRequest {
            host: Arc::clone(self),
            url: url.clone(),
            limit_at_start: state.limit,
            unanswered_at_start: state.unanswered_in_series,
            began_alone: state.open == 1,
        })
    }

    /// Returns the state, still locked, once the host's pause is over and it is below its limit.
    fn wait_for_turn(&self) -> Option<MutexGuard<'_, State>> {
        let mut state = self.state();
        while !state.has_stopped_answering(self.retries) {
            let pause = state.paused_until.saturating_duration_since(Instant::now());
            if !pause.is_zero() {
                let woken = self.request_ended.wait_timeout(state, pause);
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
            } else if state.open >= state.limit {
                let woken = self.request_ended.wait(state);
                state = woken.unwrap_or_else(PoisonError::into_inner);
            } else {
                return Some(state);
            }
        }
        None
    }

    /// Returns whether the caller is to announce the retry with this number, which it is unless
    /// another request has just done so.
    pub fn claim_announcement(&self, retry: u32) -> bool {
        let mut state = self.state();
        if let Some(last) = &state.last_announcement
            && last.retry == retry
            && last.made_at.elapsed() <= ANNOUNCED_FOR
        {
            return false;
        }
        state.last_announcement = Some(Announcement {
            retry,
            made_at: Instant::now(),
        });
        true
    }
}

impl State {
    fn has_stopped_answering(&self, retries: u32) -> bool {
        // One file that never comes says nothing about the others, and nor do a few such files
        // among as many that do come.
        self.unanswered_in_series > retries && self.unanswered.len() > self.answered.len().max(1)
    }

    fn forget_silence(&mut self) {
        self.unanswered.clear();
        self.unanswered_in_series = 0;
        self.answered.clear();
    }
}

impl OpenRequest {
    /// Records a whole answer.
    ///
    /// One answer among many silences does not show that the host works. A registry whose files
    /// have stalled still answers the lookups that were waiting for their turn behind those files.
    pub fn record_answer(&self) {
        let mut state = self.host.state();
        if state.unanswered.is_empty() {
            return;
        }
        state.unanswered.remove(&self.url);
        state.answered.insert(self.url.clone());
        if state.unanswered.is_empty() || state.answered.len() >= MOST_OPEN {
            state.forget_silence();
        }
    }

    /// Records that a large file is arriving, which shows that the host works.
    pub fn record_progress(&self) {
        self.host.state().forget_silence();
    }

    /// Records a failure, and returns its kind in the light of the host's other requests.
    pub fn record_failure(&self, kind: FailureKind) -> FailureKind {
        match kind {
            FailureKind::RateLimited(pause) => return self.record_rate_limit(pause),
            FailureKind::Unanswered => self.record_silence(),
            FailureKind::Absent | FailureKind::Denied => self.record_answer(),
            FailureKind::Retryable(_) | FailureKind::Final => {}
        }
        kind
    }

    fn record_silence(&self) {
        let mut state = self.host.state();
        // The host may have been seen to work since this request began.
        let before = self.unanswered_at_start.min(state.unanswered_in_series);
        state.unanswered_in_series = state.unanswered_in_series.max(before + 1);
        state.unanswered.insert(self.url.clone());
    }

    fn record_rate_limit(&self, pause: Option<Duration>) -> FailureKind {
        let mut state = self.host.state();
        state.limit = state.limit.min(self.limit_at_start / 2).max(1);
        let end_of_pause = Instant::now() + pause.unwrap_or_default();
        state.paused_until = state.paused_until.max(end_of_pause);

        // A request that was alone cannot be helped by sending fewer, so it uses up a retry.
        let was_alone = self.limit_at_start == 1 || (self.began_alone && state.open == 1);
        if was_alone {
            FailureKind::Retryable(pause)
        } else {
            FailureKind::RateLimited(pause)
        }
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.host.state().open -= 1;
        self.host.request_ended.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn begin(host: &Arc<Host>, name: &str) -> OpenRequest {
        let url = Url::parse(&format!("https://registry.example/{name}")).unwrap();
        host.begin(&url).unwrap()
    }

    /// Lets three files time out together.
    fn stall(host: &Arc<Host>) {
        for request in ["a", "b", "c"].map(|name| begin(host, name)) {
            request.record_failure(FailureKind::Unanswered);
        }
    }

    /// Whether a host has stopped if it gives `answers` between two rounds of timeouts.
    fn stops_despite(answers: &[&str]) -> bool {
        let host = Arc::new(Host::new(1));
        stall(&host);
        for name in answers {
            begin(&host, name).record_answer();
        }
        stall(&host);
        host.has_stopped_answering()
    }

    #[test]
    fn a_lookup_that_is_answered_among_stalled_files_earns_no_more_retries() {
        assert!(stops_despite(&["lookup"]));
    }

    #[test]
    fn nor_does_a_lookup_that_was_only_slow() {
        let host = Arc::new(Host::new(1));
        let lookup = begin(&host, "lookup");
        stall(&host);
        lookup.record_failure(FailureKind::Unanswered);
        begin(&host, "lookup").record_answer();
        stall(&host);
        assert!(host.has_stopped_answering());
    }

    #[test]
    fn a_host_goes_on_if_the_stalled_files_come_or_as_many_others_do() {
        assert!(!stops_despite(&["a", "b", "c"]));
        assert!(!stops_despite(&["x", "y", "z"]));
    }
}
