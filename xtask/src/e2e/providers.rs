//! The provider store under real Terraform and OpenTofu, at scale.

use std::sync::Arc;

use anyhow::{Result, ensure};
use iacup_testkit::{Run, Sandbox, Signer, Vendor};

use super::{PROVIDERS, Scenario, TEAM, TOFU, World};
use crate::real_tools;

pub const SCENARIOS: &[Scenario] = &[
    (
        "providers: 32 roots init and plan at once, then a fresh checkout applies with the server stopped",
        parallel_roots,
    ),
    (
        "providers: 200 roots are locked with 12 downloads, as `providers lock` would",
        lock_many,
    ),
    (
        "providers: Terraform 0.12 and 0.13 apply with a provider pinned in iacup.toml",
        legacy,
    ),
];

pub const ENGINES: [(&str, &str); 3] = [
    ("terraform", "1.5.7"),
    ("terraform", "1.15.5"),
    ("tofu", TOFU),
];
pub const LOCK: &str = ".terraform.lock.hcl";
pub const THREE_PROVIDERS: &str = r#"
terraform {
  required_providers {
    null   = { source = "HashiCorp/null", version = "< 4, >= 3.0, >= 3.0" }
    secure = { source = "hashicorp/tls", version = "~> 4" }
  }
}
resource "null_resource" "a" {}
resource "random_id" "b" {
  byte_length = 4
}
resource "tls_private_key" "c" {
  provider  = secure
  algorithm = "ED25519"
}
"#;

/// The tool as people run it without iacup, with the kit as its registry.
pub fn plain(
    sandbox: &Sandbox,
    (tool, version): (&str, &str),
    dir: &str,
    line: &str,
) -> Result<Run> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let (variables, arguments) = words.split_at(
        words
            .iter()
            .take_while(|word| word.starts_with("TF_"))
            .count(),
    );
    let mut command = sandbox.command(real_tools::executable(tool, version)?);
    Ok(Run::of(
        command
            .args(arguments)
            .envs(variables.iter().filter_map(|word| word.split_once('=')))
            .current_dir(sandbox.path(dir)),
    ))
}

fn parallel_roots(world: &World) -> Result<()> {
    world.publish_providers()?;
    for engine @ (tool, version) in ENGINES {
        // A server of its own, since this one gets stopped.
        let shared = world.sandbox(&[engine])?;
        let vendor = Arc::new(Vendor::signing_with(Signer::generate()));
        let wanted = |target: &String| {
            target.contains(version)
                || target.contains("provider")
                || target.contains(".well-known")
        };
        shared
            .vendor
            .targets()
            .into_iter()
            .filter(wanted)
            .for_each(|target| vendor.put(&target, shared.vendor.get(&target).unwrap_or_default()));
        let sandbox = Sandbox::with_vendor(&world.binaries, vendor).set_up();
        sandbox.write(
            sandbox.home.join("vendor.asc"),
            shared.vendor.signer.armored(),
        );
        sandbox.iacup(&format!("pin {tool}@{version}")).ok();

        // The store does not care which engine asks, so one of them is enough for the full crowd.
        let count = if engine == ENGINES[1] { 32 } else { 4 };
        let roots: Vec<String> = (0..count).map(|index| format!("root-{index}")).collect();
        for root in roots.iter().map(String::as_str).chain(["reference"]) {
            sandbox.write(format!("{root}/main.tf"), THREE_PROVIDERS);
        }
        std::thread::scope(|scope| {
            for root in &roots {
                scope.spawn(|| {
                    assert_eq!(
                        sandbox
                            .run_in(root.as_str(), &format!("{tool} init -no-color"))
                            .ok()
                            .stderr,
                        ""
                    );
                    sandbox
                        .run_in(root.as_str(), &format!("{tool} plan -detailed-exitcode"))
                        .exits(2);
                });
            }
        });
        for (name, version) in PROVIDERS {
            ensure!(
                sandbox.vendor.count(&format!("{name}_{version}_linux")) == 1,
                "{name} was downloaded more than once"
            );
        }
        plain(&sandbox, engine, "reference", "init")?.ok();
        let expected = sandbox.read(format!("reference/{LOCK}"));
        roots
            .iter()
            .for_each(|root| assert_eq!(sandbox.read(format!("{root}/{LOCK}")), expected));

        sandbox.vendor.stop();
        sandbox.write("fresh/main.tf", THREE_PROVIDERS);
        sandbox.write(format!("fresh/{LOCK}"), &expected);
        sandbox.run(&format!("{tool} -chdir=fresh init")).ok();
        sandbox
            .run_in("fresh", &format!("{tool} apply -auto-approve"))
            .ok()
            .shows("3 added");
        ensure!(
            sandbox.read(format!("fresh/{LOCK}")) == expected
                && sandbox.path("fresh/terraform.tfstate").exists()
        );
    }
    Ok(())
}

