//! `init` and `lock` with real providers.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use iacup_testkit::executables::{header, host, labelled};
use iacup_testkit::{Run, Sandbox};

use super::measure::{Sample, case, compare, time, time_and_memory};
use super::{Setup, TERRAFORM};
use crate::e2e::providers::{LOCK, THREE_PROVIDERS};
use crate::e2e::{PROVIDERS, TEAM};
use crate::real_tools;

/// A project with Terraform installed, whose vendor has the three providers. With `everywhere`, the other platforms'
/// packages are as large as this one's.
fn project(setup: &Setup, everywhere: bool) -> Result<Sandbox> {
    let mut sandbox = Sandbox::new(&setup.binaries).set_up();
    sandbox.add_system_path();
    real_tools::publish(&sandbox.vendor, "terraform", TERRAFORM)?;
    for (name, version) in PROVIDERS {
        let (address, program) = (
            format!("registry.terraform.io/hashicorp/{name}"),
            fs::read(real_tools::provider(name, version)?)?,
        );
        let release = sandbox
            .vendor
            .publish_provider_for(&address, version, &TEAM, Some(&program));
        for platform in TEAM
            .into_iter()
            .filter(|platform| everywhere && *platform != host())
        {
            let member = format!("terraform-provider-{name}_v{version}");
            sandbox.vendor.put(
                &release.assets[platform],
                iacup_testkit::archives::zip(&[(
                    &member,
                    &[&header(platform)[..], &program].concat(),
                )]),
            );
        }
        sandbox.vendor.register(&address, version, &release);
    }
    sandbox.iacup(&format!("pin terraform@{TERRAFORM}")).ok();
    sandbox.iacup("install").ok();
    Ok(sandbox)
}

fn shell(sandbox: &Sandbox, script: &str) -> String {
    Run::of(sandbox.command("/bin/sh").args(["-ec", script]))
        .ok()
        .stdout
}

fn empty_store(sandbox: &Sandbox) {
    shell(
        sandbox,
        "cd \"$IACUP_HOME\"; chmod -R u+w .; rm -rf providers receipts/providers cache",
    );
}

fn plain(sandbox: &Sandbox, dir: &str) -> Result<Command> {
    let mut command = sandbox.command(real_tools::executable("terraform", TERRAFORM)?);
    command.current_dir(sandbox.path(dir));
    Ok(command)
}

fn in_each(roots: &[String], mut run: impl FnMut(&str) -> Result<Sample>) -> Result<Sample> {
    Ok((
        roots
            .iter()
            .map(|root| Ok(run(root)?.0))
            .sum::<Result<f64>>()?,
        None,
    ))
}

fn roots(sandbox: &Sandbox, count: usize) -> Vec<String> {
    let roots: Vec<String> = (0..count).map(|index| format!("root-{index}")).collect();
    roots
        .iter()
        .for_each(|root| drop(sandbox.write(format!("{root}/main.tf"), THREE_PROVIDERS)));
    roots
}

pub fn init(setup: &Setup) -> Result<()> {
    let sandbox = project(setup, false)?;
    let roots = roots(&sandbox, 20);
    sandbox.iacup("lock --recursive").ok();
    time(
        plain(&sandbox, "root-0")?
            .args(["providers", "mirror"])
            .arg(sandbox.root.join("packed")),
    )?;
    let rc = sandbox.write(
        "../packed.rc",
        format!(
            "provider_installation {{\n filesystem_mirror {{\n path = {:?}\n }}\n}}\n",
            sandbox.root.join("packed")
        ),
    );
    let on_disk = std::cell::RefCell::new(std::collections::BTreeMap::new());
    let measure = |name: &'static str, init: &dyn Fn(&str) -> Result<Sample>| {
        empty_store(&sandbox);
        shell(&sandbox, "rm -rf */.terraform");
        let sample = in_each(&roots, init)?;
        let size = shell(
            &sandbox,
            "mkdir -p \"$IACUP_HOME/providers\"; du -smc . \"$IACUP_HOME/providers\" | tail -n 1 | cut -f 1",
        );
        on_disk
            .borrow_mut()
            .insert(name, format!("{} MiB", size.trim()));
        Ok(sample)
    };
    let cases = vec![
        case("iacup", || {
            measure("iacup", &|root| {
                time(&mut sandbox.line(root, "terraform init"))
            })
        }),
        case("plain Terraform on a packed mirror", || {
            measure("plain", &|root| {
                time(
                    plain(&sandbox, root)?
                        .arg("init")
                        .env("TF_CLI_CONFIG_FILE", &rc),
                )
            })
        }),
    ];
    compare(
        "init in 20 locked roots with three providers, from an empty store",
        3,
        cases,
    )?;
    println!("  on disk: {:?}", on_disk.borrow());
    Ok(())
}

