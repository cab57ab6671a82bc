//! Decides what runs in a directory and starts it. This crate uses no network and writes no file.
//!
//! Each module may import only those above it; `tests/layers.rs` checks that. The Rust items are internal to iacup.
//! The stable interface is the command line and the files.

pub mod base;

pub mod model;

pub mod settings;

pub mod project;

pub mod resolve;

pub mod launch;
