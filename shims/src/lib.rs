//! Answers "what runs here?" without the network, and hands over to it.
//!
//! The Rust items of this crate are internal to iacup and may change at any time.
//! The stable interface is the command line and the files.

pub mod config;
pub mod context;
pub mod digest;
pub mod environment;
pub mod error;
pub mod hcl;
pub mod home;
pub mod launch;
pub mod lockfile;
pub mod module;
pub mod pins;
pub mod platform;
pub mod provider;
mod real_path;
pub mod resolve;
pub mod text;
pub mod tool;
pub mod version;

pub use error::{Error, Result};
pub use real_path::real_path;

/// Serializes types as the text that `Display` gives, which is how every file and report spells them.
macro_rules! serialize_as_text {
    ($($type:ty),+) => {$(
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    )+};
}

serialize_as_text!(
    digest::Sha256,
    digest::TreeHash,
    platform::Platform,
    provider::Address,
    tool::Tool,
    version::Request,
    version::Version
);
