//! What to do, as data: what a repository needs, which versions and builds those are, and what its locks should say.
//!
//! Nothing here changes a file of the user's.

mod adoption;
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
mod repository;
mod root;
mod rulesets;
mod state;
mod stated;
mod upgrade;
mod versions;
mod walk;
mod yaml;

pub use adoption::{Adoption, Ask, NewPin, Undecided, plan_adoption, unlockable_roots};
pub use artifacts::engine_on;
pub use companions::{missing_helm, unmanaged_pins};
pub use dependencies::{DependencySet, make_plan, spec_dependency};
pub use gaps::{Gap, GapKind, GapsFor, allows_gaps, failure_of_gaps, gaps_of};
pub use git::Git;
pub use inventory::{Inventory, inventory, team_inventory, working_root};
pub use lock::{
    Change, LockChanges, LockOptions, Moves, follow_modules, lock_file_for, plan_locks,
};
pub use modules::{
    InstalledModules, Kustomization, ModuleReader, ModuleUse, OwnCode, RootModules, UsedModule,
    WantedModules, is_kustomization_file, module_folder, needs_of, visit_all,
};
pub use policy::{breaches_in_code, breaches_of, check_request, check_unit, check_unit_source};
pub use release_age::{OldEnough, ReleaseAges, TooYoung};
pub use repository::Repository;
pub use root::{Root, RootId, RootKind, ToolUse};
pub use rulesets::{Rulesets, ruleset_dependency};
pub use state::providers_in_state;
pub use stated::{Statement, StatementKind, Statements, drift};
pub use upgrade::{
    Blocker, HeldBack, Module, Move, Name, Upgrade, UpgradeOptions, Use, Within, module_versions,
    modules_of, moves_of_upgrade, plan_upgrade,
};
pub use versions::{
    choose_for_shim, choose_listed_version, choose_version, find_installed, first_released,
    module_version_to_take, newest_module_version,
};
