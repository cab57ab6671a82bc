//! The policy where the real tools would fetch for themselves, a mirror's age, and the SBOM against CycloneDX's schema.

use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use iacup_testkit::executables::{self, host};
use iacup_testkit::{Run, Sandbox, archives};

use super::oracle::{self, calling, needing};
use super::providers::{ENGINES, LOCK};
use super::{Scenario, TERRAGRUNT, World};
use crate::{real_tools, workspace};

pub const SCENARIOS: &[Scenario] = &[
    (
        "policy: the engine's own installer gets only the providers that it allows",
        providers,
    ),
    (
        "policy: a module that the engine has fetched against it is removed",
        modules,
    ),
    (
        "policy: Terraform 0.13 and terragrunt keep to it",
        other_tools,
    ),
    (
        "policy: a mirror that was signed too long ago is refused",
        mirror_age,
    ),
    (
        "policy: both SBOMs pass CycloneDX's strict schema, with sound references and package URLs",
        sbom,
    ),
];

const WEEK: &str = "minimum_release_age = \"7d\"";

/// A fresh clone of a root with this code and this policy.
fn root(sandbox: &Sandbox, (tool, version): oracle::Engine, rules: &str, code: &str) -> Result<()> {
    std::fs::remove_dir_all(&sandbox.project)?;
    sandbox.write(
        "iacup.toml",
        format!("[policy]\n{rules}\n[tools]\n{tool} = \"{version}\"\n"),
    );
    sandbox.write("main.tf", code);
    Ok(())
}

/// The `source` of a module that holds `code`.
fn remote(sandbox: &Sandbox, name: &str, code: &str) -> String {
    sandbox.vendor.put(
        &format!("modules.example.test/{name}.zip"),
        archives::zip(&[("main.tf", code.as_bytes())]),
    );
    format!("https://modules.example.test/{name}.zip")
}

/// `hashicorp/dated`, of which 1.2.0 is today's. `init` runs no provider, so they are bare headers.
fn publish_dated(sandbox: &Sandbox) {
    for registry in ["registry.terraform.io", "registry.opentofu.org"] {
        for (version, days) in [("1.0.0", 40), ("1.1.0", 20), ("1.2.0", 0)] {
            let address = format!("{registry}/hashicorp/dated");
            sandbox.vendor.sign_days_ago(
                &sandbox
                    .vendor
                    .publish_provider_for(&address, version, &[&host()], None),
                days,
            );
        }
    }
}

fn providers(world: &World) -> Result<()> {
    for engine @ (tool, _) in ENGINES {
        let mut sandbox = world.sandbox(&[engine])?;
        sandbox.set("IACUP_PROVIDER_STORE", "false");
        publish_dated(&sandbox);
        // With a variable and a remote module iacup cannot predict, so the engine asks for what it needs.
        let code = calling(
            "it",
            &remote(&sandbox, "needs", &needing("dated", "~> 1.0")),
        ) + "variable \"a\" {}\n";
        let init = format!("{tool} init -no-color -var=a=1");
        for (rules, chosen) in [
            ("", "1.2.0"),
            (WEEK, "1.1.0"),
            (
                &format!("{WEEK}\ndeny = [\"hashicorp/dated@1.1\"]"),
                "1.0.0",
            ),
        ] {
            root(&sandbox, engine, rules, &code)?;
            sandbox
                .run(&init)
                .ok()
                .shows(&format!("Installing hashicorp/dated v{chosen}"));
        }
        root(
            &sandbox,
            engine,
            "allow_sources = [\"modules.example.test/*\"]",
            &code,
        )?;
        sandbox.vendor.forget_requests();
        sandbox
            .run(&init)
            .exits(1)
            .says("hashicorp/dated is not allowed here")
            .says("iacup.toml:2");
        ensure!(sandbox.vendor.count("_linux_") == 0 && !sandbox.path(LOCK).exists());

        // The engine takes a folder's packages without asking anyone.
        let registry = if tool == "tofu" {
            "registry.opentofu.org"
        } else {
            "registry.terraform.io"
        };
        let folder = format!("../plugins/{registry}/hashicorp/dated/1.1.0/{}", host());
        sandbox.write_program(
            format!("{folder}/terraform-provider-dated_v1.1.0"),
            executables::header(&host()),
        );
        let config = sandbox.home.join("config.toml");
        sandbox.write(
            &config,
            sandbox.read(&config) + "\"registry.opentofu.org/hashicorp\" = [\"vendor.asc\"]\n",
        );
        for (rules, cause) in [
            (
                "deny = [\"hashicorp/dated@1.1.0\"]",
                "1.1.0 is not allowed here",
            ),
            ("require_signature = [\"hashicorp/*\"]", "is not the signed"),
            ("minimum_release_age = \"30d\"", "1.1.0 is held back"),
        ] {
            root(&sandbox, engine, rules, &needing("dated", "~> 1.0"))?;
            sandbox
                .run(&format!("{tool} init -plugin-dir=../plugins"))
                .exits(125)
                .says(cause)
                .says("it was removed");
            ensure!(!sandbox.path(LOCK).exists() && sandbox.path(&folder).exists());
            sandbox
                .run(&format!("{tool} plan -no-color -input=false"))
                .exits(1)
                .says("lock file");
        }
        root(&sandbox, engine, WEEK, &needing("dated", "~> 1.0"))?;
        sandbox.run(&format!("{tool} providers lock")).ok();
        ensure!(sandbox.read(LOCK).contains("\"1.1.0\""));
    }
    Ok(())
}

