//! The main job, where the vendors cannot be reached.

use std::process::Stdio;

use anyhow::{Result, ensure};
use iacup_testkit::executables::PLATFORMS;
use iacup_testkit::{Fault, Sandbox};

use crate::e2e::PROVIDERS;
use crate::{real_tools, workspace};

const PROJECTS: [(&str, &str); 2] = [("legacy", "1.5.7"), ("platform", "1.15.5")];

pub fn run(shell: bool) -> Result<()> {
    let sandbox = Sandbox::new(&workspace::build()?);
    println!(
        "# A scratch home, and a vendor on {} that signs with a key made just now.",
        sandbox.vendor.address
    );
    for (project, version) in PROJECTS {
        match real_tools::publish(&sandbox.vendor, "terraform", version) {
            Ok(_) => println!("# It serves the real Terraform {version}."),
            Err(error) => {
                println!(
                    "# It serves a STAND-IN for Terraform {version}, which only prints its name ({error:#})."
                );
                sandbox.vendor.publish("terraform", version);
            }
        }
        std::fs::create_dir(sandbox.path(project))?;
    }
    if shell {
        return open_shell(sandbox);
    }
    let step = |dir: &str, line: &str, code: i32| {
        println!("\n{dir}$ {line}");
        let status = sandbox
            .line(dir, line)
            .stdout(std::io::stdout())
            .stderr(std::io::stderr())
            .status()?;
        ensure!(status.code() == Some(code), "`{line}` ended with {status}");
        Ok(())
    };
    step("", "iacup setup --no-modify-path", 0)?;
    for (project, version) in PROJECTS {
        step(project, &format!("iacup pin terraform@{version}"), 0)?;
        step(project, "terraform version", 0)?;
    }
    step("", "iacup status --recursive", 0)?;
    step("", "iacup list", 0)?;

    println!("\n# Now the vendor's checksum list is changed after it was signed.");
    let tampered = sandbox
        .vendor
        .publish("terraform", "1.9.8")
        .checksums
        .unwrap_or_default();
    sandbox.vendor.put(
        &tampered,
        [
            sandbox.vendor.get(&tampered).unwrap_or_default(),
            b"\n".to_vec(),
        ]
        .concat(),
    );
    step("", "iacup install terraform@1.9.8", 1)
}

fn open_shell(mut sandbox: Sandbox) -> Result<()> {
    for (name, version) in PROVIDERS {
        if let Ok(program) = real_tools::provider(name, version) {
            sandbox.vendor.publish_provider_for(
                &format!("registry.terraform.io/hashicorp/{name}"),
                version,
                &PLATFORMS,
                Some(&std::fs::read(program)?),
            );
            println!("# It serves the real provider hashicorp/{name} {version}.");
        }
    }
    // Slow enough to see the progress bar.
    sandbox
        .vendor
        .fail_always(".zip", Fault::Throttle(20_000_000));
    sandbox.add_system_path();
    sandbox.set("TERM", std::env::var_os("TERM").unwrap_or_default());
    sandbox.set("PS1", "\\W$ ");
    let sandbox = sandbox.set_up();
    let mut shell = sandbox.command("/bin/bash");
    shell
        .arg("--norc")
        .stdin(Stdio::inherit())
        .stdout(Stdio::inherit())
        .stderr(Stdio::inherit())
        .status()?;
    Ok(())
}
