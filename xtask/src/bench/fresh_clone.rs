//! From a fresh clone on a new machine to every root initialised, over a slow link.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use iacup_testkit::executables::host;
use iacup_testkit::{Fault, Sandbox};

use super::measure::{Sample, case, compare, time};
use super::peers::Peer;
use super::{Setup, TERRAFORM, modules};
use crate::e2e::{PROVIDERS, TERRAGRUNT};
use crate::{real_tools, workspace};

const ROOTS: usize = 50;
const AT_A_TIME: &str = "4";
const MORE_PROVIDERS: [(&str, &str); 2] = [("local", "2.9.0"), ("time", "0.14.0")];
const MODULES: [&str; 10] = [
    "vpc", "bucket", "firewall", "dns", "queue", "cluster", "database", "cache", "key", "role",
];

/// What comes from the network.
pub fn fetch_programs() -> Result<()> {
    real_tools::executable("terragrunt", TERRAGRUNT)?;
    MORE_PROVIDERS
        .iter()
        .try_for_each(|(name, version)| real_tools::provider(name, version).map(drop))
}

/// A locked repository in which every root uses every provider and every module.
fn repository(setup: &Setup) -> Result<Sandbox> {
    let mut origin = Sandbox::new(&setup.binaries);
    origin.add_git();
    real_tools::publish(&origin.vendor, "terraform", TERRAFORM)?;
    modules::publish(&origin, &MODULES);
    let mut code = MODULES
        .map(|name| format!("module \"{name}\" {{\n  source = \"acme/{name}/aws\"\n}}\n"))
        .concat();
    for (name, version) in PROVIDERS.into_iter().chain(MORE_PROVIDERS) {
        let program = fs::read(real_tools::provider(name, version)?)?;
        let address = format!("registry.terraform.io/hashicorp/{name}");
        origin
            .vendor
            .publish_provider_for(&address, version, &[&host()], Some(&program));
        code += &format!("provider \"{name}\" {{}}\n");
    }
    (0..ROOTS).for_each(|index| drop(origin.write(format!("root-{index}/main.tf"), &code)));
    origin.write(
        "iacup.toml",
        format!(
            "platforms = [\"{}\"]\n[tools]\nterraform = \"{TERRAFORM}\"\n",
            host()
        ),
    );
    origin.iacup("lock --recursive --full").ok();
    Ok(origin)
}

fn new_machine(origin: &Sandbox) -> Result<Sandbox> {
    let mut machine = Sandbox::with_vendor(&origin.binaries, origin.vendor.clone());
    machine.add_git();
    workspace::run(
        Command::new("cp")
            .arg("-R")
            .arg(origin.project.join("."))
            .arg(&machine.project),
    )?;
    Ok(machine)
}

fn init_in_each(machine: &Sandbox, terraform: &std::path::Path) -> Command {
    let mut command = machine.command("/bin/sh");
    command
        .args([
            "-c",
            "ls -d root-* | xargs -P $1 -I ROOT \"$0\" -chdir=ROOT init",
        ])
        .arg(terraform)
        .arg(AT_A_TIME);
    command
}

/// The time of `commands`, after which every root must have all its providers and modules.
fn timed(machine: &Sandbox, commands: Vec<Command>) -> Result<Sample> {
    let began = Instant::now();
    commands
        .into_iter()
        .try_for_each(|mut command| time(&mut command).map(drop))?;
    let seconds = began.elapsed().as_secs_f64();
    let count = |pattern: &str| {
        let found = machine
            .command("find")
            .args([".", "-path", pattern, "-prune"])
            .output()?;
        anyhow::Ok(String::from_utf8_lossy(&found.stdout).lines().count())
    };
    ensure!(
        count(&format!("*/.terraform/providers/*/{}", host()))? == ROOTS * 5,
        "a provider is missing"
    );
    ensure!(
        count("*/.terraform/modules/*/main.tf")? == ROOTS * MODULES.len(),
        "a module is missing"
    );
    Ok((seconds, None))
}

pub fn run(setup: &Setup) -> Result<()> {
    let origin = repository(setup)?;
    origin
        .vendor
        .fail_always("", Fault::Delay(Duration::from_millis(50)));
    origin.vendor.fail_always("", Fault::SharedLink(20_000_000));
    let with_mise = || {
        let mut machine = new_machine(&origin)?;
        Peer::Mise.configure(&mut machine);
        // Not through mise's shim, which would add its own time to every call.
        let terraform = machine.user.join(format!(
            ".local/share/mise/installs/terraform/{TERRAFORM}/terraform"
        ));
        anyhow::Ok((machine, terraform))
    };
    let iacup = || {
        let machine = new_machine(&origin)?;
        let mut commands = Vec::from(
            ["setup --no-modify-path", "install --recursive"]
                .map(|it| machine.line("", &format!("iacup {it}"))),
        );
        commands.push(init_in_each(&machine, &machine.shim("terraform")));
        timed(&machine, commands)
    };
    let plain = || {
        let (machine, terraform) = with_mise()?;
        timed(
            &machine,
            vec![
                Peer::Mise.install(&machine)?,
                init_in_each(&machine, &terraform),
            ],
        )
    };
    let terragrunt = || {
        let (machine, terraform) = with_mise()?;
        (0..ROOTS)
            .for_each(|index| drop(machine.write(format!("root-{index}/terragrunt.hcl"), "")));
        let mut run_all = machine.command(real_tools::executable("terragrunt", TERRAGRUNT)?);
        run_all.args([
            "run",
            "--all",
            "--non-interactive",
            "--provider-cache",
            "--parallelism",
            AT_A_TIME,
            "init",
        ]);
        run_all.env("TG_TF_PATH", terraform);
        timed(&machine, vec![Peer::Mise.install(&machine)?, run_all])
    };
    let cases = vec![
        case("iacup", iacup),
        case("mise, and plain init", plain),
        case("terragrunt with its provider cache", terragrunt),
    ];
    compare(
        &format!("A fresh clone of {ROOTS} roots, {AT_A_TIME} at a time, at 50 ms and 20 MB/s"),
        1,
        cases,
    )
}