fn modules(world: &World) -> Result<()> {
    for engine @ (tool, _) in ENGINES {
        let sandbox = world.sandbox(&[engine])?;
        let inner = remote(&sandbox, "inner", "output \"it\" {\n  value = 1\n}\n");
        let outer = calling(
            "outer",
            &remote(&sandbox, "outer", &calling("inner", &inner)),
        );
        for command in ["init", "get"] {
            root(
                &sandbox,
                engine,
                "deny = [\"module:modules.example.test/inner.zip\"]",
                &outer,
            )?;
            sandbox
                .run(&format!("{tool} {command}"))
                .exits(125)
                .says("inner.zip is not allowed")
                .says("outer/main.tf:1");
            sandbox
                .run(&format!("{tool} plan -no-color"))
                .exits(1)
                .says("Module not installed");
        }
        root(
            &sandbox,
            engine,
            "allow_sources = [\"modules.example.test/*\"]",
            &outer,
        )?;
        sandbox
            .run(&format!("{tool} init"))
            .ok()
            .never_mentions("iacup");
        sandbox.run(&format!("{tool} plan")).ok();
        // The engine keeps its record of a call that is gone.
        sandbox.write("main.tf", "");
        sandbox.write(
            "iacup.toml",
            sandbox
                .read("iacup.toml")
                .replace("modules.example", "other.example"),
        );
        sandbox.run(&format!("{tool} init")).ok();

        let registry = if tool == "tofu" {
            "registry.opentofu.org"
        } else {
            "registry.terraform.io"
        };
        for (version, days) in [("1.0.0", 30), ("1.1.0", 1)] {
            sandbox
                .vendor
                .publish_module(&format!("{registry}/acme/dated/null"), version, &inner);
            sandbox
                .vendor
                .date_in_registry(&format!("{registry}/acme/dated/null"), version, days);
        }
        let call = |version| {
            format!(
                "module \"it\" {{\n  source = \"acme/dated/null\"\n  version = \"{version}\"\n}}\n"
            )
        };
        root(&sandbox, engine, WEEK, &call("1.1.0"))?;
        sandbox.run(&format!("{tool} init")).ok();
        root(&sandbox, engine, WEEK, &call("~> 1.0"))?;
        sandbox
            .run(&format!("{tool} init"))
            .exits(125)
            .says("1.1.0 is held back")
            .says("iacup lock --full");
        sandbox.iacup("lock --full").ok();
        sandbox.run(&format!("{tool} init")).ok();
        ensure!(
            sandbox
                .read(".terraform/modules/modules.json")
                .contains("\"1.0.0\"")
        );
    }
    Ok(())
}

fn other_tools(world: &World) -> Result<()> {
    let (old, new) = (("terraform", "0.13.7"), ("terraform", "1.5.7"));
    let mut sandbox = world.sandbox(&[old, new, ("terragrunt", TERRAGRUNT)])?;
    publish_dated(&sandbox);
    root(
        &sandbox,
        old,
        WEEK,
        &calling(
            "it",
            &remote(&sandbox, "needs", &needing("dated", "~> 1.0")),
        ),
    )?;
    sandbox
        .run("terraform init -no-color")
        .ok()
        .shows("hashicorp/dated v1.1.0");

    // Its cache is outside the repository, where no iacup.toml is above it.
    sandbox.set("TG_DOWNLOAD_DIR", sandbox.root.join("downloads"));
    sandbox.set("TG_NON_INTERACTIVE", "true");
    let source = remote(&sandbox, "needs", &needing("dated", "~> 1.0"));
    for (rules, outcome) in [
        (
            "deny = [\"module:modules.example.test/*\"]",
            "needs.zip is not allowed",
        ),
        (
            "deny = [\"hashicorp/dated\"]",
            "hashicorp/dated is not allowed",
        ),
        (WEEK, ""),
    ] {
        root(&sandbox, new, rules, "")?;
        sandbox.iacup(&format!("pin terragrunt@{TERRAGRUNT}")).ok();
        sandbox.write(
            "unit/terragrunt.hcl",
            oracle::sourcing(&format!("{source:?}")),
        );
        let run = sandbox.run_in("unit", "terragrunt init");
        ensure!(
            run.output.status.success() == outcome.is_empty() && run.stderr.contains(outcome),
            "{}",
            run.stderr
        );
    }
    ensure!(sandbox.read(format!("unit/{LOCK}")).contains("\"1.1.0\""));
    Ok(())
}

