//! Writing to stdout, which no other module does.

use std::io::{self, ErrorKind, Write};

use iacup_shims::base::{Error, Result};
use serde::Serialize;

use crate::sys::files;

/// A writer to stdout for which it is no error that the reader has had enough, as `head` does.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match io::stdout().write(bytes) {
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(bytes.len()),
            outcome => outcome,
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match io::stdout().flush() {
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Ok(()),
            outcome => outcome,
        }
    }
}

pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    Stdout.write_all(bytes.as_ref()).map_err(cannot_write)?;
    Stdout.flush().map_err(cannot_write)
}

pub fn print_json(report: &impl Serialize) -> Result<()> {
    print(files::sorted_json(report)?)
}

fn cannot_write(cause: io::Error) -> Error {
    Error::new(format!("cannot write to stdout: {cause}")).help("check where it is redirected")
}
