//! Times this checkout beside another build of iacup, to show whether a change made it slower.
//!
//! Each build gets its own home and its own copy of each repository, and the two take turns.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use iacup_shims::model::detect_host;
use iacup_testkit::{Binaries, Sandbox, archives};

use super::measure::time;
use super::{TERRAFORM, scale, shim, units};
use crate::dist;
use crate::e2e::TEAM;

/// A case ends at whichever of these limits it reaches first.
#[derive(Clone, Copy)]
struct Budget {
    rounds: usize,
    time: Duration,
}

/// The seven calls of a shim and the nine commands then take about 80 seconds at most.
const SHIM_BUDGET: Budget = Budget {
    rounds: 1000,
    time: Duration::from_secs(3),
};
const COMMAND_BUDGET: Budget = Budget {
    rounds: 51,
    time: Duration::from_secs(6),
};
const UNIT_BUDGET: Budget = Budget {
    rounds: 51,
    time: Duration::from_secs(15),
};

struct Builds {
    baseline: Binaries,
    current: Binaries,
}

/// Without `current`, it times a release build of this checkout.
pub fn run(baseline: &Path, current: Option<&Path>) -> Result<()> {
    let baseline = binaries_in(baseline)?;
    let current = match current {
        Some(folder) => binaries_in(folder)?,
        None => Binaries(dist::build_platform(detect_host()?)?),
    };
    println!("baseline: {}", baseline.0.display());
    println!("current:  {}", current.0.display());
    let builds = Builds { baseline, current };

    print_heading("Terraform's warm shim");
    builds.compare_shims(shim::with_terraform, shim::terraform_calls, SHIM_BUDGET)?;
    print_heading("Terragrunt's warm shim");
    builds.compare_shims(shim::with_terragrunt, shim::terragrunt_calls, SHIM_BUDGET)?;
    print_heading("Serving a terragrunt unit");
    builds.compare_shims(units::with_units, units::calls, UNIT_BUDGET)?;

    print_heading("200 roots");
    builds.compare_commands(|binaries| scale::monorepo(binaries, 200))?;
    print_heading("1,000 roots");
    builds.compare_commands(|binaries| scale::monorepo(binaries, 1000))?;
    print_heading("200 roots under a full lock");
    builds.compare_commands(fully_locked_monorepo)
}

fn binaries_in(folder: &Path) -> Result<Binaries> {
    for name in ["iacup", "iacup-shim"] {
        let program = folder.join(name);
        let missing = || format!("cannot find {}", program.display());
        program.metadata().with_context(missing)?;
    }
    Ok(Binaries(folder.canonicalize()?))
}

impl Builds {
    fn compare_shims(
        &self,
        prepare: fn(&Binaries) -> Result<Sandbox>,
        calls_in: fn(&Sandbox) -> Vec<shim::Call>,
        budget: Budget,
    ) -> Result<()> {
        let baseline = prepare(&self.baseline)?;
        let current = prepare(&self.current)?;
        for (old, new) in calls_in(&baseline).into_iter().zip(calls_in(&current)) {
            print_row(new.name, budget, old.command, new.command)?;
        }
        Ok(())
    }

    fn compare_commands(&self, prepare: fn(&Binaries) -> Sandbox) -> Result<()> {
        let baseline = prepare(&self.baseline);
        let current = prepare(&self.current);
        for arguments in scale::COMMANDS {
            let line = format!("iacup {arguments}");
            let old = baseline.line("", &line);
            let new = current.line("", &line);
            print_row(arguments, COMMAND_BUDGET, old, new)?;
        }
        Ok(())
    }
}

fn print_heading(title: &str) {
    println!(
        "\n{title:<42} {:>13} {:>13} {:>7} {:>7}",
        "baseline", "current", "ratio", "rounds"
    );
}

