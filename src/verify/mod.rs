//! The checks between a download and the store. None of them can be turned off.

pub mod checksums;
pub mod hashing;
pub mod minisign;
pub mod openpgp;
mod package;
mod trust;

pub use package::{Artifact, Contents, Expected, Verified, hash_of};
pub use trust::Trust;
