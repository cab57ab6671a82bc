//! The pinned version runs, whoever calls and however.

use iacup_testkit::{Run, Sandbox};

use crate::{bare, requiring, with_terraform};

#[test]
fn setup_places_a_shim_for_each_built_in_tool() {
    let sandbox = with_terraform(&["1.5.7"]);
    for (tool, file, version) in [
        ("tofu", ".opentofu-version", "1.9.1"),
        ("terragrunt", ".terragrunt-version", "1.0.6"),
    ] {
        sandbox.vendor.publish(tool, version);
        sandbox.write(file, version);
        sandbox.run(tool).prints(&format!("{tool} {version}"));
    }
}

#[test]
#[cfg(unix)]
fn a_version_in_the_name_of_a_link_is_honoured() {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.write(".terraform-version", "1.9.8");
    for name in [
        "terraform1.5.7",
        "terraform-1.5.7",
        "terraform_v1.5.7",
        "terraform1.5",
    ] {
        std::os::unix::fs::symlink(sandbox.shim("terraform"), sandbox.path(name)).unwrap();
        Run::of(&mut sandbox.command(sandbox.path(name))).prints("terraform 1.5.7");
        Run::of(sandbox.command(sandbox.path(name)).args(["echo", "a"])).prints("[a]");
        Run::of(sandbox.command(sandbox.path(name)).arg("+1.9.8")).prints("terraform 1.9.8");
    }
}

#[test]
fn kustomize_takes_the_pin_of_the_folder_that_it_builds() {
    let sandbox = bare().set_up();
    sandbox.vendor.publish_all("kustomize", &["5.3.0", "5.8.1"]);
    sandbox.write("here/.kustomize-version", "5.8.1");
    sandbox.write("here/old/.kustomize-version", "5.3.0");
    sandbox.write("unpinned/kustomization.yaml", "");
    for (arguments, version) in [
        ("build old", "5.3.0"),
        ("build --enable-helm -o . old/", "5.3.0"),
        ("localize old out", "5.3.0"),
        ("build -o old", "5.8.1"),
        ("build ../unpinned", "5.8.1"),
        ("build github.com/acme/it", "5.8.1"),
        ("edit add resource old", "5.8.1"),
    ] {
        sandbox
            .run_in("here", &format!("kustomize {arguments}"))
            .prints(&format!("kustomize {version}"));
    }
}

#[test]
fn a_bare_version_outside_any_project_is_answered_by_the_newest_installed() {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.vendor.publish("tofu", "1.9.1");
    sandbox.run("terraform version").exits(125);
    sandbox
        .iacup("install terraform@1.5.7 terraform@1.9.8 tofu@1.9.1")
        .ok();
    for arguments in ["version", "version -json", "--version", "-version", "-v"] {
        sandbox
            .run(&format!("terraform {arguments}"))
            .prints("terraform 1.9.8");
    }
    sandbox.run("terraform apply").exits(125);
    // Terragrunt would take an answer to mean that its units use OpenTofu.
    sandbox.run("tofu -version").exits(125);
    sandbox.run("tofu version").prints("tofu 1.9.1");
}

#[test]
fn a_half_typed_file_is_left_to_the_commands_that_editors_run() {
    let sandbox = with_terraform(&["1.5.7", "1.9.8"]);
    sandbox.iacup("install terraform@1.5.7").ok();
    sandbox.write("main.tf", "terraform {\n  required_version = \">= 1\n");
    for pin in ["1", "min-required"] {
        sandbox.write(".terraform-version", pin);
        for arguments in [
            "validate -json",
            "fmt -",
            "version -json",
            "providers schema -json",
        ] {
            sandbox
                .run(&format!("terraform {arguments}"))
                .prints("terraform 1.5.7");
        }
        sandbox.run("terraform apply").exits(125).says("main.tf:");
    }
}

#[test]
fn pin_warns_of_a_request_that_the_files_own_manager_cannot_read() {
    let sandbox = with_terraform(&["1.5.7"]);
    for (file, text, manager) in [
        (".tool-versions", "terraform 1.0.0\n", "asdf"),
        (".tfswitchrc", "1.0.0", "tfswitch"),
        (".terraform-version", "1.0.0", "tfenv"),
    ] {
        sandbox.write(file, text);
        sandbox
            .iacup("pin terraform@1.5")
            .ok()
            .says(&format!("{manager} cannot read `1.5` in {file}"));
        sandbox
            .iacup("pin terraform")
            .ok()
            .never_mentions("cannot read");
        assert!(sandbox.read(file).contains("1.5.7"));
    }
    sandbox
        .iacup("pin terraform@latest:^1.5")
        .ok()
        .never_mentions("cannot read");
}

fn unit() -> Sandbox {
    let sandbox = with_terraform(&["1.5.7"]);
    sandbox
        .vendor
        .publish_all("terragrunt", &["0.67.16", "1.0.6"]);
    sandbox.write(".git/HEAD", "");
    sandbox.write(".terraform-version", "1.5.7");
    sandbox.write("terragrunt.hcl", "");
    sandbox
}

#[test]
fn each_terragrunt_is_told_in_the_variable_that_it_knows() {
    let sandbox = unit();
    sandbox
        .run("terragrunt +0.67.16 env TERRAGRUNT_TFPATH")
        .prints("terraform");
    sandbox
        .run("terragrunt +1.0.6 env TERRAGRUNT_TFPATH")
        .prints("(unset)");
    sandbox
        .run("TG_TF_PATH=mine terragrunt +0.67.16 env TERRAGRUNT_TFPATH")
        .prints("mine");
    let files = sandbox
        .run("TG_VERSION_MANAGER_FILE_NAME=mine terragrunt +1.0.6 env TG_VERSION_MANAGER_FILE_NAME")
        .ok();
    files
        .shows("mine,")
        .shows(",iacup.toml,")
        .shows(",../iacup.toml,")
        .shows(",terragrunt.hcl,");
}

#[test]
fn in_a_large_repository_the_shims_decide_for_each_unit() {
    let sandbox = unit();
    (0..100).for_each(|index| drop(sandbox.write(format!("ignored/{index}/file"), "")));
    sandbox
        .run("terragrunt +1.0.6 env TG_TF_PATH")
        .prints("(unset)");
    sandbox
        .run("terragrunt +1.0.6 run . tofu apply")
        .prints("terraform 1.5.7");
}

#[test]
fn status_and_doctor_say_what_passes_a_pin_or_the_store_by() {
    let sandbox = unit();
    sandbox.write(
        "main.tf",
        requiring(">= 1") + "resource \"null_resource\" \"it\" {}\n",
    );
    for command in ["status", "doctor --offline"] {
        let said = |variables: &str| {
            let run = sandbox.run(&format!("{variables} iacup {command}")).ok();
            run.stdout + &run.stderr
        };
        assert!(
            said("TG_TF_PATH=/opt/terraform")
                .contains("TG_TF_PATH makes terragrunt run /opt/terraform")
        );
        assert!(said("TERRAGRUNT_TFPATH=tofu").contains("TERRAGRUNT_TFPATH makes"));
        assert!(!said("TG_TF_PATH=terraform").contains("makes terragrunt run"));
        assert!(said("IACUP_PROVIDER_STORE=false").contains("the provider store is off"));
        assert!(!said("IACUP_PROVIDER_STORE=true").contains("store is off"));
    }
    sandbox.iacup("status").ok().says("add an iacup.toml");
}