/// The two ways in which the shim supplies providers, where only a remote module says which are needed.
pub fn unlocked(setup: &Setup) -> Result<()> {
    let sandbox = project(setup, false)?;
    sandbox.vendor.put(
        "modules.example/m.zip",
        iacup_testkit::archives::zip(&[("main.tf", THREE_PROVIDERS.as_bytes())]),
    );
    sandbox.write(
        "root/main.tf",
        "module \"m\" {\n  source = \"https://modules.example/m.zip\"\n}\n",
    );
    sandbox.run_in("root", "terraform init").ok();
    let afresh = |mut init: Command| {
        shell(&sandbox, &format!("rm -rf root/.terraform root/{LOCK}"));
        time(&mut init)
    };
    let cases = vec![
        case("iacup, ahead of Terraform", || {
            afresh(sandbox.line("root", "terraform init"))
        }),
        // With this variable iacup is sure of no provider.
        case("iacup, on demand", || {
            afresh(sandbox.line("root", "TF_REATTACH_PROVIDERS={} terraform init"))
        }),
        case("plain Terraform", || {
            let mut init = plain(&sandbox, "root")?;
            init.arg("init");
            afresh(init)
        }),
    ];
    compare(
        "A first init with a remote module and no lock, its three providers in the store",
        3,
        cases,
    )
}

pub fn lock(setup: &Setup) -> Result<()> {
    let sandbox = project(setup, true)?;
    let roots = roots(&sandbox, 200);
    let unlocked = || shell(&sandbox, &format!("rm -f iacup.lock */{LOCK}"));
    let ours = || {
        unlocked();
        empty_store(&sandbox);
        time(&mut sandbox.line(
            "",
            &format!("iacup lock --recursive --platform {}", TEAM.join(",")),
        ))
    };
    let theirs = || {
        unlocked();
        let flags = TEAM.map(|platform| format!("-platform={platform}"));
        Ok((
            time(
                plain(&sandbox, &roots[0])?
                    .args(["providers", "lock"])
                    .args(flags),
            )?
            .0 * 200.0,
            None,
        ))
    };
    compare(
        "Locking 200 roots with three providers for four platforms",
        3,
        vec![
            case("iacup", ours),
            case("providers lock, one root times 200", theirs),
        ],
    )
}

pub fn large(setup: &Setup) -> Result<()> {
    let first = Sandbox::new(&setup.binaries);
    let real = fs::read(real_tools::provider("tls", "4.3.0")?)?;
    let program = real.repeat(800_000_000_usize.div_ceil(real.len()));
    first.vendor.publish_provider_for(
        "registry.terraform.io/hashicorp/large",
        "1.0.0",
        &[&host()],
        Some(&program),
    );
    let install = || {
        let sandbox = first.teammate();
        time_and_memory(
            &sandbox,
            &sandbox.line("", "iacup install hashicorp/large@1.0.0"),
        )
    };
    compare(
        &format!(
            "Installing a provider of {} MB unpacked",
            program.len() / 1_000_000
        ),
        1,
        vec![case("iacup", install)],
    )
}

pub fn full_store(setup: &Setup) -> Result<()> {
    let bare = project(setup, false)?;
    let full = bare.teammate().set_up();
    roots(&bare, 1);
    bare.iacup("lock --recursive").ok();
    let others: Vec<String> = (0..500)
        .map(|index| format!("other/p{index}@1.0.0"))
        .collect();
    for index in 0..500 {
        bare.vendor.publish_provider_for(
            &format!("registry.terraform.io/other/p{index}"),
            "1.0.0",
            &[&host()],
            Some(&labelled(&header(&host()), "other")),
        );
    }
    full.iacup(&format!("install {}", others.join(" "))).ok();
    full.iacup("install --recursive").ok();
    ensure!(full.installed().len() == 504);
    let init = |sandbox: &Sandbox| {
        shell(&bare, "rm -rf root-0/.terraform");
        time(&mut sandbox.line("root-0", "terraform init"))
    };
    compare(
        "init of a locked root",
        11,
        vec![
            case("only its own providers in the store", || init(&bare)),
            case("with 500 others", || init(&full)),
        ],
    )
}
