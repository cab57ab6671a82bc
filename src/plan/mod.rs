//! What to do, as data: what a repository needs, which versions and builds those are, and what its locks should say.
//!
//! Nothing here changes a file of the user's.

mod artifacts;
mod dependencies;
mod discover;
mod inventory;
mod lock;
mod root;
mod versions;

pub use artifacts::{check_given_hash, choose_artifact, engine_on};
pub use dependencies::{DependencySet, Planned, make_plan, spec_dependency};
pub use inventory::{Gap, Inventory, inventory, working_root};
pub use lock::{Change, LockOptions, lock_file_for, plan_locks};
pub use root::{Root, ToolUse};
pub use versions::{choose_for_shim, choose_listed_version, choose_version, find_installed};
