//! What all the requests to one host share: how many may be open at once, and whether it still answers.

use std::collections::BTreeSet;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use url::Url;

use super::FailureKind;

const MOST_OPEN: usize = 16;
/// Requests that fail within this time of each other are retried with one message.
const ANNOUNCED_FOR: Duration = Duration::from_secs(5);

pub struct Host {
    state: Mutex<State>,
    changed: Condvar,
    retries: u32,
}

struct State {
    open: usize,
    limit: usize,
    /// The end of the pause that the host asked for.
    paused_until: Instant,
    /// Since its last whole answer: what went unanswered, and how many attempts one after another did.
    unanswered: BTreeSet<Url>,
    unanswered_in_series: u32,
    /// The number of the last retry that was announced, and when.
    announced: Option<(u32, Instant)>,
}

/// One request, which counts against its host's limit until this is dropped.
pub struct OpenRequest {
    host: Arc<Host>,
    url: Url,
    /// The host's figures when the request began. Those that fail together change them once.
    limit: usize,
    unanswered_in_series: u32,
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
            announced: None,
        };
        Self {
            state: Mutex::new(state),
            changed: Condvar::new(),
            retries,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has_stopped_answering(&self) -> bool {
        self.state().has_stopped_answering(self.retries)
    }

    /// Waits until another request may be sent. `None` if the host has stopped answering.
    pub fn begin(self: &Arc<Self>, url: &Url) -> Option<OpenRequest> {
        let mut state = self.state();
        while !state.has_stopped_answering(self.retries) {
            let pause = state.paused_until.saturating_duration_since(Instant::now());
            state = if !pause.is_zero() {
                self.changed
                    .wait_timeout(state, pause)
                    .unwrap_or_else(PoisonError::into_inner)
                    .0
            } else if state.open >= state.limit {
                self.changed
                    .wait(state)
                    .unwrap_or_else(PoisonError::into_inner)
            } else {
                state.open += 1;
                let State {
                    open,
                    limit,
                    unanswered_in_series,
                    ..
                } = *state;
                let (host, url) = (self.clone(), url.clone());
                return Some(OpenRequest {
                    host,
                    url,
                    limit,
                    unanswered_in_series,
                    began_alone: open == 1,
                });
            };
        }
        None
    }

    /// Whether no other request has just announced this `retry`.
    pub fn is_first_to_announce(&self, retry: u32) -> bool {
        let announced = &mut self.state().announced;
        let is_first =
            announced.is_none_or(|(last, when)| last != retry || when.elapsed() > ANNOUNCED_FOR);
        if is_first {
            *announced = Some((retry, Instant::now()));
        }
        is_first
    }
}

impl State {
    /// One file that never comes says nothing about the others.
    fn has_stopped_answering(&self, retries: u32) -> bool {
        self.unanswered_in_series > retries && self.unanswered.len() > 1
    }
}

impl OpenRequest {
    pub fn was_answered(&self) {
        let mut state = self.host.state();
        state.unanswered.clear();
        state.unanswered_in_series = 0;
    }

    /// Records a failure, and returns its kind in the light of the host's other requests.
    pub fn failed(&self, kind: FailureKind) -> FailureKind {
        match kind {
            FailureKind::Unanswered => {
                let mut state = self.host.state();
                // An answer to another request may have come since this one began.
                let before = self.unanswered_in_series.min(state.unanswered_in_series);
                state.unanswered_in_series = state.unanswered_in_series.max(before + 1);
                state.unanswered.insert(self.url.clone());
            }
            FailureKind::RateLimited(pause) => {
                let mut state = self.host.state();
                state.limit = state.limit.min(self.limit / 2).max(1);
                state.paused_until = state
                    .paused_until
                    .max(Instant::now() + pause.unwrap_or_default());
                if self.limit == 1 || (self.began_alone && state.open == 1) {
                    return FailureKind::Retryable(pause);
                }
            }
            FailureKind::Absent | FailureKind::Denied => self.was_answered(),
            FailureKind::Retryable(_) | FailureKind::Final => {}
        }
        kind
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        self.host.state().open -= 1;
        self.host.changed.notify_all();
    }
}
