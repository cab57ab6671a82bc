//! The one error type: what failed, the facts behind it, and what to do next.

use std::fmt::{self, Display};
use std::io::{self, ErrorKind};
use std::path::Path;

use crate::text::{printable, shown};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<Parts>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Parts {
    message: String,
    notes: Vec<String>,
    help: Vec<String>,
    kind: Kind,
}

/// The few kinds of failure that callers treat differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Other,
    Misuse,
    Unavailable,
    Unevaluable,
}

impl Error {
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(Parts { message: message.to_string(), notes: Vec::new(), help: Vec::new(), kind: Kind::Other }))
    }

    /// A failed file operation, with the advice that its cause calls for.
    pub fn io(verb: &str, path: &Path, cause: &io::Error) -> Self {
        let error = Self::new(format!("cannot {verb} {}: {cause}", shown(path))).unavailable();
        error.help(match cause.kind() {
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "free some disk space and try again",
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
                "check its owner and permissions; a read-only iacup home takes additions through IACUP_WRITABLE_HOME"
            }
            _ => "check that path and try again",
        })
    }

    pub fn note(mut self, note: impl Display) -> Self {
        self.0.notes.push(note.to_string());
        self
    }

    /// Adds a line of advice.
    pub fn help(mut self, help: impl Display) -> Self {
        self.0.help.push(help.to_string());
        self
    }

    /// Says where the failure happened, before what it was.
    pub fn within(mut self, place: impl Display) -> Self {
        self.0.message = format!("{place}: {}", self.0.message);
        self
    }

    /// Marks a mistake in the command line, which exits 2.
    pub fn misuse(mut self) -> Self {
        self.0.kind = Kind::Misuse;
        self
    }

    pub fn is_misuse(&self) -> bool {
        self.0.kind == Kind::Misuse
    }

    /// Marks something that could not be fetched or stored, as against something that failed a check.
    pub fn unavailable(mut self) -> Self {
        self.0.kind = Kind::Unavailable;
        self
    }

    pub fn is_unavailable(&self) -> bool {
        self.0.kind == Kind::Unavailable
    }

    /// Marks an expression that may well be right, but that only terragrunt can evaluate.
    pub fn unevaluable(mut self) -> Self {
        self.0.kind = Kind::Unevaluable;
        self
    }

    pub fn is_unevaluable(&self) -> bool {
        self.0.kind == Kind::Unevaluable
    }

    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn advice(&self) -> &[String] {
        &self.0.help
    }

    /// The message and its notes on one line, for tables and JSON.
    pub fn summary(&self) -> String {
        [std::slice::from_ref(&self.0.message), &self.0.notes].concat().join("; ")
    }

    /// The text for a terminal. It may quote a server or a repository, so control characters are escaped.
    pub fn render(&self, error_label: &str, help_label: &str) -> String {
        let mut text = format!("{error_label} {}", printable(&self.0.message));
        for note in &self.0.notes {
            text += &format!("\n  {}", printable(note));
        }
        for (index, help) in self.0.help.iter().enumerate() {
            text += &format!("\n{} {}", if index == 0 { help_label } else { "     " }, printable(help));
        }
        text
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render("error:", "help:"))
    }
}

impl std::error::Error for Error {}

/// Names the operation and the path of a failed file operation.
pub trait IoContext<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(verb, path, &cause))
    }
}

/// Whether a path is simply not there, which includes a file standing where a folder should.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}
