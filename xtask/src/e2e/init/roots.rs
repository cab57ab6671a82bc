//! The shapes that roots come in, and how they change.

use anyhow::{Result, ensure};

use super::Case;
use super::three_ways::{REMOTE_MODULE, ThreeWays, Way, needing};
use crate::e2e::providers::LOCK;
use crate::real_tools;

pub const CASES: &[Case] = &[
    ("growing", growing),
    ("remote-module", remote_module),
    ("variable-source", variable_source),
    ("state", state),
    ("backend-state", backend_state),
    ("partial-lock", partial_lock),
    ("linked-lock", linked_lock),
    ("other-home", other_home),
    ("no-links", no_links),
    ("providers-commands", providers_commands),
];

fn growing(root: &ThreeWays<'_>) -> Result<()> {
    root.succeeds("init")?.links(".terraform", &["a"])?;
    for way in [Way::Store, Way::Mirror] {
        root.run(way, "init")?.ok();
        ensure!(
            root.sandbox.vendor.requests().is_empty(),
            "a locked root asks for nothing"
        );
    }
    root.write("more.tf", "module \"m\" {\n  source = \"./m\"\n}\n")
        .write("m/main.tf", &needing("b", "1.0.0"));
    root.fails("init -lockfile=readonly")?
        .succeeds("init")?
        .links(".terraform", &["a", "b"])?;
    root.write("main.tf", &needing("a", "< 1.1"))
        .fails("init")?
        .succeeds("TF_CLI_ARGS_init=-upgrade init")?;
    root.publish("a", "1.0.5");
    root.write(
        "more.tf",
        "import {\n  to = imported_thing.x\n  id = \"x\"\n}\n",
    );
    root.sandbox
        .vendor
        .publish_provider(&format!("{}/hashicorp/imported", root.host), "1.0.0");
    root.compare("init -upgrade", None)?;

    // Before 1.15.4, Terraform unzips through a link.
    let stamps = || {
        format!(
            "find '{}' -type f -printf '%p %T@\\n'",
            root.home(Way::Store).join("providers").display()
        )
    };
    root.write("more.tf", "")
        .shell(&format!("rm {LOCK}; {} > ../before", stamps()));
    root.succeeds("init")?
        .shell(&format!("rm {LOCK}"))
        .run(Way::Store, "IACUP_PROVIDER_STORE=false init")?
        .ok();
    root.shell(&format!("{} | cmp - ../before", stamps()));
    Ok(())
}

fn remote_module(root: &ThreeWays<'_>) -> Result<()> {
    root.write("m.tf", REMOTE_MODULE).fails("init -upgarde")?;
    let [_, store, _] = root.compare("init", true)?;
    // The engine had no copy to unzip.
    store.never_mentions("Installing");
    root.links(".terraform", &["a", "c"])?.publish("a", "1.0.5");
    root.fails("init -upgrade -upgarde")?;
    let [_, store, _] = root.compare("init -upgrade", true)?;
    store.never_mentions("Installing");
    root.shell("rm -r .terraform")
        .succeeds("init")?
        .links(".terraform", &["a", "c"])?;
    Ok(())
}

fn variable_source(root: &ThreeWays<'_>) -> Result<()> {
    let constant = if root.engine.0 == "terraform" {
        "const = true"
    } else {
        ""
    };
    let variable = format!("variable \"name\" {{\n  type = string\n  {constant}\n}}\n");
    root.write(
        "m.tf",
        &(variable + &REMOTE_MODULE.replace("m.zip", "${var.name}.zip")),
    )
    .write("it.tfvars", "name = \"m\"\n");
    let is_old = root.engine.1 == "1.5.7";
    root.compare("init -var=name=m", !is_old)?;
    if !is_old {
        root.links(".terraform", &["a", "c"])?
            .shell(&format!("rm -r .terraform {LOCK}"));
        root.run(Way::Store, "init -var=name=m")?.ok();
        ensure!(
            root.sandbox
                .vendor
                .count("terraform-provider-c_1.0.0_linux")
                == 0,
            "a second root downloads nothing"
        );
        root.succeeds("init -var-file=it.tfvars")?
            .shell(&format!("rm -r .terraform {LOCK}"))
            .succeeds("TF_VAR_name=m init")?;
    }
    Ok(())
}

