//! `doctor`, `verify` and `prune`.

use iacup_testkit::archives;
use iacup_testkit::executables::{header, host, program};

use super::{AWS, needing, pinning_terraform, publish, start};

#[test]
fn doctor() {
    let mut it = start(&[("terraform", "1.5.7")]);
    it.script("iacup doctor [--json]\nPATH=<root>/path iacup doctor --offline\nTF_PLUGIN_CACHE_DIR=cache iacup doctor --offline");
    it.file("app/iacup.toml", &pinning_terraform("1.5.7"));
    it.file("app/.terraform-version", "1.9.8\n");
    it.file("gone/.terraform-version", "1.0.0\n");
    it.note("A terraform and an oc are on PATH, and one root has another machine's provider.");
    it.write_program(
        "../path/terraform",
        program(&host(), "the terraform on PATH"),
    );
    it.write_program("../path/oc", program(&host(), "oc"));
    it.write(
        format!(
            "app/.terraform/providers/{AWS}/3.74.0/{}/terraform-provider-aws",
            host()
        ),
        header("darwin_arm64"),
    );
    it.script(
        "rm '../iacup home/bin/kustomize'
        iacup doctor --recursive [--json]
        'PATH=<root>/path:<root>/iacup home/bin' iacup doctor --offline",
    );
    it.check("doctor");
}

#[test]
fn verify() {
    let mut it = start(&[("terraform", "1.5.7"), ("tofu", "1.9.1"), (AWS, "3.74.0")]);
    let release = publish(&it, "terraform", "1.9.8");
    it.script(
        "iacup verify [--json]
        iacup install terraform@1.5.7 terraform@1.9.8 tofu hashicorp/aws
        iacup verify [--json]
        rm '../iacup home/receipts/tools/tofu/1.9.1/<host>.toml'",
    );
    it.note("A file is added to each Terraform, and 1.9.8 is published again with other bytes.");
    for version in ["1.5.7", "1.9.8"] {
        it.write(
            it.home
                .join(format!("tools/terraform/{version}/{}/added", host())),
            "later",
        );
    }
    it.vendor
        .republish(&release, archives::zip(&[("terraform", &header(&host()))]));
    it.each_alone(
        "iacup verify [--json]\niacup verify --repair --offline\niacup verify --repair --json",
    );
    it.script("iacup verify --repair\niacup install terraform@1.9.8 --force\niacup verify");
    it.check("verify");
}

#[test]
fn prune() {
    let mut it = start(&[
        ("terraform", "1.4.6 1.5.5 1.5.7 1.9.8"),
        ("tofu", "1.9.1"),
        (AWS, "3.73.0 3.74.0"),
    ]);
    it.config("[defaults]\ntofu = \"1.9\"");
    it.file("iacup.toml", &pinning_terraform("1.5"));
    it.file("main.tf", &needing("hashicorp/aws", ">= 3"));
    it.file("../other/app/.terraform-version", "1.9.8\n");
    it.script(
        "iacup prune [--json]
        iacup install terraform@1.4.6 terraform@1.5.5 terraform@1.5.7 terraform@1.9.8 tofu hashicorp/aws@3.73.0
        terraform init
        iacup prune --dry-run [--json]
        iacup prune ../absent
        iacup prune ../other --verbose
        iacup prune --forget ../other --json
        iacup prune
        iacup list",
    );
    it.check("prune");
}
