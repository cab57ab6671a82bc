//! What a warm shim adds to a program that does nothing.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use iacup_testkit::executables::host;
use iacup_testkit::{Sandbox, archives, sha256};

use super::measure::{case, compare, time};
use super::peers::Peer;
use super::{Setup, TERRAFORM};
use crate::e2e::{TEAM, TERRAGRUNT};
use crate::workspace;

const DEEP: &str = "a/b/c/d/e/f";
/// `exit(0)` with no C library, so that the tool hides none of the shim's cost.
const NOTHING: &str = "#include <sys/syscall.h>\n.globl _start\n_start:\n#ifdef __x86_64__\nxor %edi,%edi; mov $SYS_exit,%eax; syscall\n#else\nmov x0,0; mov x8,SYS_exit; svc 0\n#endif\n";

/// A machine whose vendor has a release of `tool` that does nothing.
fn with_idle(setup: &Setup, tool: &str, version: &str) -> Result<Sandbox> {
    let mut sandbox = Sandbox::new(&setup.binaries).set_up();
    let (source, nothing) = (
        sandbox.write("../nothing.S", NOTHING),
        sandbox.root.join("nothing"),
    );
    workspace::run(
        Command::new("cc")
            .args(["-static", "-nostdlib", "-s", "-o"])
            .arg(&nothing)
            .arg(source),
    )?;
    sandbox
        .vendor
        .publish_real(tool, version, &std::fs::read(&nothing)?);
    sandbox.set("FLOOR_TARGET", nothing);
    Ok(sandbox)
}

pub fn terragrunt(setup: &Setup) -> Result<()> {
    let sandbox = with_idle(setup, "terragrunt", TERRAGRUNT)?;
    sandbox.write(
        "iacup.toml",
        format!("[tools]\nterraform = \"{TERRAFORM}\"\nterragrunt = \"{TERRAGRUNT}\"\n"),
    );
    sandbox.iacup("install terragrunt").ok();
    sandbox.write(".git/HEAD", "");
    sandbox.write(".gitignore", "ignored\n");
    sandbox.write("live/app/terragrunt.hcl", "");
    (0..20_000)
        .try_for_each(|index| std::fs::create_dir_all(sandbox.path(format!("ignored/{index}"))))?;
    let repeat = |name, mut command: Command| case(name, move || time(&mut command));
    let cases = vec![
        repeat("floor", sandbox.command(&setup.floor)),
        repeat(
            "iacup, in a unit",
            sandbox.line("live/app", "terragrunt plan"),
        ),
        repeat(
            "iacup, at the top",
            sandbox.line("", "terragrunt run --all plan"),
        ),
    ];
    compare(
        "Terragrunt's warm shim, in a repository of 20,000 folders",
        300,
        cases,
    )
}

/// Beside the project, a root that has run `init` with a remote module, under a full lock of 5,000 entries.
fn add_large_lock(sandbox: &Sandbox) {
    sandbox.vendor.put(
        "modules.example.test/net.zip",
        archives::zip(&[("main.tf", b"")]),
    );
    sandbox.write("../large/iacup.toml", sandbox.read("iacup.toml"));
    let (root, call) = (
        format!("../large/{DEEP}"),
        "module \"net\" {\n  source = \"https://modules.example.test/net.zip\"\n}\n",
    );
    sandbox.write(format!("{root}/main.tf"), call);
    sandbox
        .run_in("../large", "iacup lock --recursive --full")
        .ok();
    sandbox.run_in(&root, "terraform init").ok();
    let lock = sandbox.read("../large/iacup.lock");
    let (tools, module) = lock.split_at(lock.find("\n[modules.").expect("the module is locked"));
    let (hash, tree) = (
        sha256(b""),
        "h1:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=",
    );
    let hashes = TEAM
        .map(|platform| format!("sha256.{platform} = \"{hash}\"\nh1.{platform} = \"{tree}\"\n"))
        .concat();
    let provider = |index| {
        format!(
            "\n[provider_hashes.\"registry.terraform.io/acme/p{index:04}\".\"1.0.0\"]\n{hashes}"
        )
    };
    let other_module =
        |index| module.replace("modules.example.test", &format!("m{index:04}.example.test"));
    let others = String::from_iter((0..2499).map(provider).chain((0..2499).map(other_module)));
    sandbox.write("../large/iacup.lock", [tools, &others, module].concat());
    sandbox.run_in("../large", "iacup status").ok();
}

