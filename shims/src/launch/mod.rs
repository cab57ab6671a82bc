//! From a shim's command line to the running tool.

mod invocation;
mod plan;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};

pub use invocation::{Invocation, data_dir};
pub use plan::{Launch, Plan};
#[cfg(unix)]
use unix as os;
#[cfg(unix)]
pub use unix::remember_sigpipe;
#[cfg(windows)]
use windows as os;

use crate::context::Context;
use crate::home::BIN;
use crate::pins::Search;
use crate::resolve::Choice;
use crate::tool::Tool;
use crate::{Error, Result};

/// Never 1 or 2, which `plan -detailed-exitcode` gives meanings.
pub const CANNOT_START: i32 = 125;
/// The manager's first argument when a shim passes it a call: then the tool and its arguments.
pub const HANDOVER: &str = "--shim-handover";
/// iacup's own folder inside a project's data directory, once `init` has used the store there.
pub const PRIVATE_DIR: &str = "iacup";

/// The whole of the shim. It returns only if the tool could not be started.
pub fn shim_main(arguments: Vec<OsString>) -> i32 {
    let Err(error) = run_shim(arguments);
    // With stderr closed there is nobody to tell.
    let _ = writeln!(std::io::stderr(), "{}", error.render("iacup: error:", "help:"));
    CANNOT_START
}

fn run_shim(mut arguments: Vec<OsString>) -> Result<std::convert::Infallible> {
    let context = Context::capture()?;
    let called = if arguments.is_empty() { OsString::new() } else { arguments.remove(0) };
    let tool = tool_called(&context, &called)?;
    let search = Search::for_one_call(&context);
    let plan = Plan::make(&search, Invocation::parse(&context, tool.clone(), arguments.clone())?)?;
    match plan.demand.choose(&context)? {
        choice @ (Choice::Installed(_) | Choice::OnPath(_)) if !plan.needs_manager(&search)? => {
            let launch = plan.launch(&search, &choice)?;
            let failure = launch.attempt();
            // Someone uninstalled it just now, which is a miss like any other.
            if !launch.has_vanished() {
                return Err(failure);
            }
        }
        _ => {}
    }
    let mut launch = Launch::new(manager(&context)?, [HANDOVER, tool.name()].map(OsString::from).to_vec());
    launch.forward(arguments);
    Err(launch.attempt())
}

/// The program's name as a tool's: without its folder, and on Windows without its case or `.exe`.
pub fn program_name(called: &OsStr) -> Option<String> {
    let name = Path::new(called).file_name()?.to_str()?;
    Some(if cfg!(windows) { name.to_ascii_lowercase().trim_end_matches(".exe").to_owned() } else { name.to_owned() })
}

/// The name that it was called by, or for a link such as `tf`, the name of the shim behind that.
pub fn tool_called(context: &Context, called: &OsStr) -> Result<Tool> {
    let names = [Some(called), context.executable.as_deref().map(Path::as_os_str)];
    names.into_iter().flatten().find_map(|name| context.config.find_tool(&program_name(name)?)).ok_or_else(|| {
        Error::new(format!("this is iacup's shim, and `{}` is not the name of a tool", called.display()))
            .help("run `iacup setup`, then call a tool such as `terraform`")
    })
}

fn manager(context: &Context) -> Result<PathBuf> {
    let name = format!("iacup{}", std::env::consts::EXE_SUFFIX);
    let beside = context.executable.iter().map(|shim| shim.with_file_name(&name));
    let in_home = context.home.layers().map(|layer| layer.join(BIN).join(&name));
    beside.chain(in_home).find(|path| path.is_file()).ok_or_else(|| {
        Error::new(format!("the shim needs {name}, which is neither beside it nor in {}", context.home.bin().display()))
            .help("run `iacup setup` again")
    })
}
