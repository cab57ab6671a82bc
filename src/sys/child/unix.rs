//! Passes signals on to the tool, each exactly once.
//!
//! The tool stays in iacup's process group, and so keeps the terminal. A signal to the whole group reaches it by itself,
//! and one to iacup alone must be passed on. Terraform takes a second interrupt as the order to stop at once, so the two
//! cases must be told apart, and the system does not say which it was. So a second, idle child joins the group: if that
//! dies of the signal, the tool has had it too. The same child kills the tool if iacup is killed.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use rustix::process::{Pid, kill_process};

use super::Ended;
use crate::sys::Delay;
use crate::sys::interrupt::Signal;

/// iacup's first argument as that idle child. The second is the tool's process id.
pub const WATCH: &str = "--watch-tool";

const POLL: Duration = Duration::from_millis(10);
/// How many polls the watcher has to die in. A busy machine may take a while to run it.
const POLLS_FOR_WATCHER: usize = 20;

struct Watcher(Child);

impl Watcher {
    /// Without one, every signal is passed on.
    fn start(iacup: Option<&Path>, tool: u32) -> Option<Self> {
        let mut command = Command::new(iacup?);
        command.args([WATCH, &tool.to_string()]).current_dir("/");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok()
            .map(Self)
    }

    fn dies_of(&mut self, signal: Signal) -> bool {
        let mut statuses = (0..POLLS_FOR_WATCHER).map(|_| {
            thread::sleep(POLL);
            self.0.try_wait().ok().flatten()
        });
        statuses
            .find_map(|status| status)
            .is_some_and(|status| status.signal() == Some(signal))
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The watcher's whole work. Its stdin ends only if iacup has died.
pub fn watch(tool: &str) {
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    tool.parse()
        .into_iter()
        .for_each(|tool| send(tool, libc::SIGKILL));
}

pub(super) fn send(process: u32, signal: Signal) {
    if let Some((process, signal)) =
        Pid::from_raw(process as i32).zip(rustix::process::Signal::from_named_raw(signal))
    {
        // It may just have ended.
        let _ = kill_process(process, signal);
    }
}

fn spawn(command: &mut Command) -> io::Result<Child> {
    for _ in 0..100 {
        match command.spawn() {
            // A process forked while the file was being written holds it open for a moment.
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => thread::sleep(POLL),
            outcome => return outcome,
        }
    }
    command.spawn()
}

pub fn run(command: &mut Command, iacup: Option<&Path>, delay: &Delay) -> io::Result<Ended> {
    thread::scope(|scope| {
        let ((give, take), (report, ended)) = (mpsc::channel::<Child>(), mpsc::channel());
        // It is started first, so that no tool is left running if it cannot be.
        thread::Builder::new().spawn_scoped(scope, move || {
            take.recv().map(|mut tool| report.send(tool.wait()))
        })?;
        let tool = spawn(command)?;
        let id = tool.id();
        let _ = give.send(tool);
        let (mut watcher, mut first) = (Watcher::start(iacup, id), None);
        loop {
            let status = ended.recv_timeout(POLL).ok();
            for signal in delay.take_signals() {
                first.get_or_insert(signal);
                if status.is_some() {
                    continue;
                }
                match watcher
                    .as_mut()
                    .is_some_and(|watcher| watcher.dies_of(signal))
                {
                    true => watcher = Watcher::start(iacup, id),
                    false => send(id, signal),
                }
            }
            if let Some(status) = status {
                return Ok(Ended {
                    status: status?,
                    signal: first,
                });
            }
        }
    })
}