/// Of each kind, and none of them refuses anything here.
fn hundred_rules() -> String {
    let list = |count: usize, rule: &dyn Fn(usize) -> String| {
        format!("{:#?}", Vec::from_iter((0..count).map(rule)))
    };
    let denied = list(60, &|index| match index % 3 {
        0 => format!("terraform@0.{index}.1"),
        1 => format!("acme/provider{index}@< {index}.0"),
        _ => format!("module:github.com/acme/module{index}"),
    });
    let sources = list(28, &|index| format!("github.com/team{index}/*")).replacen(
        '[',
        "[\"hashicorp/*\",",
        1,
    );
    let signed = list(8, &|index| format!("vendor{index}/*")).replacen('[', "[\"terraform\",", 1);
    format!(
        "[policy]\ndeny = {denied}\nallow_sources = {sources}\nrequire_signature = {signed}\n\
         minimum_release_age = \"7d\"\nmirror_max_age = \"30d\"\n"
    )
}

pub fn run(setup: &Setup) -> Result<()> {
    let sandbox = with_idle(setup, "terraform", TERRAFORM)?;
    sandbox.write(
        "iacup.toml",
        format!("platforms = {TEAM:?}\n[tools]\nterraform = \"{TERRAFORM}\"\n"),
    );
    sandbox.write(format!("{DEEP}/main.tf"), "");
    for minor in 0..19 {
        sandbox
            .vendor
            .publish_for("terraform", &format!("0.{minor}.0"), &TEAM);
        sandbox.write(
            format!("others/{minor}/.terraform-version"),
            format!("0.{minor}.0"),
        );
    }
    sandbox.iacup("lock --recursive").ok();
    assert_eq!(sandbox.read("iacup.lock").matches("[tools.").count(), 20);
    sandbox.iacup("install").ok();
    add_large_lock(&sandbox);
    let resource = |index| {
        format!(
            "resource \"aws_instance\" \"it_{index}\" {{\n  ami  = var.ami\n  tags = {{ Name = \"it\" }}\n}}\n\n"
        )
    };
    (0..49).for_each(|index| {
        drop(sandbox.write(
            format!("../module/{index}.tf"),
            (0..20).map(resource).collect::<String>(),
        ))
    });
    sandbox.write(
        "../module/versions.tf",
        "terraform {\n  required_version = \"~> 1.15.0\"\n}\n",
    );

    let mut others = Vec::new();
    for peer in Peer::ALL {
        let mut own = Sandbox::with_vendor(&setup.binaries, sandbox.vendor.clone());
        own.write(format!("{DEEP}/main.tf"), "");
        peer.configure(&mut own);
        time(&mut peer.install(&own)?)?;
        others.push(own);
    }
    let repeat = |name, mut command: Command| case(name, move || time(&mut command));
    let deep = |mut command: Command, sandbox: &Sandbox| {
        command.current_dir(sandbox.path(DEEP));
        command
    };
    let reading = |folder: &str, until: &Path, files: Vec<PathBuf>| {
        let start = sandbox.path(folder).canonicalize()?;
        let folders = start
            .ancestors()
            .take_while(|dir| dir.starts_with(until))
            .map(|dir| dir.join(""));
        let own = ["iacup-home.toml", "config.toml"].map(|name| sandbox.home.join(name));
        let mut command = sandbox.command(&setup.floor);
        command.env(
            "FLOOR_READS",
            std::env::join_paths(folders.chain(own).chain(files))?,
        );
        anyhow::Ok(command)
    };
    let receipt = sandbox.home.join(format!(
        "receipts/tools/terraform/{TERRAFORM}/{}.toml",
        host()
    ));
    let module = std::fs::read_dir(sandbox.root.join("module"))?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    let cases = vec![
        repeat("floor", deep(sandbox.command(&setup.floor), &sandbox)),
        repeat(
            "iacup, exact pin and a 20-entry lock",
            sandbox.line(DEEP, "terraform"),
        ),
        repeat("the same, under a policy of 100 rules", {
            let mut command = sandbox.line(DEEP, "terraform");
            command.env(
                "IACUP_POLICY",
                sandbox.write("../policy.toml", hundred_rules()),
            );
            command
        }),
        repeat(
            "iacup, exact pin and a 5,000-entry lock",
            sandbox.line(format!("../large/{DEEP}"), "terraform"),
        ),
        repeat(
            "the same, `plan` with a remote module",
            sandbox.line(format!("../large/{DEEP}"), "terraform plan"),
        ),
        repeat(
            "iacup, required_version in 50 files",
            sandbox.line("../module", "terraform"),
        ),
        repeat(
            "floor, reading what the pin takes",
            reading(
                DEEP,
                &sandbox.project,
                vec![
                    sandbox.path("iacup.toml"),
                    sandbox.path("iacup.lock"),
                    receipt,
                ],
            )?,
        ),
        repeat(
            "floor, reading what the module takes",
            reading("../module", Path::new("/"), module)?,
        ),
        repeat("mise", deep(Peer::Mise.shim(&others[0])?, &others[0])),
        repeat("aqua", deep(Peer::Aqua.shim(&others[1])?, &others[1])),
    ];
    compare("Warm shim, the pin six directories up", 1000, cases)
}
