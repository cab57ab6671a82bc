//! Ctrl-C and the other signals that ask a process to end. Unfinished work is undone, and then the
//! signal ends iacup as it would have done at once.
//!
//! The undoing runs on an ordinary thread and never in a signal handler, so it may lock and
//! allocate.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

#[cfg(unix)]
pub(super) use os::end_by;

pub type Signal = i32;

struct State {
    /// The function of each living `OnInterrupt`, by its id. Later ones have higher ids.
    undo_steps: BTreeMap<u64, Box<dyn FnOnce() + Send>>,
    last_id: u64,
    /// How many `Delay`s are alive.
    delays: usize,
    /// The signals that have arrived during a `Delay`.
    delayed_signals: Vec<Signal>,
    /// The thread that is ending the process.
    ending_thread: Option<ThreadId>,
}

static STATE: Mutex<State> = Mutex::new(State {
    undo_steps: BTreeMap::new(),
    last_id: 0,
    delays: 0,
    delayed_signals: Vec::new(),
    ending_thread: None,
});

/// Locks the state. The first call also starts to listen for signals.
///
/// Once the process is ending, other threads stop here, so that they begin nothing that would not
/// be undone.
fn lock_state() -> MutexGuard<'static, State> {
    static LISTENING: std::sync::Once = std::sync::Once::new();
    LISTENING.call_once(os::listen);

    loop {
        let state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
        let is_ended_by_another = state
            .ending_thread
            .is_some_and(|ending| ending != thread::current().id());
        if !is_ended_by_another {
            return state;
        }
        drop(state);
        thread::park();
    }
}

/// A guard during whose life an interrupt first calls its function.
pub struct OnInterrupt {
    id: u64,
}

impl OnInterrupt {
    pub fn call(undo: impl FnOnce() + Send + 'static) -> Self {
        let mut state = lock_state();
        state.last_id += 1;
        let id = state.last_id;
        state.undo_steps.insert(id, Box::new(undo));
        Self { id }
    }
}

impl Drop for OnInterrupt {
    fn drop(&mut self) {
        // The binding keeps the function until the state is unlocked, since dropping what it owns
        // may lock the state again.
        let _undo = lock_state().undo_steps.remove(&self.id);
    }
}

/// A guard during whose life an interrupt waits. It is for steps that must all happen or none, and
/// that take no time.
pub struct Delay(());

impl Delay {
    pub fn begin() -> Self {
        lock_state().delays += 1;
        Self(())
    }

    /// Takes the signals that have arrived, which become the caller's to act on.
    #[cfg(unix)]
    pub(super) fn take_signals(&self) -> Vec<Signal> {
        std::mem::take(&mut lock_state().delayed_signals)
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        let mut state = lock_state();
        state.delays -= 1;
        if state.delays == 0
            && state.ending_thread.is_none()
            && let Some(&signal) = state.delayed_signals.first()
        {
            undo_and_end(state, signal);
        }
    }
}

/// Calls `exec`, during which a signal ends the process at once.
///
/// The thread that listens does not survive an exec, so a signal that it had yet to act on would
/// be lost, and the tool would run though the user had interrupted it.
pub fn around_exec<T>(exec: impl FnOnce() -> T) -> T {
    os::around_exec(exec)
}

/// Acts as if `signal` had just arrived.
pub fn receive(signal: Signal) {
    let mut state = lock_state();
    if state.delays == 0 {
        undo_and_end(state, signal);
    }
    state.delayed_signals.push(signal);
}

/// Undoes all unfinished work, the latest first, and ends the process by `signal`.
fn undo_and_end(mut state: MutexGuard<'_, State>, signal: Signal) -> ! {
    state.ending_thread = Some(thread::current().id());
    let undo_steps = std::mem::take(&mut state.undo_steps);
    // A step may itself use a `Delay` or an `OnInterrupt`, which lock the state.
    drop(state);

    for undo in undo_steps.into_values().rev() {
        undo();
    }
    os::end_by(signal)
}

