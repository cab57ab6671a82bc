//! Writing to stdout, which no other module does.

use std::io::{self, Write};

use iacup_shims::base::{Error, Result};
use serde::Serialize;

use crate::sys::files;

/// Stdout, where a reader that has had enough, such as `head`, is not an error.
pub struct Stdout;

fn unless_closed<T>(outcome: io::Result<T>, then: T) -> io::Result<T> {
    outcome.or_else(|cause| {
        if cause.kind() == io::ErrorKind::BrokenPipe {
            Ok(then)
        } else {
            Err(cause)
        }
    })
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        unless_closed(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        unless_closed(io::stdout().flush(), ())
    }
}

pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let outcome = Stdout
        .write_all(bytes.as_ref())
        .and_then(|()| Stdout.flush());
    outcome.map_err(|cause| {
        Error::new(format!("cannot write to stdout: {cause}")).help("check where it is redirected")
    })
}

pub fn print_json(report: &impl Serialize) -> Result<()> {
    print(files::sorted_json(report)?)
}
