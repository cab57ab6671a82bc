//! Lines about the lock. They are printed off a terminal too, and after the tool's own output,
//! since some callers take the first line on stderr for the tool's error.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use iacup_shims::base::Error;
use serde::{Deserialize, Serialize};

use crate::ops::Services;

/// Names the file to which a process appends its notices, if a tool has started it and may hide
/// its stderr. The process that set the variable prints them.
pub const NOTICES_VARIABLE: &str = "IACUP_LOCK_NOTICES";

/// One line of that file.
#[derive(Serialize, Deserialize)]
struct Notice {
    text: String,
    advice: Vec<String>,
}

/// Keeps `notice` for `print_lock_notices`, in this process or in the one that started the tool.
pub fn lock_notice(services: &Services, notice: &Error) {
    let file = services.settings.env.path(NOTICES_VARIABLE);
    let is_passed_on = file.is_some_and(|file| append(&file, notice).is_ok());
    if !is_passed_on {
        services.terminal.postpone(notice.clone());
    }
}

/// Whether there are notices to print, so that the tool must run as a child.
pub fn has_lock_notices(services: &Services) -> bool {
    services.terminal.has_postponed()
}

/// Prints each notice once: this process's own, and those in the file `of_children`.
pub fn print_lock_notices(services: &Services, of_children: Option<&Path>) {
    // The file is there only if a child has written to it.
    let lines = of_children.and_then(|file| fs::read_to_string(file).ok());
    for line in lines.unwrap_or_default().lines() {
        // A child that was killed may have left half a line.
        if let Ok(Notice { text, advice }) = serde_json::from_str(line) {
            let mut notice = Error::new(text);
            for help in advice {
                notice = notice.help(help);
            }
            lock_notice(services, &notice);
        }
    }
    services.terminal.show_postponed();
}

fn append(file: &Path, notice: &Error) -> io::Result<()> {
    let notice = Notice {
        text: notice.summary(),
        advice: notice.advice().to_vec(),
    };
    // One write keeps the line whole beside those of other processes.
    let line = serde_json::to_string(&notice)? + "\n";
    let mut file = OpenOptions::new().append(true).create(true).open(file)?;
    file.write_all(line.as_bytes())
}