fn mirror_age(world: &World) -> Result<()> {
    let sandbox = world.sandbox(&[])?;
    sandbox.vendor.publish("terraform", "1.3.1");
    sandbox.iacup("mirror ../mirror terraform@1.3.1").ok();
    let minisign =
        |arguments: &[&str]| drop(Run::of(sandbox.command("minisign").args(arguments)).ok());
    minisign(&["-G", "-W", "-p", "key.pub", "-s", "key"]);
    let key = sandbox
        .read("key.pub")
        .lines()
        .last()
        .unwrap_or_default()
        .to_owned();
    sandbox.configure(&format!(
        "mirror = \"../mirror\"\nmirror_key = \"{key}\"\n[policy]\nmirror_max_age = \"30d\""
    ));
    let sign = |more: &[&str]| {
        minisign(
            &[
                &["-S", "-s", "key", "-m", "../mirror/_iacup/manifest.json"],
                more,
            ]
            .concat(),
        )
    };
    let days_ago = |days: u64| {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        format!("timestamp:{}", now - days * 24 * 3600)
    };
    for (comment, cause) in [
        (days_ago(31), "too long ago"),
        ("our mirror".to_owned(), "does not say when"),
    ] {
        sign(&["-t", &comment]);
        sandbox
            .run("terraform +1.3.1")
            .exits(125)
            .says(cause)
            .says("config.toml:4");
        sandbox
            .iacup("list terraform --remote")
            .exits(1)
            .says(cause);
        sandbox.iacup("doctor").exits(1).shows(cause);
    }
    sign(&[]);
    sandbox.run("terraform +1.3.1").prints("terraform 1.3.1");
    // What is installed needs no mirror.
    sign(&["-t", &days_ago(31)]);
    sandbox.run("terraform +1.3.1").prints("terraform 1.3.1");
    Ok(())
}

/// The schema accepts a malformed package URL and a reference to nothing, so those are checked apart.
const VALIDATE: &str = r#"
import json, sys
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL

for path in sys.argv[1:]:
    text = open(path).read()
    version = "1.7" if path.endswith("1.7.json") else "1.6"
    problem = JsonStrictValidator(SchemaVersion.from_version(version)).validate_str(text)
    assert problem is None, (path, problem)
    bom = json.loads(text)
    assert bom["specVersion"] == version and bom["components"]
    whole = bom["metadata"]["component"]
    defined = [it["bom-ref"] for it in [whole, *whole.get("components", []), *bom["components"]]]
    used = {ref for it in bom["dependencies"] for ref in [it["ref"], *it["dependsOn"]]}
    assert len(defined) == len(set(defined)) and used == set(defined), path
    for component in bom["components"]:
        purl = PackageURL.from_string(component["purl"])
        assert purl.version == component.get("version") and component["name"].lower().endswith(purl.name), purl
        for known in component.get("hashes", []):
            assert purl.qualifiers["checksum"] == "sha256:" + known["content"], purl
    print(path, len(bom["components"]))
"#;

fn sbom(world: &World) -> Result<()> {
    let python = real_tools::python_with(
        "cyclonedx",
        "cyclonedx-python-lib[json-validation]>=11.14,<12",
    )?
    .join("python");
    let mut sandbox = Sandbox::new(&world.binaries).set_up().trusting_companions();
    sandbox.add_git();
    sandbox.write_repository_with_every_kind();
    sandbox
        .iacup("sbom --recursive --output ../unlocked.json")
        .ok();
    sandbox.iacup("lock --recursive --full").ok();
    sandbox
        .iacup("sbom --recursive --offline --output ../locked.json")
        .ok();
    sandbox
        .iacup("sbom --recursive --spec-version 1.7 --output ../1.7.json")
        .ok();
    sandbox
        .iacup(&format!(
            "export --recursive --platform {} --output ../layer.tar",
            host()
        ))
        .ok();
    sandbox.use_image("../layer.tar");
    let documents = [
        sandbox.path("../unlocked.json"),
        sandbox.path("../locked.json"),
        sandbox.home.join("iacup-sbom.cdx.json"),
    ];

    // Listing licences needs no database, and so no network.
    let trivy = real_tools::executable("trivy", "0.70.0")?;
    for document in &documents {
        let mut scan = sandbox.command(&trivy);
        scan.args(["sbom", "--scanners", "license", "--offline-scan"]);
        scan.args(["--skip-version-check", "--disable-telemetry"]);
        Run::of(scan.arg(document)).ok().says("cyclonedx-json");
    }

    let mut validate = Command::new(python);
    validate.args(["-c", VALIDATE]).args(documents);
    workspace::run(validate.arg(sandbox.path("../1.7.json")))
}