#[cfg(unix)]
mod os {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
    use std::sync::{Arc, LazyLock, mpsc};
    use std::thread;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::flag;
    use signal_hook::iterator::Signals;

    use super::Signal;

    /// Whether the signal handler itself ends the process, without waiting for the thread that
    /// listens.
    static ENDS_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
    /// The last signal that the handler saw, or zero if there has been none.
    static LAST_RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

    pub fn around_exec<T>(exec: impl FnOnce() -> T) -> T {
        // The flag is set before the last signal is read, so that no signal falls between the two.
        ENDS_AT_ONCE.store(true, Ordering::SeqCst);
        let last_received = LAST_RECEIVED.load(Ordering::SeqCst);
        if last_received != 0 {
            super::undo_and_end(super::lock_state(), last_received as Signal);
        }

        let outcome = exec();
        ENDS_AT_ONCE.store(false, Ordering::SeqCst);
        outcome
    }

    /// Starts the thread that listens, and waits until it catches the signals. If it cannot be
    /// started, they keep their default action, which ends the process at once.
    pub fn listen() {
        // Nothing is sent on this channel. The wait ends when the sender is dropped.
        let (setting_up, setup_ended) = mpsc::channel::<()>();
        let _ = thread::Builder::new().spawn(move || {
            let signals = catch_signals();
            drop(setting_up);

            if let Some(mut signals) = signals {
                for signal in signals.forever() {
                    super::receive(signal);
                }
            }
        });
        let _ = setup_ended.recv();
    }

    fn catch_signals() -> Option<Signals> {
        // A signal that the caller ignores, as `nohup` does, must stay ignored here and in the
        // tool.
        let mut wanted = vec![SIGINT, SIGTERM, SIGHUP, SIGQUIT];
        wanted.retain(|&signal| !is_ignored(signal));

        let signals = Signals::new(&wanted).ok()?;
        for signal in wanted {
            // These fail only for a signal that cannot be caught.
            let _ = flag::register_usize(signal, LAST_RECEIVED.clone(), signal as usize);
            let _ = flag::register_conditional_default(signal, ENDS_AT_ONCE.clone());
        }
        Some(signals)
    }

    #[allow(unsafe_code, reason = "std cannot read a signal's action")]
    fn is_ignored(signal: Signal) -> bool {
        // SAFETY: all zeroes is a valid `sigaction`.
        let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
        // SAFETY: with a null new action, the call only reads the current one.
        let status = unsafe { libc::sigaction(signal, std::ptr::null(), &mut action) };
        status == 0 && action.sa_sigaction == libc::SIG_IGN
    }

    /// Ends the process so that its parent sees it die of `signal`.
    pub fn end_by(signal: Signal) -> ! {
        // Process 1 of a container is not ended by its own signals, and `signal_hook` would then
        // abort.
        if std::process::id() != 1 {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        std::process::exit(128 + signal)
    }
}

#[cfg(windows)]
mod os {
    use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;

    use super::Signal;

    /// Windows has no exec, so no interrupt can be lost in one.
    pub fn around_exec<T>(exec: impl FnOnce() -> T) -> T {
        exec()
    }

    #[allow(unsafe_code, reason = "std has no console handlers")]
    pub fn listen() {
        // SAFETY: the handler is a plain function, which Windows calls on a thread of its own.
        unsafe { SetConsoleCtrlHandler(Some(handle_event), true.into()) };
    }

    extern "system" fn handle_event(event: u32) -> windows_sys::core::BOOL {
        super::receive(event as Signal);
        true.into()
    }

    pub fn end_by(_signal: Signal) -> ! {
        const STATUS_CONTROL_C_EXIT: u32 = 0xC000_013A;
        std::process::exit(STATUS_CONTROL_C_EXIT as i32)
    }
}
