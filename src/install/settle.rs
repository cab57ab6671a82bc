//! Choosing among published versions.

use iacup_shims::pins::{Origin, Search};
use iacup_shims::resolve::{Choice, Demand, Query};
use iacup_shims::text::joined;
use iacup_shims::version::{Request, Version};
use iacup_shims::{Error, Result};

use crate::manager::Manager;

/// How many of the best tags may turn out to have no release.
const MOST_EMPTY_TAGS: usize = 3;

impl Manager {
    /// What a SPEC asks for. A bare name means what applies here, or with no pin and no default, the newest release.
    pub fn demand_of_spec(&self, search: &Search<'_>, query: Query<'_>) -> Result<Demand> {
        let demand = Demand::find(search, query.clone())?;
        match demand.pin.origin {
            Origin::Path => Demand::find(search, Query { request: Some(Request::Latest), ..query }),
            _ => Ok(demand),
        }
    }

    /// The version that `demand` comes to, asking the source if need be, and installing nothing.
    pub fn version_of(&self, demand: &Demand) -> Result<Version> {
        match demand.choose(&self.context) {
            Ok(Choice::Installed(installed)) => Ok(installed.package.version),
            _ => demand.fixed_version()?.map_or_else(|| self.settle(demand, false), Ok),
        }
    }

    /// The best published version. A `cautious` caller does not guess from constraints that have no upper bound.
    pub fn settle(&self, demand: &Demand, cautious: bool) -> Result<Version> {
        let tool = &demand.tool;
        let guessing = cautious && matches!(demand.deciding_pin().origin, Origin::Module(_));
        let unbounded = |why: &str| {
            demand
                .explain(Error::new(format!("no installed {tool} suits this module, and {why}")))
                .help(format!("a newer {tool} can upgrade state for good, so iacup does not guess. Choose with"))
                .help(format!("`iacup pin {tool}@VERSION`, or take the newest with `iacup install`"))
        };
        if guessing && !demand.requirements.has_upper_bound() {
            return Err(unbounded("its constraints have no upper bound"));
        }
        let published = self.published_versions(tool).map_err(|error| demand.explain(error))?;
        let ranked = demand.ranked(&published);
        if guessing && ranked.first().is_some_and(|best| !demand.requirements.admits_as_written(best)) {
            return Err(unbounded("its constraints are about Terraform"));
        }
        let from_tags = self.catalog.get(tool)?.lists_tags() && !self.network.has_mirror();
        for version in ranked.iter().take(MOST_EMPTY_TAGS) {
            let is_installed = || demand.installed(&self.context, version).is_ok_and(|found| found.is_some());
            if !from_tags || is_installed() || !self.release(tool, version)?.is_absent() {
                return Ok(version.clone());
            }
            self.terminal.warn(format!("{tool} {version} is tagged, but has no release; passing over it"));
        }
        let newest = published.iter().rev().filter(|version| !version.is_prerelease()).take(5);
        Err(demand
            .explain(Error::new(format!("no release of {tool} matches {}", demand.key.request)))
            .note(format!("the newest are: {}", joined(newest)))
            .help(format!("see `iacup list {tool} --remote`; --refresh ignores a cached list")))
    }
}
