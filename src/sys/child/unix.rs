//! Passes signals on to the tool, each exactly once.
//!
//! The tool stays in iacup's process group, and so keeps the terminal. A signal to the whole group
//! reaches it by itself, and one to iacup alone must be passed on. Terraform takes a second
//! interrupt as the order to stop at once, so the two cases must be told apart, and the system does
//! not say which it was. So a second, idle child joins the group: the watcher. If that dies of the
//! signal, the tool has had it too. The watcher also kills the tool if iacup is killed.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Pid, kill_process};

use super::Ended;
use crate::sys::interrupt::{Delay, Signal};

/// The first argument that makes iacup the watcher. The second is the tool's process id.
pub const WATCH: &str = "--watch-tool";

const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How many polls the watcher has to die in. A busy machine may take a while to run it.
const POLLS_FOR_WATCHER: usize = 20;
/// How many times a program whose file is busy is tried again.
const RETRIES_WHILE_BUSY: usize = 100;

/// Runs the tool to its end, and passes on the signals that `delay` holds back meanwhile.
///
/// `iacup` is the executable to start as the watcher. Without one, every signal is passed on.
pub fn run(command: &mut Command, iacup: Option<&Path>, delay: &Delay) -> io::Result<Ended> {
    thread::scope(|scope| {
        // The thread that waits for the tool is started first, so that no tool is left running if
        // it cannot be.
        let (tool_sender, tool_receiver) = mpsc::channel::<Child>();
        let (status_sender, status_receiver) = mpsc::channel();
        thread::Builder::new().spawn_scoped(scope, move || {
            if let Ok(mut tool) = tool_receiver.recv() {
                let _ = status_sender.send(tool.wait());
            }
        })?;

        let tool = spawn(command)?;
        let tool_id = tool.id();
        let _ = tool_sender.send(tool);

        pass_signals_on(tool_id, &status_receiver, iacup, delay)
    })
}

fn spawn(command: &mut Command) -> io::Result<Child> {
    for _ in 0..RETRIES_WHILE_BUSY {
        match command.spawn() {
            // A process that was forked while the file was being written holds it open for a
            // moment.
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => {
                thread::sleep(POLL_INTERVAL);
            }
            outcome => return outcome,
        }
    }
    command.spawn()
}

/// Sends the tool each signal that it has not had by itself, until its exit status arrives.
fn pass_signals_on(
    tool_id: u32,
    status_receiver: &Receiver<io::Result<ExitStatus>>,
    iacup: Option<&Path>,
    delay: &Delay,
) -> io::Result<Ended> {
    let mut watcher = Watcher::start(iacup, tool_id);
    let mut first_signal = None;
    loop {
        let status = status_receiver.recv_timeout(POLL_INTERVAL);
        let signals = delay.take_signals();
        if first_signal.is_none() {
            first_signal = signals.first().copied();
        }

        if let Ok(status) = status {
            return Ok(Ended {
                status: status?,
                signal: first_signal,
            });
        }

        for signal in signals {
            let reached_whole_group = watcher
                .as_mut()
                .is_some_and(|watcher| watcher.dies_of(signal));
            if reached_whole_group {
                watcher = Watcher::start(iacup, tool_id);
            } else {
                send(tool_id, signal);
            }
        }
    }
}

/// Sends `signal` to a process, if it is still there.
pub(super) fn send(process_id: u32, signal: Signal) {
    if let Some(process) = Pid::from_raw(process_id as i32)
        && let Some(signal) = rustix::process::Signal::from_named_raw(signal)
    {
        // The process may just have ended.
        let _ = kill_process(process, signal);
    }
}

/// The idle child in the tool's process group. It is killed when this is dropped.
struct Watcher {
    process: Child,
}

impl Watcher {
    fn start(iacup: Option<&Path>, tool_id: u32) -> Option<Self> {
        let process = Command::new(iacup?)
            .args([WATCH, &tool_id.to_string()])
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        Some(Self { process })
    }

    /// Waits a moment for the watcher to die, and returns whether `signal` killed it.
    fn dies_of(&mut self, signal: Signal) -> bool {
        for _ in 0..POLLS_FOR_WATCHER {
            thread::sleep(POLL_INTERVAL);
            if let Ok(Some(status)) = self.process.try_wait() {
                return status.signal() == Some(signal);
            }
        }
        false
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // The watcher is killed before its stdin is closed, which it would take for iacup's death.
        if self.process.kill().is_ok() {
            let _ = self.process.wait();
        }
    }
}

/// Does the watcher's whole work: it kills the tool when its own stdin ends, which happens only if
/// iacup has died.
pub fn watch(tool_id: &str) {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    if let Ok(tool_id) = tool_id.parse() {
        send(tool_id, libc::SIGKILL);
    }
}
