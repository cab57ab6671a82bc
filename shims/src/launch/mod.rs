//! From a shim's command line to the running tool.

mod checked_modules;
mod command_line;
mod dependency;
mod invocation;
mod locked_providers;
mod plan;
mod program;
mod shim;
mod terragrunt;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
mod work;

pub use checked_modules::{CheckedCopy, CheckedModules, MODULE_RECORDS, Stamp, Stamps};
pub use command_line::{CommandLine, Flag, Syntax, Word};
pub use invocation::Invocation;
pub use plan::LaunchPlan;
pub use program::{CANNOT_START, Launch};
pub use shim::{HANDOVER, program_name, shim_main, tool_called};
pub use terragrunt::binary_chosen_by_user;
#[cfg(unix)]
pub use unix::remember_sigpipe;
#[cfg(windows)]
pub use windows::run_in_job;
pub use work::{PRIVATE_DIR, Work};
