//! What to do, as data: what a repository needs, which versions and builds those are, and what its locks should say.
//!
//! Nothing here changes a file of the user's.

mod artifacts;
mod companions;
mod dependencies;
mod discover;
mod gaps;
mod git;
mod inventory;
mod lock;
mod modules;
mod policy;
mod release_age;
mod root;
mod rulesets;
mod state;
mod versions;

pub use artifacts::{check_given_hash, choose_artifact, engine_on};
pub use companions::{missing_helm, unmanaged_pins};
pub use dependencies::{DependencySet, Planned, make_plan, spec_dependency};
pub use gaps::{Gap, GapKind, GapsFor, allows_gaps, failure_of_gaps, gaps_of};
pub use git::is_ignored_here;
pub use inventory::{Inventory, inventory, team_inventory, working_root};
pub use lock::{Change, LockOptions, lock_file_for, plan_locks};
pub use modules::{
    InstalledModules, Kustomization, ModuleReader, ModuleUse, OwnCode, RootModules, UsedModule, WantedModules,
    is_kustomization_file, module_folder, needs_of, visit_all,
};
pub use policy::{breaches_in_code, breaches_of, check_module, check_request, check_unit, check_unit_source, used_at};
pub use release_age::{HeldBack, OldEnough, ReleaseAges};
pub use root::{Root, RootKind, ToolUse};
pub use rulesets::{Rulesets, ruleset_dependency};
pub use state::providers_in_state;
pub use versions::{
    choose_for_shim, choose_listed_version, choose_version, find_installed, module_version_to_take,
    newest_module_version,
};