fn lock_many(world: &World) -> Result<()> {
    world.publish_providers()?;
    for engine @ (tool, version) in ENGINES {
        let sandbox = world.sandbox(&[engine])?;
        sandbox.write(
            "iacup.toml",
            format!("platforms = {TEAM:?}\n[tools]\n{tool} = \"{version}\"\n"),
        );
        (0..200).for_each(|index| {
            drop(sandbox.write(format!("root-{index}/main.tf"), THREE_PROVIDERS))
        });
        sandbox.iacup("lock --recursive").ok();
        ensure!(
            sandbox.vendor.count(".zip") == 12,
            "{} downloads",
            sandbox.vendor.count(".zip")
        );
        (0..200).step_by(2).try_for_each(|index| {
            std::fs::remove_file(sandbox.path(format!("root-{index}/{LOCK}")))
        })?;
        sandbox.iacup("lock --recursive").ok();
        sandbox.iacup("lock --recursive --check").ok();
        ensure!(sandbox.vendor.count(".zip") == 12, "it downloaded again");

        sandbox.write("../reference/main.tf", THREE_PROVIDERS);
        let platforms = TEAM
            .map(|platform| format!("-platform={platform}"))
            .join(" ");
        plain(
            &sandbox,
            engine,
            "../reference",
            &format!("providers lock {platforms}"),
        )?
        .ok();
        let expected = sandbox.read(format!("../reference/{LOCK}"));
        (0..200)
            .for_each(|index| assert_eq!(sandbox.read(format!("root-{index}/{LOCK}")), expected));
    }
    Ok(())
}

fn legacy(world: &World) -> Result<()> {
    world.publish_providers()?;
    for (version, offline) in [
        ("0.12.31", false),
        ("0.13.7", false),
        ("0.12.31", true),
        ("0.13.7", true),
    ] {
        let mut sandbox = world.sandbox(&[("terraform", version)])?;
        // The newer release cannot run, so only the pinned one can apply.
        for release in [
            (
                "1.0.0",
                Some(std::fs::read(real_tools::provider("null", "3.3.0")?)?),
            ),
            ("2.0.0", None),
        ] {
            sandbox.vendor.publish_provider_for(
                "registry.terraform.io/legacy/null",
                release.0,
                &TEAM,
                release.1.as_deref(),
            );
        }
        sandbox
            .iacup(&format!(
                "pin terraform@{version} Legacy/null@1.0.0 hashicorp/random@3.9.0"
            ))
            .ok();
        let source = if version == "0.13.7" {
            "terraform {\n  required_providers {\n    null = { source = \"legacy/null\" }\n  }\n}\n"
        } else {
            ""
        };
        sandbox.write(
            "main.tf",
            format!("{source}resource \"null_resource\" \"a\" {{}}\n"),
        );
        if offline {
            sandbox.iacup("install").ok();
            sandbox.set("IACUP_OFFLINE", "true");
            sandbox.vendor.forget_requests();
        }
        sandbox.run("terraform init").ok();
        sandbox
            .run("terraform apply -auto-approve")
            .ok()
            .shows("1 added");
        sandbox.run("terraform init").ok();
        sandbox.run("terraform plan -detailed-exitcode").ok();
        ensure!(
            offline
                || sandbox.vendor.count("null_1.0.0_linux_amd64.zip") == 1
                    && sandbox.vendor.count("null_2.0.0") == 0
        );
        ensure!(sandbox.vendor.count(if offline { "" } else { "random" }) == 0);

        sandbox.write(
            "pinned.tf",
            "provider \"null\" {\n  version = \">= 2\"\n}\n",
        );
        sandbox
            .run("terraform init")
            .exits(125)
            .says("pinned by iacup.toml")
            .says("pinned.tf:2 requires >= 2.0.0");
    }
    Ok(())
}
