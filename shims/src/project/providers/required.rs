//! The providers that some code needs, and how sure that list is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::base::{Error, Location};
use crate::model::{Origin, ProviderAddress, ProviderConstraint, Request, Version};
use crate::project::module::{Call, ModuleGap};

/// Each constraint on one provider, and where it is written.
#[derive(Debug, Clone, Default)]
pub struct RequiredProvider(pub Vec<(ProviderConstraint, Location)>);

impl RequiredProvider {
    pub fn combined(&self) -> ProviderConstraint {
        ProviderConstraint::all_of(self.0.iter().map(|(constraint, _)| constraint))
    }

    pub fn origin(&self) -> Origin {
        match self.0.first() {
            Some((_, location)) => Origin::Module(location.clone()),
            None => Origin::Path,
        }
    }

    /// What the modules together ask for.
    pub fn request(&self) -> Request {
        Request::Provider(self.combined())
    }

    /// Adds to `error` the constraints that `version` breaks, or with no version, all of them.
    pub fn explain(&self, mut error: Error, version: Option<&Version>) -> Error {
        for (constraint, location) in &self.0 {
            if version.is_none_or(|version| !constraint.holds_for(version)) {
                error = error.note(format!("{location} requires {constraint}"));
            }
        }
        error
    }
}

/// The providers of a root, and what was learned of its modules on the way to them.
#[derive(Debug, Clone, Default)]
pub struct RequiredProviders {
    pub providers: BTreeMap<ProviderAddress, RequiredProvider>,
    pub gaps: Vec<ModuleGap>,
    /// Each call of a remote module, fetched or not.
    pub remote_calls: BTreeSet<Call>,
    /// Whether a variable decides where some call leads, local or remote.
    pub has_variable_calls: bool,
    /// Whether the root runs code that was not read, and that is no gap. Each entry of its
    /// `.terraform.lock.hcl` then counts as needed.
    pub has_unread_code: bool,
    /// Whether a backend keeps the state, which may then need providers that no module names.
    pub has_backend: bool,
    /// The folders of the modules that the root calls, however deep.
    pub modules: BTreeSet<PathBuf>,
    /// The folders of the local modules that only the root's tests call.
    pub test_modules: BTreeSet<PathBuf>,
}

impl RequiredProviders {
    /// An empty list with `error` as its gap, for callers that go on and leave the error for
    /// Terraform to report.
    pub fn unreadable(error: Error) -> Self {
        Self {
            gaps: vec![ModuleGap::Unreadable(error)],
            ..Self::default()
        }
    }

    /// Adds the providers of another root that shares this one's lock file.
    pub fn add(&mut self, other: Self) {
        for (address, RequiredProvider(constraints)) in other.providers {
            let required = self.providers.entry(address).or_default();
            required.0.extend(constraints);
        }
        self.gaps.extend(other.gaps);
        self.has_unread_code |= other.has_unread_code;
        self.has_backend |= other.has_backend;
    }

    /// Whether a `generate` block could not be evaluated.
    pub fn has_generate_gap(&self) -> bool {
        self.gaps.iter().any(is_generate_gap)
    }

    /// Closes the gaps of `generate` blocks, for a unit that commits a `.terraform.lock.hcl`. The
    /// engine wrote that file from the generated code.
    pub fn close_generate_gaps(&mut self) {
        self.gaps.retain(|gap| !is_generate_gap(gap));
        self.has_unread_code = true;
    }

    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty() && !self.has_unread_code
    }
}

fn is_generate_gap(gap: &ModuleGap) -> bool {
    matches!(gap, ModuleGap::NotEvaluated("generate", ..))
}