/// Prints the median time of each command. A ratio above 1 means that the current build is slower.
fn print_row(name: &str, budget: Budget, baseline: Command, current: Command) -> Result<()> {
    let mut baseline = Timings::after_warming_up(baseline)?;
    let mut current = Timings::after_warming_up(current)?;

    let began = Instant::now();
    let mut rounds = 0;
    while rounds < budget.rounds && began.elapsed() < budget.time {
        // The second command of a round finds the machine in another state than the first does.
        if rounds % 2 == 0 {
            baseline.add_one()?;
            current.add_one()?;
        } else {
            current.add_one()?;
            baseline.add_one()?;
        }
        rounds += 1;
    }

    let old = baseline.median_in_milliseconds();
    let new = current.median_in_milliseconds();
    let ratio = new / old;
    println!("  {name:<40} {old:>10.3} ms {new:>10.3} ms {ratio:>6.3}x {rounds:>7}");
    Ok(())
}

/// A command, and how long each run of it took.
struct Timings {
    command: Command,
    seconds: Vec<f64>,
}

impl Timings {
    fn after_warming_up(mut command: Command) -> Result<Self> {
        time(&mut command)?;
        Ok(Self {
            command,
            seconds: Vec::new(),
        })
    }

    fn add_one(&mut self) -> Result<()> {
        let sample = time(&mut self.command)?;
        self.seconds.push(sample.0);
        Ok(())
    }

    fn median_in_milliseconds(mut self) -> f64 {
        self.seconds.sort_by(f64::total_cmp);
        self.seconds[self.seconds.len() / 2] * 1000.0
    }
}

const PROVIDERS: [&str; 3] = ["aws", "random", "tls"];
const REGISTRY_MODULES: usize = 5;

/// The code of each remote module.
const REMOTE_MODULE: &str = r#"terraform {
  required_version = ">= 1.3"
  required_providers {
    aws = { source = "hashicorp/aws", version = ">= 1.0" }
  }
}
"#;

const LOCAL_MODULE: &str = r#"module "tags" {
  source = "git::https://github.com/acme/tags?ref=v1.0.0"
}
"#;

/// A locked and installed repository. Each of its 200 roots has a floating pin, providers, a module
/// from a registry, and one from Git through a local module.
fn fully_locked_monorepo(binaries: &Binaries) -> Sandbox {
    let mut sandbox = Sandbox::new(binaries);
    sandbox.add_git();
    publish_for_monorepo(&sandbox);

    let settings = format!("platforms = {TEAM:?}\n[tools]\nterraform = \"~> 1.5\"\n");
    sandbox.write("iacup.toml", settings);
    sandbox.write("modules/shared/main.tf", LOCAL_MODULE);
    for index in 0..200 {
        let file = format!("team-{}/root-{index}/main.tf", index % 10);
        sandbox.write(file, code_of_root(index));
    }
    sandbox.iacup("lock --recursive --full").ok();
    sandbox.iacup("install --recursive").ok();
    sandbox
}

fn publish_for_monorepo(sandbox: &Sandbox) {
    let vendor = &sandbox.vendor;
    vendor.publish_for("terraform", TERRAFORM, &TEAM);
    for name in PROVIDERS {
        let address = format!("registry.terraform.io/hashicorp/{name}");
        vendor.publish_provider_for(&address, "1.2.0", &TEAM, None);
    }

    let tags = vendor.repository("github.com/acme/tags");
    tags.release("v1.0.0", &[("main.tf", REMOTE_MODULE)]);
    for index in 0..REGISTRY_MODULES {
        let target = format!("files.example.test/part{index}.zip");
        let code = format!("# part {index}\n{REMOTE_MODULE}");
        vendor.put(&target, archives::zip(&[("main.tf", code.as_bytes())]));
        let address = format!("registry.terraform.io/acme/part{index}/aws");
        vendor.publish_module(&address, "1.1.0", &format!("https://{target}"));
    }
}

fn code_of_root(index: usize) -> String {
    let provider = PROVIDERS[index % PROVIDERS.len()];
    let part = index % REGISTRY_MODULES;
    let minor = index % 4;
    format!(
        r#"terraform {{
  required_version = ">= 1.{minor}"
  required_providers {{
    {provider} = {{ source = "hashicorp/{provider}", version = "~> 1.0" }}
  }}
}}
module "part" {{
  source  = "acme/part{part}/aws"
  version = "~> 1.0"
}}
module "shared" {{
  source = "../../modules/shared"
}}
"#
    )
}
