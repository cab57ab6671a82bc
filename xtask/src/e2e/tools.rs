//! The main job.

use anyhow::Result;

use super::{KUSTOMIZE, Scenario, TOFU, World};

pub const SCENARIOS: &[Scenario] = &[
    (
        "tools: two projects each run their own Terraform, and print only its JSON",
        two_projects,
    ),
    (
        "tools: init, plan -detailed-exitcode and apply",
        plan_and_apply,
    ),
    ("tools: kustomize build", kustomize_build),
    (
        "tools: 32 first uses of real Terraform share one download",
        first_uses,
    ),
];

fn two_projects(world: &World) -> Result<()> {
    let sandbox = world.sandbox(&[("terraform", "1.5.7"), ("terraform", "1.15.5")])?;
    sandbox.write("old/.terraform-version", "1.5.7\n");
    sandbox.write("new/iacup.toml", "[tools]\nterraform = \"1.15.5\"\n");
    for (project, version) in [("old", "1.5.7"), ("new", "1.15.5")].repeat(2) {
        let run = sandbox.run_in(project, "terraform version -json").ok();
        assert_eq!(
            (
                run.json()["terraform_version"].as_str(),
                run.stderr.as_str()
            ),
            (Some(version), "")
        );
    }
    sandbox
        .run_in("new", "terraform -chdir=../old version")
        .ok()
        .shows("v1.5.7");
    Ok(())
}

fn plan_and_apply(world: &World) -> Result<()> {
    for (tool, version) in [
        ("terraform", "0.12.31"),
        ("terraform", "1.5.7"),
        ("terraform", "1.15.5"),
        ("tofu", TOFU),
    ] {
        let sandbox = world.sandbox(&[(tool, version)])?;
        sandbox.iacup(&format!("pin {tool}@{version}")).ok();
        let has_resource = version != "0.12.31";
        let resource = if has_resource {
            "resource \"terraform_data\" \"it\" {}\n"
        } else {
            ""
        };
        sandbox.write(
            "main.tf",
            format!("{resource}output \"answer\" {{\n  value = 42\n}}\n"),
        );
        sandbox.run(&format!("{tool} init")).ok();
        if has_resource {
            sandbox
                .run(&format!("{tool} plan -detailed-exitcode"))
                .exits(2);
        }
        sandbox.run(&format!("{tool} apply -auto-approve")).ok();
        sandbox.run(&format!("{tool} plan -detailed-exitcode")).ok();
        sandbox.run(&format!("{tool} output answer")).prints("42");
    }
    Ok(())
}

pub fn write_kustomization(sandbox: &iacup_testkit::Sandbox) {
    sandbox.write(
        "kustomization.yaml",
        "namePrefix: demo-\nresources: [map.yaml]\n",
    );
    sandbox.write(
        "map.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: settings\n",
    );
}

fn kustomize_build(world: &World) -> Result<()> {
    let sandbox = world.sandbox(&[("kustomize", KUSTOMIZE)])?;
    sandbox.write(".kustomize-version", "5.8\n");
    write_kustomization(&sandbox);
    assert_eq!(
        sandbox
            .run("kustomize build .")
            .ok()
            .shows("name: demo-settings")
            .stderr,
        ""
    );
    Ok(())
}

fn first_uses(world: &World) -> Result<()> {
    let sandbox = world.sandbox(&[("terraform", "1.5.7")])?;
    sandbox.write(".terraform-version", "1.5.7\n");
    for running in (0..32)
        .map(|_| sandbox.spawn("", "terraform version -json"))
        .collect::<Vec<_>>()
    {
        assert_eq!(running.finish().ok().json()["terraform_version"], "1.5.7");
    }
    assert_eq!(sandbox.vendor.count(".zip"), 1);
    Ok(())
}
