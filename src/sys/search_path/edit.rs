//! The outcome of editing one of the places that PATH is set from.

use iacup_shims::base::Result;

/// An attempt to edit a file or a registry value that PATH is set from.
pub struct Edit {
    /// The file or value, as messages name it.
    pub place: String,
    /// Whether the place had to be changed, or why it could not be.
    pub outcome: Result<bool>,
}
