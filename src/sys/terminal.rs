//! Progress, warnings and errors, on stderr.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, PoisonError};

use console::Style;
use iacup_shims::base::{Error, printable};
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    /// A shim whose stderr is not a terminal: callers take its first line for the tool's error.
    Silent,
    Quiet,
    Normal,
    Verbose,
}

#[derive(Clone)]
pub struct Terminal {
    verbosity: Verbosity,
    /// Before each line of a shim, so that it is not taken for the tool's.
    prefix: &'static str,
    bars: MultiProgress,
    /// Many roots can have one cause, so each warning and error is shown once.
    shown: Arc<Mutex<BTreeSet<(&'static str, String)>>>,
}

impl Terminal {
    pub fn new(verbosity: Verbosity) -> Self {
        let shown = verbosity >= Verbosity::Normal && io::stderr().is_terminal();
        let target = if shown {
            ProgressDrawTarget::stderr()
        } else {
            ProgressDrawTarget::hidden()
        };
        Self {
            verbosity,
            prefix: "",
            bars: MultiProgress::with_draw_target(target),
            shown: Arc::default(),
        }
    }

    pub fn for_shim() -> Self {
        let verbosity = if io::stderr().is_terminal() {
            Verbosity::Normal
        } else {
            Verbosity::Silent
        };
        Self {
            prefix: "iacup: ",
            ..Self::new(verbosity)
        }
    }

    fn write(&self, text: impl Display) {
        let line = format!("{}{text}\n", self.prefix);
        // If stderr is closed, the message cannot be shown anywhere.
        let _ = self
            .bars
            .suspend(|| io::stderr().write_all(line.as_bytes()));
    }

    pub fn step(&self, text: impl Display) {
        if self.verbosity >= Verbosity::Normal {
            self.write(printable(&text.to_string()));
        }
    }

    pub fn is_verbose(&self) -> bool {
        self.verbosity >= Verbosity::Verbose
    }

    pub fn detail(&self, text: impl Display) {
        if self.verbosity >= Verbosity::Verbose {
            self.write(label(Style::new().dim(), &printable(&text.to_string())));
        }
    }

    pub fn warn(&self, text: impl Display) {
        self.warn_with_help(&Error::new(text));
    }

    /// A warning laid out as an error is, with its notes and advice.
    pub fn warn_with_help(&self, warning: &Error) {
        if self.is_new("warning", warning) && self.verbosity >= Verbosity::Quiet {
            self.warn_even_if_silent(warning);
        }
    }

    fn is_new(&self, label: &'static str, message: &Error) -> bool {
        let cause = message
            .shared_cause()
            .map_or_else(|| message.summary(), str::to_owned);
        self.shown
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert((label, cause))
    }

    pub fn error_once(&self, error: &Error) {
        if self.is_new("error", error) {
            self.error(error);
        }
    }

    pub fn warn_even_if_silent(&self, warning: &Error) {
        let labels = [
            (Style::new().yellow(), "warning:"),
            (Style::new().cyan(), "help:"),
        ];
        let [warning_label, help_label] = labels.map(|(style, text)| label(style.bold(), text));
        self.write(warning.render(&warning_label, &help_label));
    }

    pub fn error(&self, error: &Error) {
        self.write(error.render(
            &label(Style::new().red().bold(), "error:"),
            &label(Style::new().cyan().bold(), "help:"),
        ));
    }

    /// A bar that is drawn only on a terminal, and leaves nothing behind.
    pub fn progress(&self, bytes: Option<u64>) -> ProgressBar {
        let template = match bytes {
            Some(_) => "  [{bar:30}] {bytes}/{total_bytes} at {bytes_per_sec}, {eta} left",
            None => "  {spinner} {bytes} at {bytes_per_sec}",
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        self.bars.add(
            ProgressBar::with_draw_target(bytes, ProgressDrawTarget::hidden())
                .with_style(style.progress_chars("=> ")),
        )
    }
}

fn label(style: Style, text: &str) -> String {
    let plain = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    if plain {
        text.to_owned()
    } else {
        style.for_stderr().apply_to(text).to_string()
    }
}
