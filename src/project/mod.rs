//! Projects on disk: finding their directories, what each needs, and editing their pins.

mod discover;
pub mod edit;
mod needs;

pub use discover::directories;
pub use needs::{Directory, Need, Survey, repository_top};