fn state(root: &ThreeWays<'_>) -> Result<()> {
    root.write("terraform.tfstate.d/other/terraform.tfstate", &root.state())
        .succeeds("init")?
        .links(".terraform", &["a"])?;
    root.succeeds("TF_WORKSPACE=other init")?
        .links(".terraform", &["a", "b"])?;
    // The store now has a provider that this root does not need.
    root.shell(&format!("rm -r .terraform {LOCK}"))
        .succeeds("init")?
        .links(".terraform", &["a"])?;
    root.shell(&format!("rm -r .terraform {LOCK}"))
        .run(Way::Alone, "TF_WORKSPACE=other init")?
        .ok();
    root.run(Way::Store, "IACUP_OFFLINE=1 TF_WORKSPACE=other init")?
        .ok();
    ensure!(
        root.sandbox.vendor.requests().is_empty() && root.lock(Way::Store) == root.lock(Way::Alone)
    );
    Ok(())
}

fn backend_state(root: &ThreeWays<'_>) -> Result<()> {
    root.sandbox.vendor.put("state.example/it", root.state());
    root.write(
        "backend.tf",
        "terraform {\n  backend \"http\" {\n    address = \"http://state.example/it\"\n  }\n}\n",
    );
    root.succeeds("init")?
        .links(".terraform", &["a", "b"])?
        .shell("rm -r .terraform")
        .succeeds("init -lockfile=readonly")?;
    Ok(())
}

fn partial_lock(root: &ThreeWays<'_>) -> Result<()> {
    root.run(Way::Alone, "providers lock -platform=darwin_arm64")?
        .ok();
    let [_, store, mirror] = root
        .write(LOCK, &root.lock(Way::Alone).unwrap())
        .compare("init -lockfile=readonly", None)?;
    [store, mirror]
        .into_iter()
        .for_each(|run| drop(run.says("iacup lock --platform")));
    root.succeeds("init")?.links(".terraform", &["a"])?;
    root.shell(&format!("rm -r .terraform; sed -i /zh:/d {LOCK}"))
        .succeeds("init")?;
    for hash in [
        format!("zh:{}", "0".repeat(64)),
        format!("h1:{}=", "A".repeat(43)),
    ] {
        let lock = format!(
            "provider \"{}/twin/a\" {{\n  version = \"1.1.0\"\n  hashes = [\"{hash}\"]\n}}\n",
            root.host
        );
        root.write(LOCK, &lock).fails("init")?;
    }
    Ok(())
}

fn linked_lock(root: &ThreeWays<'_>) -> Result<()> {
    root.write("shared.hcl", "# For every root.\n")
        .shell(&format!("ln -s shared.hcl {LOCK}"));
    root.fails("init -upgarde")?
        .shell(&format!("test -L {LOCK}"))
        .succeeds("init")?
        .shell("test $(wc -l < shared.hcl) = 1");
    Ok(())
}

/// With a real provider, `init` and `plan` in one CI job, and `apply` in the next.
fn other_home(root: &ThreeWays<'_>) -> Result<()> {
    let program = std::fs::read(real_tools::provider("null", "3.3.0")?)?;
    let (address, platform) = (
        format!("{}/hashicorp/null", root.host),
        iacup_testkit::executables::host(),
    );
    root.sandbox
        .vendor
        .publish_provider_for(&address, "3.3.0", &[&platform], Some(&program));
    root.write("main.tf", "resource \"null_resource\" \"it\" {}\n")
        .succeeds("init")?;
    for way in [Way::Store, Way::Mirror] {
        root.run(way, "plan -out=saved")?.ok();
        std::fs::rename(root.home(way), root.home(way).with_extension("gone"))?;
        root.run(way, "apply -no-color saved")?
            .ok()
            .shows("1 added");
        root.run(way, "plan -detailed-exitcode")?.ok();
        ensure!(root.sandbox.vendor.requests().is_empty());
    }
    Ok(())
}

/// As on a FAT disk, or a folder that a virtual machine shares with Windows.
fn no_links(root: &ThreeWays<'_>) -> Result<()> {
    let strace = "strace -f --seccomp-bpf -o /dev/null -e trace=?symlink,symlinkat -e inject=?symlink,symlinkat:error=EPERM";
    root.wrapper.replace(strace.split(' ').collect());
    root.succeeds("init")?
        .succeeds("init")?
        .links(".terraform", &[])?;
    Ok(())
}

fn providers_commands(root: &ThreeWays<'_>) -> Result<()> {
    root.succeeds("providers lock -platform=darwin_arm64 -platform=linux_amd64")?
        .succeeds("providers mirror out")?;
    root.shell("diff -r out ../Alone/out");
    for line in ["providers lock", "providers mirror other"] {
        root.run(Way::Store, &format!("IACUP_OFFLINE=1 {line}"))?
            .exits(1)
            .says("iacup is offline");
        ensure!(root.sandbox.vendor.requests().is_empty());
    }
    Ok(())
}
