//! `iacup exec`, and the calls that a shim could not serve alone.

mod init;

use std::convert::Infallible;

use iacup_shims::base::Result;
use iacup_shims::launch::{Invocation, LaunchPlan};
use iacup_shims::project::ProjectReader;

use super::{Services, install};
use crate::store::{Usage, remember_project};

pub enum Caller {
    Shim,
    /// `--offline` should hold for the shims that the tool calls in turn.
    Exec {
        offline: bool,
    },
}

/// Returns only if the tool could not be started.
pub fn run(services: &Services, invocation: Invocation, caller: Caller) -> Result<Infallible> {
    const MOST_ATTEMPTS: usize = 5;
    let reader = ProjectReader::new(&services.settings, services.settings.host);
    let (plan, is_shim) = (LaunchPlan::make(&reader, invocation)?, matches!(caller, Caller::Shim));
    let mut attempts = 0;
    loop {
        let choice = install::provide(services, &plan.dependency, is_shim)?;
        let mut launch = plan.launch(&reader, &choice)?;
        if plan.needs_iacup(&reader)? {
            init::prepare(services, &reader, &plan, &choice, &mut launch)?;
        } else if is_shim {
            remember_project(&services.store, &plan.invocation.dir, Usage::Alone);
        }
        if matches!(caller, Caller::Exec { offline: true }) {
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
