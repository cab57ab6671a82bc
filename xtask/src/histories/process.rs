//! Runs a command in a process group of its own, and reads what it printed.

use std::collections::BTreeSet;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use iacup_testkit::{Run, Spawned};

use super::upstream::PLANNED_FAILURE;

/// A command that takes longer than this has hung.
pub const PATIENCE: Duration = Duration::from_secs(180);

pub struct Outcome {
    pub run: Run,
    pub took: Duration,
    pub was_killed: bool,
}

/// Runs the command, and kills it with all that it started if it lasts until `limit`.
pub fn run_within(command: &mut Command, limit: Duration) -> Outcome {
    let began = Instant::now();
    let mut spawned = Spawned::of(command.process_group(0));
    let group = spawned.child().id();
    let (ended, has_ended) = mpsc::channel();

    let watchdog = thread::spawn(move || {
        if has_ended.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            kill_group(group);
        }
    });
    let run = spawned.finish();
    let _ = ended.send(());
    watchdog.join().unwrap();

    Outcome {
        was_killed: run.output.status.code().is_none(),
        took: began.elapsed(),
        run,
    }
}

/// The group may have ended by itself a moment before, so `kill` may fail.
fn kill_group(group: u32) {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "kill -s KILL -- -$0", &group.to_string()]);
    shell.stderr(Stdio::null()).status().unwrap();
}

impl Outcome {
    pub fn succeeded(&self) -> bool {
        self.run.output.status.success()
    }

    /// Whether nothing stopped the tool but a module's own planned failure.
    pub fn got_through(&self) -> bool {
        self.succeeded() || (!self.was_killed && self.run.stderr.contains(PLANNED_FAILURE))
    }

    /// The lines of stderr that are iacup's: each that it labels, with the notes and advice below.
    pub fn iacup_said(&self) -> String {
        let mut said = String::new();
        let mut is_in_message = false;
        for line in self.run.stderr.lines() {
            let is_labelled = line.contains("iacup: ") || line.starts_with("warning: ");
            let continues = line.starts_with(' ') || line.starts_with("help:");
            is_in_message = is_labelled || (is_in_message && continues);
            if is_in_message {
                said += line;
                said += "\n";
            }
        }
        said
    }

    /// The words of the code that ran, each after the name of its call: `alpha-net-r3`.
    pub fn words(&self, run_name: &str) -> BTreeSet<&str> {
        let start_of_output = format!("\"{run_name} ");
        let mut words = BTreeSet::new();
        for line in self.run.stdout.lines() {
            if let Some((_, rest)) = line.split_once(&start_of_output) {
                words.extend(rest.trim_end_matches('"').split(' '));
            } else if let Some(name) = line.strip_prefix("  name: ") {
                // Kustomize ends the name of a ConfigMap with a hash.
                words.insert(name.rsplit_once('-').map_or(name, |(word, _)| word));
            }
        }
        words
    }
}
