//! Which version runs under real terragrunt, old and new, and under real kustomize.

use anyhow::{Result, ensure};
use iacup_testkit::Sandbox;

use super::oracle::{self, needing};
use super::{KUSTOMIZE, Scenario, TERRAGRUNT, TOFU, World};

pub const SCENARIOS: &[Scenario] = &[
    (
        "terragrunt: 0.67 and 1.0 run each unit's own version",
        own_versions,
    ),
    (
        "terragrunt: --provider-cache works with the store, and with a mirror",
        provider_cache,
    ),
];
pub const OF_KUSTOMIZE: &[Scenario] = &[(
    "kustomize: a folder that is built has its own pin",
    kustomize,
)];

/// One that does not know `TG_TF_PATH`.
pub const OLD_TERRAGRUNT: &str = "0.67.16";

fn written_by(sandbox: &Sandbox, unit: &str) -> Result<String> {
    let path = sandbox.path(unit).join("state.json");
    let state: serde_json::Value = serde_json::from_str(&sandbox.read(&path))?;
    std::fs::remove_file(path)?;
    Ok(state["terraform_version"]
        .as_str()
        .unwrap_or_default()
        .to_owned())
}

fn own_versions(world: &World) -> Result<()> {
    let tools = [
        ("terraform", "1.5.7"),
        ("terraform", "1.15.5"),
        ("tofu", TOFU),
    ];
    let sandbox = world.sandbox(
        &[
            &tools[..],
            &[("terragrunt", TERRAGRUNT), ("terragrunt", OLD_TERRAGRUNT)],
        ]
        .concat(),
    )?;
    sandbox
        .iacup(&format!("default terraform@1.15.5 tofu@{TOFU}"))
        .ok();
    sandbox.write(".git/HEAD", "");
    sandbox.write(
        "module/main.tf",
        "terraform {\n  backend \"local\" {}\n}\noutput \"it\" {\n  value = 1\n}\n",
    );
    let unit = |more: &str| {
        let state = "remote_state {\n  backend = \"local\"\n  config = { path = \"${get_terragrunt_dir()}/state.json\" }\n}\n";
        format!("{}{state}{more}\n", oracle::sourcing("\"../../../module\""))
    };
    let generating = |contents: &str| {
        let settings = "path = \".terraform-version\"\n  if_exists = \"overwrite\"\n  disable_signature = true";
        format!(
            "generate \"version\" {{\n  {settings}\n  contents = {contents}\n}}\nterraform_binary = \"terraform\""
        )
    };
    // Two units have the same text, and each refuses the other's version.
    let constraint =
        "terraform_version_constraint = file(\"${get_terragrunt_dir()}/../constraint\")";
    let units = [
        ("live/old/app", constraint.to_owned(), "1.5.7"),
        ("live/new/app", constraint.to_owned(), "1.15.5"),
        ("live/generated/literal", generating("\"1.5.7\""), "1.5.7"),
        (
            "live/generated/computed",
            generating("run_cmd(\"echo\", \"1.5.7\")"),
            "1.5.7",
        ),
    ];
    for (dir, more, version) in &units {
        sandbox.write(format!("{dir}/terragrunt.hcl"), unit(more));
        if let Some(above) = dir.strip_suffix("/app") {
            sandbox.write(
                format!("{above}/iacup.toml"),
                format!("[tools]\nterraform = \"{version}\"\n"),
            );
            sandbox.write(format!("{above}/constraint"), version);
        }
    }
    sandbox
        .run_in(units[2].0, "iacup status")
        .ok()
        .shows("1.5.7, pinned by terragrunt.hcl");
    for (version, all) in [
        (OLD_TERRAGRUNT, "run-all apply --terragrunt-non-interactive"),
        (TERRAGRUNT, "run --all apply --non-interactive"),
    ] {
        let run = sandbox
            .run_in("live", &format!("terragrunt +{version} {all}"))
            .ok()
            .never_mentions("deprecated");
        for (dir, _, expected) in &units {
            let found = written_by(&sandbox, dir)?;
            ensure!(
                found == *expected,
                "terragrunt {version} ran {found} in {dir}:\n{}{}",
                run.stdout,
                run.stderr
            );
        }
    }
    // With one engine for all units, terragrunt is told which.
    std::fs::remove_dir_all(sandbox.path("live/generated"))?;
    sandbox
        .run_in(
            units[0].0,
            &format!("terragrunt +{OLD_TERRAGRUNT} apply -auto-approve"),
        )
        .ok();
    ensure!(written_by(&sandbox, units[0].0)? == "1.5.7");
    Ok(())
}

fn provider_cache(world: &World) -> Result<()> {
    let sandbox = oracle::sandbox(world)?;
    sandbox
        .iacup(&format!("pin terraform@1.15.5 terragrunt@{TERRAGRUNT}"))
        .ok();
    sandbox.write("unit/main.tf", needing("alpha", "1.1.0"));
    sandbox.write("unit/terragrunt.hcl", "");
    sandbox.iacup("mirror ../mirror --recursive").ok();
    let mirror = format!("IACUP_MIRROR={}", sandbox.root.join("mirror").display());
    // The second of each finds the lock file of the first.
    for variables in [&mirror, &mirror, "", ""] {
        sandbox.vendor.forget_requests();
        sandbox
            .run_in(
                "unit",
                &format!("{variables} terragrunt init --provider-cache"),
            )
            .ok();
        ensure!(sandbox.read("unit/.terraform.lock.hcl").contains("1.1.0"));
        ensure!(
            variables.is_empty() || sandbox.vendor.count("alpha") == 0,
            "a request went past the mirror"
        );
        std::fs::remove_dir_all(sandbox.path("unit/.terragrunt-cache"))?;
    }
    Ok(())
}

fn kustomize(world: &World) -> Result<()> {
    let sandbox = world.sandbox(&[("kustomize", KUSTOMIZE)])?;
    sandbox.write(".kustomize-version", "0.0.1");
    sandbox.write("old/.kustomize-version", KUSTOMIZE);
    sandbox.write(
        "old/kustomization.yaml",
        "configMapGenerator:\n- name: it\n",
    );
    sandbox
        .run("kustomize build --load-restrictor LoadRestrictionsNone old")
        .ok()
        .shows("ConfigMap");
    Ok(())
}
