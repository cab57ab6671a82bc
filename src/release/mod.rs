//! What the vendors have published: lists of versions, and each release's verified checksums.

mod builds;
pub mod index;
mod signature;
mod versions;

pub use builds::{SignedList, ToolRelease};
pub use signature::{bad_signature, missing_signature};
pub use versions::VersionList;
