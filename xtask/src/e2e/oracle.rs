//! The real tools as judges of a lock: what passes `lock --check` must pass their read-only `init`.

use anyhow::Result;
use iacup_testkit::{Run, Sandbox, executables};

use super::providers::ENGINES;
use super::{TERRAGRUNT, World};
use crate::real_tools;

pub type Engine = (&'static str, &'static str);

pub const NAMES: [&str; 3] = ["alpha", "beta", "gamma"];
const VERSIONS: [&str; 4] = ["1.0.0", "1.1.0", "1.2.0", "2.0.0"];

/// A machine whose vendor has every engine, terragrunt, and `hashicorp/NAME` for `NAMES` in both registries. `init` runs
/// no provider, so those are bare headers.
pub fn sandbox(world: &World) -> Result<Sandbox> {
    let mut sandbox = world.sandbox(&[&ENGINES[..], &[("terragrunt", TERRAGRUNT)]].concat())?;
    if world.published.borrow_mut().insert("alpha".to_owned()) {
        for host in ["registry.terraform.io", "registry.opentofu.org"] {
            for (name, version) in NAMES
                .iter()
                .flat_map(|name| VERSIONS.map(|version| (name, version)))
            {
                let platforms = [&executables::host(), "darwin_arm64"];
                world.vendor.publish_provider_for(
                    &format!("{host}/hashicorp/{name}"),
                    version,
                    &platforms,
                    None,
                );
            }
        }
    }
    sandbox.set("TG_NON_INTERACTIVE", "true");
    sandbox.set("TG_NO_AUTO_PROVIDER_CACHE_DIR", "true");
    Ok(sandbox)
}

/// Runs the engine without iacup, through terragrunt if `dir` is a unit.
pub fn real(sandbox: &Sandbox, (tool, version): Engine, dir: &str, arguments: &str) -> Result<Run> {
    let (engine, dir) = (real_tools::executable(tool, version)?, sandbox.path(dir));
    let is_unit = dir.join("terragrunt.hcl").exists();
    let mut command = sandbox.command(if is_unit {
        real_tools::executable("terragrunt", TERRAGRUNT)?
    } else {
        engine.clone()
    });
    // Without the shims on PATH, nothing of iacup's can take part.
    command
        .env("TG_TF_PATH", engine)
        .env("PATH", "/usr/bin:/bin");
    Ok(Run::of(
        command.args(arguments.split_whitespace()).current_dir(dir),
    ))
}

pub fn read_only_init(sandbox: &Sandbox, engine: Engine, dir: &str) -> Result<Run> {
    real(
        sandbox,
        engine,
        dir,
        "init -no-color -input=false -lockfile=readonly",
    )
}

pub fn needing(name: &str, constraint: &str) -> String {
    let provider =
        format!("{name} = {{ source = \"hashicorp/{name}\", version = \"{constraint}\" }}");
    format!("terraform {{\n  required_providers {{\n    {provider}\n  }}\n}}\n")
}

pub fn calling(name: &str, source: &str) -> String {
    format!("module \"{name}\" {{\n  source = \"{source}\"\n}}\n")
}

pub fn generating(name: &str, contents: &str) -> String {
    format!(
        "generate \"{name}\" {{\n  path = \"{name}.tf\"\n  if_exists = \"overwrite\"\n  contents = <<EOF\n{contents}EOF\n}}\n"
    )
}

pub fn sourcing(source: &str) -> String {
    format!("terraform {{\n  source = {source}\n}}\n")
}
