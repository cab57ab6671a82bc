//! Terraform or OpenTofu, alone and under terragrunt.

use super::{AWS, needing, start};
use crate::requiring;

const TOFUS_AWS: &str = "registry.opentofu.org/hashicorp/aws";

#[test]
fn tofu_against_terraform() {
    let mut it = start(&[
        ("terraform", "1.5.7 1.9.8"),
        ("tofu", "1.8.0 1.9.1 1.12.0"),
        (AWS, "3.74.0"),
        (TOFUS_AWS, "3.75.0"),
    ]);
    let aws = needing("hashicorp/aws", ">= 3");
    it.file("terraform/.terraform-version", "1.5\n");
    it.file("tofu/.opentofu-version", "1.9\n");
    it.file(
        "both/iacup.toml",
        "[tools]\nterraform = \"1.9\"\ntofu = \"1.8\"\n",
    );
    it.file("tofu/nearer/.terraform-version", "1.9\n");
    it.file("tofu-files/versions.tofu", &requiring("~> 1.8.0"));
    it.file(
        "tofu-lock/.terraform.lock.hcl",
        &format!("provider \"{TOFUS_AWS}\" {{\n  version = \"3.75.0\"\n}}\n"),
    );
    it.file("neither/versions.tf", &requiring("< 1.9"));
    let roots = [
        "terraform",
        "tofu",
        "both",
        "tofu/nearer",
        "tofu-files",
        "tofu-lock",
        "neither",
    ];
    roots
        .iter()
        .for_each(|root| it.file(&format!("{root}/main.tf"), &aws));
    it.script("iacup default tofu@1.12.0\niacup status --recursive\niacup default tofu --unset");
    for root in roots {
        it.each_alone(&format!(
            "cd {root} && iacup status
            cd {root} && terraform version; cd {root} && tofu version
            cd {root} && iacup install hashicorp/aws
            cd {root} && iacup lock --dry-run --platform <host>"
        ));
    }
    it.each_alone(
        "cd neither && IACUP_TOFU_VERSION=1.8 iacup status
        cd terraform && IACUP_TOFU_VERSION=1.8 iacup status
        iacup mirror ../out --recursive --json
        iacup install --recursive",
    );
    it.script(
        "iacup status --recursive [--json]
        iacup lock --recursive --platform <host>
        cat iacup.lock
        cat tofu/.terraform.lock.hcl
        iacup outdated --recursive
        cd tofu && IACUP_PROVIDER_STORE=1 tofu init
        find tofu/.terraform",
    );
    it.check("tofu-against-terraform");
}

#[test]
fn terragrunt_units() {
    let mut it = start(&[
        ("terraform", "1.5.7 1.9.8"),
        ("tofu", "1.9.1"),
        ("terragrunt", "0.55.1 1.0.5 1.0.6"),
        (AWS, "3.74.0"),
    ]);
    it.file(
        "iacup.toml",
        "[tools]\nterraform = \"1\"\nterragrunt = \"latest\"\n",
    );
    it.file("root.hcl", "terragrunt_version_constraint = \"< 1.0.6\"\n");
    it.file(
        "live/included/terragrunt.hcl",
        "include \"root\" {\n  path = find_in_parent_folders(\"root.hcl\")\n}\n",
    );
    it.file(
        "live/constrained/terragrunt.hcl",
        "terraform_version_constraint = \"< 1.6\"\n",
    );
    it.file(
        "live/sourced/terragrunt.hcl",
        "terraform {\n  source = \"../../modules/vpc\"\n}\n",
    );
    it.file(
        "live/unknown/terragrunt.hcl",
        "include \"root\" {\n  path = get_env(\"ROOT\")\n}\n",
    );
    it.file(
        "modules/vpc/main.tf",
        &(requiring("~> 1.5.0") + &needing("hashicorp/aws", ">= 3")),
    );
    it.each_alone(
        "iacup status --recursive [--json]
        iacup install --recursive; iacup outdated --recursive; iacup doctor --recursive
        iacup lock --recursive --platform <host>; cat iacup.lock; find live
        iacup mirror ../out --recursive --json
        cd live/included && terragrunt version
        terragrunt --working-dir live/included version
        cd live/sourced && terragrunt env TG_TF_PATH; cd live/sourced && terragrunt run . terraform version
        terragrunt run live/constrained terraform version",
    );
    it.note("One unit pins OpenTofu.");
    it.file("live/tofu/terragrunt.hcl", "");
    it.file("live/tofu/.opentofu-version", "1.9.1\n");
    it.file("../downloads/12345/main.tf", "");
    it.script(
        "iacup install --recursive
        iacup status --recursive
        terragrunt env TG_TF_PATH
        terragrunt run live/tofu terraform version
        terragrunt run live/constrained tofu version
        terragrunt run ../downloads/12345 terraform version",
    );
    it.check("terragrunt");
}
