//! What the vendor publishes for a generated repository, in two waves.
//!
//! Every limit that the generator writes in a remote module or a policy lets the whole first wave
//! through, and bites only in the second. That is why each repository has a solution.

use iacup_testkit::{Repository, Sandbox};

use super::super::publish::{self, OLD, YOUNG};
use super::super::{AWS, THING};

#[derive(Clone, Copy, PartialEq)]
pub enum Wave {
    First,
    Second,
}

pub struct Release {
    pub version: &'static str,
    pub wave: Wave,
    days_old: u32,
}

const fn first(version: &'static str) -> Release {
    Release {
        version,
        wave: Wave::First,
        days_old: 2 * OLD,
    }
}

const fn second(version: &'static str, days_old: u32) -> Release {
    Release {
        version,
        wave: Wave::Second,
        days_old,
    }
}

pub const TERRAFORM: [Release; 8] = [
    first("1.5.5"),
    first("1.6.2"),
    second("1.5.7", OLD),
    second("1.5.9", YOUNG),
    second("1.6.6", OLD),
    second("1.6.9", YOUNG),
    second("1.9.0", OLD),
    second("1.9.8", YOUNG),
];

const TERRAGRUNT: [Release; 2] = [first("1.0.5"), second("1.0.6", OLD)];

const AWS_RELEASES: [Release; 4] = [
    first("3.1.0"),
    second("3.4.0", OLD),
    second("4.1.0", OLD),
    second("4.2.0", YOUNG),
];

pub const THING_RELEASES: [Release; 3] =
    [first("1.0.0"), second("1.1.0", OLD), second("1.2.0", YOUNG)];

const MODULE_RELEASES: [Release; 4] = [
    first("1.0.0"),
    second("1.1.0", OLD),
    second("1.2.0", YOUNG),
    second("2.0.0", OLD),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Home {
    Registry,
    Git,
}

/// A remote module, with the code that it has in each wave.
#[derive(Debug)]
pub struct RemoteModule {
    pub name: String,
    pub home: Home,
    pub first_code: String,
    pub second_code: String,
}

fn of_wave(releases: &[Release], wave: Wave) -> impl Iterator<Item = &Release> {
    releases.iter().filter(move |release| release.wave == wave)
}

pub fn publish_packages(sandbox: &Sandbox, wave: Wave) {
    for release in of_wave(&TERRAFORM, wave) {
        publish::tool(sandbox, "terraform", release.version, release.days_old);
    }
    for release in of_wave(&TERRAGRUNT, wave) {
        publish::tool(sandbox, "terragrunt", release.version, release.days_old);
    }
    for release in of_wave(&AWS_RELEASES, wave) {
        publish::provider(sandbox, AWS, release.version, release.days_old);
    }
    for release in of_wave(&THING_RELEASES, wave) {
        publish::provider(sandbox, THING, release.version, release.days_old);
    }
}

pub fn publish_linting(sandbox: &Sandbox, wave: Wave) {
    match wave {
        Wave::First => {
            publish::tflint(sandbox);
            publish::ruleset(sandbox, &["1.0.0"]);
        }
        Wave::Second => publish::ruleset(sandbox, &["1.0.0", "1.1.0"]),
    }
}

impl RemoteModule {
    pub fn publish(&self, sandbox: &Sandbox, wave: Wave) {
        let code = match wave {
            Wave::First => &self.first_code,
            Wave::Second => &self.second_code,
        };
        match self.home {
            Home::Registry => {
                for release in of_wave(&MODULE_RELEASES, wave) {
                    publish::module(sandbox, &self.name, release.version, release.days_old, code);
                }
            }
            Home::Git => self.push(sandbox, wave, code),
        }
    }

    /// The first wave tags `v1.0.0`. The second moves the branch `main`, and leaves that tag.
    fn push(&self, sandbox: &Sandbox, wave: Wave, code: &str) {
        let target = format!("github.com/acme/{}", self.name);
        let files = [("main.tf", code)];
        match wave {
            Wave::First => sandbox.vendor.repository(&target).release("v1.0.0", &files),
            Wave::Second => {
                let dir = sandbox.vendor.repositories().join(target);
                Repository { dir }.commit(&files)
            }
        };
    }
}
