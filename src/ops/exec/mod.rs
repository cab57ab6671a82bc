//! `iacup exec`, and the calls that a shim could not serve alone.

mod call;
mod fetched;
mod init;
mod modules;
mod on_demand;
mod on_path;
mod restore;
mod rulesets;

use std::convert::Infallible;

use call::EngineCall;
use iacup_shims::base::{ErrorKind, Result};
use iacup_shims::launch::{Invocation, LaunchPlan, Work};
use iacup_shims::model::Tool;
use iacup_shims::project::ProjectReader;
pub use modules::{is_called_as_git, run_as_git};

use super::{Services, install};
use crate::store::{Usage, remember_project};
use crate::sys::child;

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
    let (plan, is_shim) = (
        LaunchPlan::make(&reader, invocation)?,
        matches!(caller, Caller::Shim),
    );
    let mut attempts = 0;
    loop {
        let choice = install::provide(services, &plan.dependency, is_shim)?;
        let mut launch = plan.launch(&reader, &choice)?;
        if matches!(caller, Caller::Exec { offline: true }) {
            launch.set("IACUP_OFFLINE", "true");
        }
        if plan.must_ask_version(&choice) {
            on_path::check_version(&plan, &launch)?;
        }
        let call = || EngineCall::new(services, &reader, &plan, &choice);
        let Err(failure) = match plan
            .work_for_iacup(&reader, &choice)?
            .filter(|_| plan.invocation.has_its_directory)
        {
            Some(Work::Init) => {
                init::run(&call(), plan.uses_provider_store(&reader)?, launch.clone())
            }
            Some(Work::FetchProviders) => on_demand::run_providers_command(&call(), launch.clone()),
            Some(Work::RestoreLinks) => {
                restore::links(&call()).and_then(|()| Err(child::become_tool(&launch)))
            }
            Some(Work::ServeModules) if plan.invocation.tool == Tool::KUSTOMIZE => {
                modules::kustomize::run(
                    services,
                    &reader,
                    &plan.invocation,
                    &choice,
                    launch.clone(),
                )
            }
            Some(Work::ServeModules) if plan.invocation.tool == Tool::TERRAGRUNT => {
                modules::terragrunt::serve(services, &reader, &plan.invocation, &mut launch)
                    .and_then(|()| Err(child::become_tool(&launch)))
            }
            Some(Work::ServeModules) => modules::engine::run_get(&call(), launch.clone()),
            Some(Work::CheckModules) => {
                let call = call();
                modules::engine::check(&call)
                    .and_then(|()| restore::links(&call))
                    .and_then(|()| Err(child::become_tool(&launch)))
            }
            Some(Work::ServeRulesets) => {
                rulesets::run(services, &reader, &plan.invocation, is_shim, launch.clone())
            }
            Some(Work::AskVersion) | None => {
                if is_shim {
                    remember_project(&services.store, &plan.invocation.dir, Usage::Alone);
                }
                Err(child::become_tool(&launch))
            }
        };
        attempts += 1;
        // Someone may have uninstalled it between the install and the start, or have changed the root's lock file.
        let is_outdated = launch.has_vanished() || failure.kind() == ErrorKind::FileChanged;
        if !is_outdated || attempts == MOST_ATTEMPTS {
            return Err(failure);
        }
    }
}
