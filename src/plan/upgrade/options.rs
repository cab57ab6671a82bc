//! What the command line asks of an upgrade.

use std::fmt;

use iacup_shims::model::{Spec, Version};

#[derive(Default)]
pub struct UpgradeOptions {
    /// What is to move. With no SPEC, everything does.
    pub specs: Vec<Spec>,
    pub recursive: bool,
    pub within: Option<Within>,
    /// Constraints, floating pins and Git refs may be edited too.
    pub constraints: bool,
    pub accept_signer: bool,
    pub dry_run: bool,
}

/// The largest kind of step that a version may take.
#[derive(Clone, Copy)]
pub enum Within {
    Patch,
    Minor,
}

impl Within {
    pub(super) fn holds(self, from: &Version, to: &Version) -> bool {
        let fixed_numbers = match self {
            Self::Patch => 2,
            Self::Minor => 1,
        };
        from.numbers()[..fixed_numbers] == to.numbers()[..fixed_numbers]
    }
}

impl fmt::Display for Within {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Patch => "patch",
            Self::Minor => "minor",
        })
    }
}
