//! One `upgrade` in a repository of 200 roots, whose result the real tools must accept.

use anyhow::{Result, ensure};
use iacup_testkit::{Sandbox, archives};

use super::{Scenario, TEAM, TERRAGRUNT, World, oracle};

pub const SCENARIOS: &[Scenario] = &[(
    "upgrade: Terraform, a provider and a module move in 200 roots, and real init accepts each kind",
    many_roots,
)];

pub const ROOTS: usize = 200;
/// Nothing runs the old releases, so stand-ins serve.
pub const TERRAFORM: [&str; 2] = ["1.14.9", "1.15.5"];
pub const NULL: (&str, [&str; 2]) = ("registry.terraform.io/hashicorp/null", ["2.1.0", "3.3.0"]);
pub const COMMAND: &str = "iacup upgrade --recursive --constraints terraform@1.15.5 hashicorp/null@3.3.0 module:acme/name/null@2.0.0";
const KINDS: usize = 8;

/// The files of the root of this number, before or after the upgrade.
fn files_of_root(index: usize, is_new: bool) -> Vec<(String, String)> {
    let (version, [core, null, module]) = match is_new {
        false => (TERRAFORM[0], ["~> 1.14.0", "~> 2.0", "1.0.0"]),
        true => (TERRAFORM[1], ["~> 1.15.0", "~> 3.0", "2.0.0"]),
    };
    let providers = format!(
        "  required_providers {{\n    null = {{ version = \"{null}\" }} # 2.1.0 was fine\n  }}\n"
    );
    let call = format!(
        "module \"name\" {{\n  source  = \"acme/name/null\"\n  version = \"{module}\"\n}}\n"
    );
    let main = (
        "main.tf",
        format!("terraform {{\n  required_version = \"{core}\"\n{providers}}}\n\n{call}"),
    );
    let json = format!(
        r#"{{"terraform":{{"required_providers":{{"null":"{null}"}}}},"module":{{"name":{{"source":"acme/name/null","version":"{module}"}}}}}}"#
    );
    let unit = format!("terraform {{\n  source = \"tfr:///acme/name/null?version={module}\"\n}}\n");
    let files = match index % KINDS {
        0 => vec![(".terraform-version", format!("{version}\r\n")), main],
        1 => vec![
            (
                ".tool-versions",
                format!("jq 1.7.1\nterraform {version} # see the wiki\n"),
            ),
            main,
        ],
        2 => vec![
            (
                "mise.toml",
                format!("[tools]\nterraform = \"{}\"\n", &version[..4]),
            ),
            main,
        ],
        3 => vec![
            (
                "iacup.toml",
                format!("[tools]\nterraform = {{ version = \"{version}\" }}\n"),
            ),
            main,
        ],
        4 => vec![main],
        5 => vec![(".tfswitchrc", version.to_owned()), ("main.tf.json", json)],
        6 => vec![
            (".terraform-version", version.to_owned()),
            ("terragrunt.hcl", unit),
        ],
        _ => vec![
            ("main.tf", oracle::calling("shared", "./shared")),
            ("shared/main.tf", main.1),
        ],
    };
    files
        .into_iter()
        .map(|(name, text)| (format!("roots/{index}/{name}"), text))
        .collect()
}

/// Writes and locks the repository. The new Terraform and provider are the caller's to publish.
pub fn write_repository(sandbox: &Sandbox) {
    sandbox.vendor.publish("terraform", TERRAFORM[0]);
    sandbox
        .vendor
        .publish_provider_for(NULL.0, NULL.1[0], &TEAM, None);
    for (version, needs) in [("1.0.0", "~> 2.0"), ("2.0.0", ">= 3.0")] {
        let text = format!(
            "terraform {{\n  required_providers {{\n    null = {{ version = \"{needs}\" }}\n  }}\n}}\n"
        );
        let target = format!("files.example.test/name-{version}.zip");
        sandbox
            .vendor
            .put(&target, archives::zip(&[("main.tf", text.as_bytes())]));
        sandbox.vendor.publish_module(
            "registry.terraform.io/acme/name/null",
            version,
            &format!("https://{target}"),
        );
    }
    sandbox.write(".git/HEAD", "");
    sandbox.write("iacup.toml", format!("platforms = {TEAM:?}\n"));
    (0..ROOTS)
        .flat_map(|index| files_of_root(index, false))
        .for_each(|(name, text)| drop(sandbox.write(name, text)));
    sandbox.iacup("lock --recursive --full").ok();
}

fn many_roots(world: &World) -> Result<()> {
    world.publish_providers()?;
    let engine = ("terraform", TERRAFORM[1]);
    let sandbox = world.sandbox(&[engine, ("terragrunt", TERRAGRUNT)])?;
    write_repository(&sandbox);
    let before = sandbox.files();
    sandbox.vendor.forget_requests();
    let report = sandbox.run(&format!("{COMMAND} --json")).ok().json();

    let rows = report["upgrades"].as_array().into_iter().flatten();
    assert_eq!(
        Vec::from_iter(rows.map(|row| row["directories"].as_array().map(Vec::len))),
        [Some(ROOTS); 3]
    );
    let mut archives = Vec::from_iter(
        sandbox
            .vendor
            .requests()
            .into_iter()
            .map(|it| it.target)
            .filter(|it| it.ends_with(".zip")),
    );
    archives.sort();
    ensure!(
        archives.len() == TEAM.len() + 1 && archives.windows(2).all(|pair| pair[0] != pair[1]),
        "{archives:?}"
    );
    (0..ROOTS)
        .flat_map(|index| files_of_root(index, true))
        .for_each(|(name, text)| assert_eq!(sandbox.read(name), text));
    ensure!(
        sandbox.files().keys().eq(before.keys()),
        "a file was added or removed"
    );
    for (name, old) in before.iter().filter(|(name, _)| name.contains("lock")) {
        let (old, new) = (String::from_utf8_lossy(old), sandbox.read(name));
        let holds_version = |line: &str| line.contains(|c: char| c.is_ascii_digit());
        ensure!(
            old.lines()
                .filter(|it| !holds_version(it))
                .eq(new.lines().filter(|it| !holds_version(it))),
            "{name}"
        );
    }

    sandbox.teammate().iacup("lock --recursive --check").ok();
    for dir in (0..KINDS).map(|index| format!("roots/{index}")) {
        oracle::real(&sandbox, engine, &dir, "init -lockfile=readonly")?.ok();
    }
    sandbox
        .run_in("roots/2", "terraform init -lockfile=readonly")
        .ok();
    Ok(())
}
