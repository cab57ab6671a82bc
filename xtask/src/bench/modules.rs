//! `init` in many roots that share their remote modules.

use std::cell::Cell;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use iacup_testkit::{Fault, Sandbox, sha256};

use super::measure::{Sample, case, compare, time};
use super::{Setup, TERRAFORM};
use crate::real_tools;

const ROOTS: usize = 20;
const MODULES: [&str; 3] = ["vpc", "bucket", "firewall"];

/// Each module has 120 files of 8 kB, as the popular ones have in their examples, and 30 releases that change ten.
pub fn publish(sandbox: &Sandbox, names: &[&str]) {
    for name in names {
        let repository = sandbox
            .vendor
            .repository(&format!("github.com/acme/{name}"));
        for release in 0..30 {
            let text = |file: usize| {
                String::from_iter((0..120).map(|line| {
                    format!(
                        "# {}\n",
                        sha256(format!("{release} {file} {line}").as_bytes())
                    )
                }))
            };
            let changed = if release == 0 {
                0..120
            } else {
                release..release + 10
            };
            let files = Vec::from_iter(
                changed.map(|file| (format!("examples/{}/{file}.tf", file / 6), text(file))),
            );
            let files = Vec::from_iter(
                files
                    .iter()
                    .map(|(name, text)| (&**name, &**text))
                    .chain([("main.tf", "")]),
            );
            repository.release(&format!("v1.{release}.0"), &files);
        }
        repository.git("gc --quiet");
        let location = format!("git::https://github.com/acme/{name}?ref=v1.29.0");
        sandbox.vendor.publish_module(
            &format!("registry.terraform.io/acme/{name}/aws"),
            "1.29.0",
            &location,
        );
    }
}

pub fn run(setup: &Setup) -> Result<()> {
    let mut sandbox = Sandbox::new(&setup.binaries).set_up();
    sandbox.add_git();
    real_tools::publish(&sandbox.vendor, "terraform", TERRAFORM)?;
    publish(&sandbox, &MODULES);
    let calls = MODULES
        .map(|name| format!("module \"{name}\" {{\n  source = \"acme/{name}/aws\"\n}}\n"))
        .concat();
    let roots = Vec::from_iter((0..ROOTS).map(|index| sandbox.path(format!("root-{index}"))));
    roots
        .iter()
        .for_each(|root| drop(sandbox.write(root.join("main.tf"), &calls)));
    sandbox.write(".terraform-version", TERRAFORM);
    sandbox.iacup("lock --recursive --full").ok();
    sandbox.iacup("install").ok();
    sandbox
        .vendor
        .fail_always("", Fault::Delay(Duration::from_millis(50)));

    let requests = [Cell::new(0), Cell::new(0)];
    let init_all = |program: std::path::PathBuf, requests: &Cell<usize>| -> Result<Sample> {
        sandbox.iacup(&format!(
            "uninstall {}",
            MODULES
                .map(|name| format!("module:acme/{name}/aws"))
                .join(" ")
        ));
        roots
            .iter()
            .for_each(|root| drop(fs::remove_dir_all(root.join(".terraform"))));
        sandbox.vendor.forget_requests();
        let began = Instant::now();
        roots.iter().try_for_each(|root| {
            time(sandbox.command(&program).arg("init").current_dir(root)).map(drop)
        })?;
        requests.set(sandbox.vendor.requests().len());
        Ok((began.elapsed().as_secs_f64(), None))
    };
    let cases = vec![
        case("iacup, with no module in the store", || {
            init_all(sandbox.shim("terraform"), &requests[0])
        }),
        case("plain terraform init", || {
            init_all(
                real_tools::executable("terraform", TERRAFORM)?,
                &requests[1],
            )
        }),
    ];
    compare(
        &format!("init in {ROOTS} roots that share three modules, at 50 ms a request"),
        3,
        cases,
    )?;
    println!(
        "  requests: {} with iacup, {} without",
        requests[0].get(),
        requests[1].get()
    );
    Ok(())
}
