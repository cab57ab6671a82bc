//! The limits on an archive, and the errors with which one is refused.

use std::fmt::Display;

use iacup_shims::base::Error;

/// The most bytes that the files of one archive may unpack to.
pub const LARGEST_TREE: u64 = 4 << 30;
pub const MOST_ENTRIES: usize = 10_000;

pub fn refused(problem: impl Display) -> Error {
    Error::new(format!("refusing the archive: {problem}"))
        .help("nothing was installed; tell whoever runs that source")
}

pub fn damaged(cause: impl Display) -> Error {
    refused(format!("it is damaged ({cause})"))
}

pub fn too_large() -> Error {
    refused("it unpacks to more than 4 GiB, which is the limit")
}

pub fn too_many_entries() -> Error {
    refused("it has more than 10,000 entries, which is the limit")
}

pub fn not_a_file(name: &str) -> Error {
    refused(format!("`{name}` is a link or a device, not a file"))
}
