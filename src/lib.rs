//! The manager: everything that needs the network or writes to disk.
//!
//! Data flows one way: a directory gives a demand, a `release` gives an artifact for it, `verify` turns that into
//! verified files, and the `store` publishes them.
//!
//! The Rust items of this crate are internal to iacup and may change at any time.
//! The stable interface is the command line and the files.

pub mod archive;
pub mod catalog;
pub mod cli;
mod commands;
mod concurrent;
mod doctor;
mod export;
mod files;
mod install;
mod locking;
mod manager;
mod mirror;
mod net;
mod project;
pub mod providers;
pub mod release;
mod setup;
mod store;
mod terminal;
pub mod verify;

pub use commands::main;
pub use net::netrc;
pub use setup::{Origin, carried_shim, framed_shim};
