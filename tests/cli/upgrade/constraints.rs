use super::{is_locked, needing_aws, project, refused, upgrade};
use crate::requiring;

#[test]
fn without_the_flag_every_blocking_line_is_listed() {
    let sandbox = project();
    sandbox.write(".terraform-version", "1.5.7\n");
    sandbox.write(
        "a/main.tf",
        requiring("~> 1.5.0") + "module \"m\" {\n  source = \"../m\"\n}\n" + &needing_aws("~> 3.1"),
    );
    sandbox.write(
        "b/terragrunt.hcl",
        "terraform_version_constraint = \"< 1.6\"\n",
    );
    sandbox.write("m/main.tf", requiring("1.5.7") + &needing_aws("< 4"));
    sandbox.iacup("lock --recursive --full").ok();
    let run = refused(&sandbox, "", "-r terraform@1.9.8 hashicorp/aws@4").says("--constraints");
    let lines = [
        "a/main.tf:2",
        "b/terragrunt.hcl:1",
        "m/main.tf:2",
        "a/main.tf:9",
        "m/main.tf:6",
    ];
    lines
        .iter()
        .fold(run, |run, line| run.says(&format!("{line} allows")));

    let moves = upgrade(
        &sandbox,
        "",
        "-r terraform@1.9.8 hashicorp/aws@4 --constraints",
    );
    assert_eq!(moves, ["terraform 1.5.7 1.9.8 3", "aws 3.2.0 4.3.1 1"]);
    assert_eq!(
        sandbox.read("m/main.tf"),
        requiring("1.9.8") + &needing_aws("< 5")
    );
    assert_eq!(
        sandbox.read("b/terragrunt.hcl"),
        "terraform_version_constraint = \"< 1.10\"\n"
    );
    is_locked(&sandbox);
}

#[test]
fn an_edit_keeps_the_operator_and_the_precision() {
    let sandbox = project();
    let cases = [
        ("~> 3.0", "~> 4.0"),
        ("~>3.1.4", "~>4.3.0"),
        ("~> 3", "~> 4"),
        ("= 3.1.0", "= 4.3.1"),
        ("3.2", "4.3.1"),
        (">= 3.1, < 4.0", ">= 3.1, < 5.0"),
        ("> 3, < 3.3.0", "> 3, < 4.4.0"),
        ("<= 3.2.0, != 3.1.4", "<= 4.3.1, != 3.1.4"),
        (">= 3.0", ">= 3.0"),
    ];
    for (index, (old, _)) in cases.iter().enumerate() {
        sandbox.write(format!("{index}/main.tf"), needing_aws(old));
    }
    upgrade(&sandbox, "", "-r hashicorp/aws@4.3.1 --constraints");
    for (index, (_, new)) in cases.iter().enumerate() {
        assert_eq!(sandbox.read(format!("{index}/main.tf")), needing_aws(new));
    }
}

#[test]
fn what_is_computed_excluded_or_elsewhere_is_never_edited() {
    let sandbox = project();
    sandbox.write(".terraform-version", "1.5.7\n");
    let unit = "locals {\n  v = \"~> 1.5.0\"\n}\nterraform_version_constraint = local.v\n";
    sandbox.write("computed/terragrunt.hcl", unit);
    sandbox.write("excluded/main.tf", requiring("!= 1.9.8"));
    sandbox.write(
        "outside/main.tf",
        "module \"m\" {\n  source = \"../../shared\"\n}\n",
    );
    sandbox.write("../shared/main.tf", requiring("< 1.6"));
    refused(&sandbox, "", "-r terraform@1.9.8 --constraints")
        .says("computed/terragrunt.hcl:4 allows ~> 1.5.0: it is computed")
        .says("excluded/main.tf:2 allows != 1.9.8: no other number")
        .says("shared/main.tf:2 allows < 1.6.0: it is outside the repository");
    assert_eq!(sandbox.read("../shared/main.tf"), requiring("< 1.6"));

    std::fs::rename(
        sandbox.path(".terraform-version"),
        sandbox.path("../.terraform-version"),
    )
    .unwrap();
    refused(&sandbox, "excluded", "terraform@1.6.0").says("outside the repository");
}

