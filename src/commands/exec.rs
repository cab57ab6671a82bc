//! `iacup exec`, and the calls that a shim could not serve alone.

use std::convert::Infallible;
use std::ffi::OsString;

use iacup_shims::context::Context;
use iacup_shims::launch::{CANNOT_START, Invocation, Plan};
use iacup_shims::pins::Search;
use iacup_shims::{Error, Result};

use crate::cli::{Exec, Spec};
use crate::manager::Manager;
use crate::providers;
use crate::store::projects::Scope;
use crate::terminal::Terminal;

struct Caller {
    is_shim: bool,
    /// `--offline` should hold for the shims that the tool calls in turn.
    passes_offline: bool,
}

/// Returns only if the tool could not be started.
pub fn run(manager: &Manager, arguments: Exec, offline: bool) -> Error {
    let start = || {
        let (tool, request) = Spec::parse(&arguments.spec, &manager.context.config)?.into_tool()?;
        let invocation = Invocation::new(&manager.context, tool, request, arguments.arguments);
        start(manager, invocation, Caller { is_shim: false, passes_offline: offline })
    };
    let Err(error) = start();
    error
}

pub fn for_shim(arguments: &[OsString]) -> i32 {
    let terminal = Terminal::for_shim();
    let start = || {
        let [tool, arguments @ ..] = arguments else {
            return Err(Error::new("the shim and iacup do not agree").help("run `iacup setup` again"));
        };
        let manager = Manager::new(Context::capture()?, terminal.clone(), false)?;
        let tool = manager.context.config.tool(&tool.to_string_lossy())?;
        let invocation = Invocation::parse(&manager.context, tool, arguments.to_vec())?;
        start(&manager, invocation, Caller { is_shim: true, passes_offline: false })
    };
    let Err(error) = start();
    terminal.error(&error);
    CANNOT_START
}

fn start(manager: &Manager, invocation: Invocation, caller: Caller) -> Result<Infallible> {
    const MOST_ATTEMPTS: usize = 5;
    let search = Search::new(&manager.context);
    let plan = Plan::make(&search, invocation)?;
    let mut attempts = 0;
    loop {
        let choice = manager.provide(&plan.demand, caller.is_shim)?;
        let mut launch = plan.launch(&search, &choice)?;
        if plan.needs_manager(&search)? {
            providers::init::prepare(manager, &search, &plan, &choice, &mut launch)?;
        } else if caller.is_shim {
            manager.store.remember_project(&plan.invocation.dir, Scope::Alone);
        }
        if caller.passes_offline {
            launch.set("IACUP_OFFLINE", "true");
        }
        let failure = launch.attempt();
        attempts += 1;
        // Someone may have uninstalled it between the install and the start.
        if !launch.has_vanished() || attempts == MOST_ATTEMPTS {
            return Err(failure);
        }
    }
}
