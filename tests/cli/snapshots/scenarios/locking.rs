//! `lock`, and the two kinds of file that it writes.

use super::{AWS, THING, Transcript, needing, publish, start};
use crate::requiring;

fn repository() -> Transcript {
    let mut it = start(&[
        ("terraform", "1.5.7 1.9.7"),
        ("kustomize", "5.8.0"),
        (AWS, "3.73.0"),
        (THING, "1.0.0"),
    ]);
    it.file(
        "iacup.toml",
        "[tools]\nterraform = \"1.9\"\nkustomize = \"5\"\n",
    );
    it.file(
        "free/main.tf",
        &(requiring(">= 1.5") + &needing("hashicorp/aws", ">= 3") + &needing(THING, ">= 1")),
    );
    it.file("held/.terraform-version", "1.5.7\n");
    it.file("held/main.tf", "module \"m\" {\n  source = \"./m\"\n}\n");
    it.file("held/m/main.tf", &needing("hashicorp/aws", "~> 3.73.0"));
    it
}

#[test]
fn writing_and_checking() {
    let mut it = repository();
    it.each_alone("iacup lock --recursive --json\niacup -C free lock; cat iacup.lock\niacup -C .git lock [--json]");
    it.script(
        "iacup lock --recursive --check [--json]
        iacup lock --recursive --dry-run [--json]
        iacup lock --recursive --offline
        find .
        iacup lock --recursive --platform <host>
        cat iacup.lock
        cat free/.terraform.lock.hcl
        cat held/.terraform.lock.hcl
        iacup lock --recursive [--json]
        iacup lock --recursive --check [--json]
        iacup lock --recursive --check --offline
        iacup lock --recursive --platform <host>,darwin_arm64 --offline
        iacup lock --recursive --platform <host> --platform darwin_arm64
        cat iacup.lock
        cat free/.terraform.lock.hcl
        iacup lock --recursive --platform windows_amd64 --dry-run [--json]
        iacup list
        rm held
        iacup lock --check
        iacup lock --recursive --check
        iacup lock --recursive
        cat iacup.lock",
    );
    it.check("lock");
}

#[test]
fn upgrading() {
    let mut it = repository();
    it.script("iacup lock --recursive --platform <host>");
    it.note("Newer releases of everything are published.");
    for (name, version) in [
        ("terraform", "1.9.8"),
        ("terraform", "1.9.9"),
        ("terraform", "1.10.0"),
        ("kustomize", "5.8.1"),
        (AWS, "3.74.0"),
        (AWS, "3.75.0"),
        (THING, "2.0.0"),
    ] {
        publish(&it, name, version);
    }
    it.each_alone(
        "iacup lock --recursive --refresh
        iacup lock --recursive --upgrade; cat iacup.lock; cat free/.terraform.lock.hcl
        iacup lock --recursive --upgrade --json
        iacup lock --recursive --upgrade --dry-run [--json]
        iacup lock --recursive --upgrade --check
        iacup lock --recursive --upgrade --offline
        iacup lock --upgrade
        iacup lock --recursive --upgrade terraform
        iacup lock --recursive --upgrade terraform@1.9.8
        iacup lock --recursive --upgrade terraform@1.10.0
        iacup lock --recursive --upgrade kustomize hashicorp/aws
        iacup lock --recursive --upgrade hashicorp/aws@3.74.0 [--json]
        iacup lock --recursive --upgrade hashicorp/aws@9.0.0
        iacup lock --recursive --upgrade tofu hashicorp/null
        iacup outdated --recursive --refresh [--json]",
    );
    it.check("lock-upgrade");
}