#[test]
fn a_line_that_another_root_needs_as_it_is_blocks_the_move() {
    let sandbox = project();
    sandbox.write("m/main.tf", needing_aws("~> 3.1"));
    for dir in ["dev", "prod"] {
        sandbox.write(
            format!("{dir}/main.tf"),
            requiring("1.5.7") + "module \"m\" {\n  source = \"../m\"\n}\n",
        );
    }
    sandbox.iacup("lock --recursive").ok();
    refused(&sandbox, "dev", "hashicorp/aws@4 --constraints").says("prod uses it too");
    // The two share an entry of the lock only for as long as their constraints are the same.
    assert_eq!(
        upgrade(&sandbox, "dev", "terraform --constraints"),
        ["terraform 1.5.7 1.9.8 1"]
    );
    sandbox
        .run_in("prod", "terraform")
        .prints("terraform 1.5.7");
    assert_eq!(
        upgrade(&sandbox, "", "-r hashicorp/aws --constraints"),
        ["aws 3.2.0 4.3.1 2"]
    );
    is_locked(&sandbox);
}

#[test]
fn roots_that_share_an_entry_of_the_lock_move_together_and_are_reported() {
    let sandbox = project();
    ["dev", "prod"]
        .iter()
        .for_each(|dir| drop(sandbox.write(format!("{dir}/main.tf"), requiring("~> 1.5.0"))));
    sandbox
        .iacup("lock --recursive --upgrade terraform@1.5.5")
        .ok();
    assert_eq!(upgrade(&sandbox, "dev", ""), ["terraform 1.5.5 1.5.7 2"]);
    is_locked(&sandbox);
}

#[test]
fn terragrunts_generated_files_are_edited_where_they_are_written() {
    let sandbox = project();
    sandbox
        .vendor
        .publish_provider("registry.terraform.io/hashicorp/other", "3.2.0");
    let shared = |version: &str, core: &str, aws: &str| {
        format!(
            "locals {{\n  region = \"x\"\n}}\ngenerate \"pin\" {{\n  path = \".terraform-version\"\n  contents = \"{version}\"\n}}\n\
             generate \"versions\" {{\n  path = \"versions.tf\"\n  contents = <<-EOF1\n    terraform {{\n      \
             required_version = \"{core}\"\n      required_providers {{\n        other = {{ version = \"~> 3.1\" }}\n        \
             cloud = {{ source = \"hashicorp/aws\", version = \"{aws}\" }}\n      }}\n    }}\n    \
             provider \"cloud\" {{\n      region = \"${{local.region}}\"\n    }}\n  EOF1\n}}\n"
        )
    };
    sandbox.write("root.hcl", shared("1.5.7", "~> 1.5.0", "~> 3.1"));
    for dir in ["a", "b"] {
        sandbox.write(
            format!("{dir}/terragrunt.hcl"),
            "include {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n",
        );
    }
    sandbox.iacup("lock --recursive --full").ok();
    assert_eq!(
        upgrade(&sandbox, "", "-r --constraints"),
        ["terraform 1.5.7 1.9.8 2", "aws 3.2.0 4.3.1 2"]
    );
    assert_eq!(
        sandbox.read("root.hcl"),
        shared("1.9.8", "~> 1.9.0", "~> 4.0")
    );
    is_locked(&sandbox);
}

#[cfg(unix)]
#[test]
fn a_file_that_roots_share_through_links_is_edited_once_and_the_links_stay() {
    let sandbox = project();
    sandbox.write(
        "versions.shared",
        requiring("~> 1.5.0") + &needing_aws("~> 3.1"),
    );
    for dir in ["a", "b"] {
        sandbox.write(format!("{dir}/main.tf"), "");
        std::os::unix::fs::symlink(
            "../versions.shared",
            sandbox.path(format!("{dir}/versions.tf")),
        )
        .unwrap();
    }
    sandbox.iacup("lock --recursive").ok();
    assert_eq!(
        upgrade(&sandbox, "", "-r --constraints"),
        ["terraform 1.5.7 1.9.8 2", "aws 3.2.0 4.3.1 2"]
    );
    assert_eq!(
        sandbox.read("versions.shared"),
        requiring("~> 1.9.0") + &needing_aws("~> 4.0")
    );
    assert!(sandbox.path("a/versions.tf").is_symlink());
    is_locked(&sandbox);
}
