//! Ctrl-C and the other signals that ask a process to end. Unfinished work is undone, and then the signal ends iacup as
//! it would have done at once.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

pub type Signal = i32;

struct State {
    undo: BTreeMap<u64, Box<dyn FnOnce() + Send>>,
    registered: u64,
    delays: usize,
    delayed: Vec<Signal>,
    /// The thread that is ending the process.
    ending: Option<ThreadId>,
}

static STATE: Mutex<State> = Mutex::new(State {
    undo: BTreeMap::new(),
    registered: 0,
    delays: 0,
    delayed: Vec::new(),
    ending: None,
});

/// Once the process is ending, other threads stop here, so that they begin nothing that would not be undone.
fn state() -> MutexGuard<'static, State> {
    static LISTENING: std::sync::Once = std::sync::Once::new();
    LISTENING.call_once(os::listen);
    loop {
        let state = STATE.lock().unwrap_or_else(PoisonError::into_inner);
        if state
            .ending
            .is_none_or(|thread| thread == thread::current().id())
        {
            return state;
        }
        drop(state);
        thread::park();
    }
}

/// While this lives, an interrupt first calls its function.
pub struct OnInterrupt(u64);

impl OnInterrupt {
    pub fn call(undo: impl FnOnce() + Send + 'static) -> Self {
        let mut state = state();
        state.registered += 1;
        let id = state.registered;
        state.undo.insert(id, Box::new(undo));
        Self(id)
    }
}

impl Drop for OnInterrupt {
    fn drop(&mut self) {
        let _undo = state().undo.remove(&self.0);
    }
}

/// While this lives, an interrupt waits. It is for steps that must all happen or none, and that take no time.
pub struct Delay(());

impl Delay {
    pub fn begin() -> Self {
        state().delays += 1;
        Self(())
    }

    /// The signals that have arrived, which are now the caller's to act on.
    #[cfg(unix)]
    pub(super) fn take_signals(&self) -> Vec<Signal> {
        std::mem::take(&mut state().delayed)
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        let mut state = state();
        state.delays -= 1;
        if let (0, Some(&signal), None) = (state.delays, state.delayed.first(), state.ending) {
            end(state, signal);
        }
    }
}

/// Calls `exec`, during which a signal ends the process at once. The thread that listens does not survive an exec, so a
/// signal that it had yet to act on would be lost, and the tool would run though the user had interrupted it.
pub fn around_exec<T>(exec: impl FnOnce() -> T) -> T {
    #[cfg(unix)]
    return os::around_exec(exec);
    #[cfg(windows)]
    exec()
}

/// Acts as if `signal` had just arrived.
pub fn receive(signal: Signal) {
    let mut state = state();
    if state.delays == 0 {
        end(state, signal)
    } else {
        state.delayed.push(signal)
    }
}

fn end(mut state: MutexGuard<'_, State>, signal: Signal) -> ! {
    state.ending = Some(thread::current().id());
    let undo = std::mem::take(&mut state.undo);
    drop(state);
    undo.into_values().rev().for_each(|undo| undo());
    os::end_by(signal)
}

#[cfg(unix)]
pub(super) use os::end_by;

#[cfg(unix)]
mod os {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
    use std::sync::{Arc, LazyLock};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::iterator::Signals;

    use super::Signal;

    static ENDS_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
    static LAST_RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

    pub fn around_exec<T>(exec: impl FnOnce() -> T) -> T {
        ENDS_AT_ONCE.store(true, Ordering::SeqCst);
        if let signal @ 1.. = LAST_RECEIVED.load(Ordering::SeqCst) {
            super::end(super::state(), signal as Signal);
        }
        let outcome = exec();
        ENDS_AT_ONCE.store(false, Ordering::SeqCst);
        outcome
    }

    /// If the thread cannot be started, signals end the process at once, as before.
    pub fn listen() {
        let (ready, is_ready) = std::sync::mpsc::channel::<()>();
        let _ = std::thread::Builder::new().spawn(move || {
            let wanted = Vec::from_iter(
                [SIGINT, SIGTERM, SIGHUP, SIGQUIT]
                    .into_iter()
                    .filter(|it| !is_ignored(*it)),
            );
            let signals = Signals::new(&wanted);
            for signal in wanted.into_iter().filter(|_| signals.is_ok()) {
                // These fail only for a signal that cannot be caught.
                let _ = signal_hook::flag::register_usize(
                    signal,
                    LAST_RECEIVED.clone(),
                    signal as usize,
                );
                let _ =
                    signal_hook::flag::register_conditional_default(signal, ENDS_AT_ONCE.clone());
            }
            drop(ready);
            signals
                .into_iter()
                .for_each(|mut signals| signals.forever().for_each(super::receive));
        });
        let _ = is_ready.recv();
    }

    /// A signal that the caller ignores, as `nohup` does, must stay ignored here and in the tool.
    #[allow(unsafe_code, reason = "std cannot read a signal's action")]
    fn is_ignored(signal: Signal) -> bool {
        // SAFETY: all zeroes is a valid `sigaction`, and a null new action only reads the current one.
        unsafe {
            let mut current: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut current) == 0
                && current.sa_sigaction == libc::SIG_IGN
        }
    }

    pub fn end_by(signal: Signal) -> ! {
        // Process 1 of a container is not ended by its own signals, and the crate would then abort.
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

    #[allow(unsafe_code, reason = "std has no console handlers")]
    pub fn listen() {
        extern "system" fn handle(event: u32) -> windows_sys::core::BOOL {
            super::receive(event as Signal);
            true.into()
        }
        // SAFETY: the handler is a plain function, which Windows calls on a thread of its own.
        unsafe { SetConsoleCtrlHandler(Some(handle), true.into()) };
    }

    pub fn end_by(_: Signal) -> ! {
        const STATUS_CONTROL_C_EXIT: u32 = 0xC000_013A;
        std::process::exit(STATUS_CONTROL_C_EXIT as i32)
    }
}
