//! Installing a batch, with distinct artifacts in parallel.

use std::collections::{BTreeMap, BTreeSet};

use iacup_shims::Result;
use iacup_shims::home::Product;
use iacup_shims::pins::Origin;
use iacup_shims::resolve::{Choice, Demand};
use iacup_shims::version::{Request, Version};

use super::{Batch, Options, Outcome};
use crate::concurrent;
use crate::manager::Manager;
use crate::providers::{Engine, Want};

#[derive(Clone, Copy)]
enum Job<'a> {
    Tool(&'a Demand),
    Provider(&'a Want, &'a Engine),
}

impl Manager {
    pub fn install_batch(&self, batch: &Batch, options: Options) -> Vec<Result<Outcome>> {
        let providers = batch.providers.iter().map(|(want, engine)| Job::Provider(want, engine));
        let jobs: Vec<Job<'_>> = batch.tools.iter().map(Job::Tool).chain(providers).collect();
        // Every version is settled before any is installed, so that the result does not depend on which download wins.
        let versions = concurrent::map(&jobs, |job| match *job {
            Job::Tool(demand) => self.version_to_install(demand, options.force),
            Job::Provider(want, engine) => self.provider_to_install(want, engine).map(Some),
        });
        let mut outcomes = Vec::new();
        let mut releases: BTreeMap<(Product, Version), Vec<Job<'_>>> = BTreeMap::new();
        for (job, version) in jobs.into_iter().zip(versions) {
            let product = match job {
                Job::Tool(demand) => demand.product().clone(),
                Job::Provider(want, _) => want.product(),
            };
            match version {
                Ok(Some(version)) => releases.entry((product, version)).or_default().push(job),
                Ok(None) => {}
                Err(error) => outcomes.push(Err(error)),
            }
        }
        // The jobs of one release take turns: after the first, the others only hold it to their own locks.
        let install = |((_, version), jobs): &((Product, Version), Vec<Job<'_>>)| {
            let (mut outcomes, mut replaced) = (Vec::<Result<Outcome>>::new(), BTreeSet::new());
            for job in jobs {
                let build = match job {
                    Job::Tool(demand) => demand.likely_build(self.context.host),
                    Job::Provider(_, engine) => engine.platform,
                };
                let is_first = replaced.insert(build);
                let options = Options { force: options.force && is_first, ..options };
                let source_failed =
                    outcomes.last().is_some_and(|last| last.as_ref().is_err_and(|error| error.is_unavailable()));
                outcomes.extend((is_first || !source_failed).then(|| match job {
                    Job::Tool(demand) => self.install_tool(demand, version, options),
                    Job::Provider(want, engine) => self.install_provider(want, version, engine, options),
                }));
            }
            outcomes
        };
        outcomes.extend(concurrent::map(&releases.into_iter().collect::<Vec<_>>(), install).into_iter().flatten());
        outcomes
    }

    /// `None` for a program on PATH.
    pub fn version_to_install(&self, demand: &Demand, force: bool) -> Result<Option<Version>> {
        let (context, fixed) = (&self.context, demand.fixed_version()?);
        // Replacing a copy that differs from the lock is what --force is for.
        if force && fixed.is_some() && (demand.locked().is_some() || !context.config.locked) {
            return Ok(fixed);
        }
        // Someone who types `terraform@latest` means the vendor's latest, not the newest that they already have.
        let typed = demand.pin.origin == Origin::CommandLine && demand.pin.request != Request::System;
        Ok(match demand.choose(context)? {
            Choice::OnPath(_) => None,
            Choice::Installed(_) if typed && fixed.is_none() && !context.config.offline => {
                Some(self.settle(demand, false)?)
            }
            Choice::Installed(installed) => Some(installed.package.version),
            Choice::Missing(version) => Some(version),
            Choice::Unsettled => Some(self.settle(demand, false)?),
        })
    }

    pub fn provider_to_install(&self, want: &Want, engine: &Engine) -> Result<Version> {
        match (&want.origin, &want.version) {
            (Origin::CommandLine, None) => self.newest_provider(want, engine),
            _ => self.settle_provider(want, engine),
        }
    }
}
