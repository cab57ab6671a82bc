//! Runs a scenario's commands and turns their output into text that is the same on every machine.

mod hashes;
mod listing;
mod redact;
mod transcript;

pub use transcript::Transcript;
