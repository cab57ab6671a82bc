//! `install`, and the commands that show, run and remove what it installed.

use iacup_testkit::executables::host;
use iacup_testkit::sha256;

use super::{AWS, THING, needing, publish, start};

#[test]
fn specs() {
    let mut it = start(&[
        ("terraform", "1.5.7 1.9.7 1.9.8 1.10.0-rc1"),
        ("tofu", "1.9.1"),
        ("terragrunt", "1.0.6"),
        ("kustomize", "5.8.1"),
        (AWS, "3.74.0"),
        (THING, "1.0.0"),
    ]);
    it.script(&format!(
        "iacup list [--json]
        iacup install [--json]
        iacup install terraform@1.5.7 [--json]
        iacup install terraform@1.5.7
        iacup install terraform@1.5.7 --force [--json]
        iacup install terraform@1.9.7 --quiet
        iacup install terraform@1.9.8 --verbose
        iacup install tofu terragrunt kustomize hashicorp/aws {THING} --json
        iacup install terraform@1.5.7 hashicorp/aws --platform darwin_arm64
        iacup install terraform@1.5.7 terraform@9.9.9 [--json]
        iacup list [--json]
        iacup list terraform@1.9 [--json]
        iacup list terraform --remote [--json]
        iacup list terraform@1.9 --remote --offline
        iacup list kustomize --remote --refresh
        iacup list hashicorp/aws --remote [--json]
        iacup list hashicorp/aws --remote --offline [--json]
        iacup which terraform@1.5.7 [--json]
        iacup which hashicorp/aws [--json]
        iacup which terraform@1.10.0-rc1 [--json]
        iacup which terraform@1.10.0-rc1 --install --json
        iacup exec terraform@1.5.7 -- echo -a 'b c' --json
        iacup exec terraform@1.5.7 exit 2
        iacup exec terraform@9.9.9 version
        terraform +1.5.7 exit 2
        find '../iacup home/tools'
        find '../iacup home/providers'
        cat '../iacup home/receipts/tools/terraform/1.5.7/<host>.toml'
        cat '../iacup home/receipts/tools/terragrunt/1.0.6/<host>.toml'
        cat '../iacup home/receipts/tools/kustomize/5.8.1/<host>.toml'
        cat '../iacup home/receipts/providers/{AWS}/3.74.0/<host>.toml'
        cat '../iacup home/receipts/providers/{THING}/1.0.0/<host>.toml'
        cat '../iacup home/cache/versions/terraform.txt'
        iacup uninstall terraform@1.5.7 --platform darwin_arm64
        iacup uninstall terraform@1.9 hashicorp/aws@3.74.0 --json
        iacup uninstall terraform@1.9 [--json]
        iacup uninstall 'terraform@< 1.9' tofu@7
        iacup uninstall terraform@latest
        iacup list
        IACUP_AUTO_INSTALL=false terraform +1.9.8 version
        IACUP_AUTO_INSTALL=false iacup exec terraform@1.9.8 version"
    ));
    it.check("install-specs");
}

#[test]
fn a_repository() {
    let mut it = start(&[
        ("terraform", "1.5.7 1.9.8"),
        ("kustomize", "5.8.1"),
        (AWS, "3.74.0"),
    ]);
    it.file(
        "iacup.toml",
        "[tools]\nterraform = \"1.9\"\nkustomize = \"5\"\n",
    );
    it.file("new/main.tf", &needing("hashicorp/aws", ">= 3"));
    it.file("old/.terraform-version", "1.5.7\n");
    it.file(".gitignore", "ignored\n");
    it.file("ignored/.terraform-version", "0.1.1\n");
    it.each_alone(
        "iacup install
        iacup -C old install --json
        iacup install --recursive [--json]
        iacup install --recursive --platform darwin_arm64
        iacup install --recursive --locked [--json]
        IACUP_LOCKED=1 terraform version",
    );
    it.script(
        "iacup lock --recursive --platform <host>
        iacup status --recursive [--json]
        iacup install --recursive --locked --platform darwin_arm64
        iacup install --recursive --locked
        iacup install --recursive --locked --force --json
        iacup install terraform@1.5 --locked
        iacup status --recursive [--json]",
    );
    it.file("broken/.terraform-version", "soon\n");
    it.script("iacup install --recursive [--json]\niacup status --recursive [--json]");
    it.check("install-repository");
}

#[test]
fn a_given_hash() {
    let mut it = start(&[("terraform", "1.5.7"), (AWS, "3.74.0")]);
    let unlisted = publish(&it, "terragrunt", "0.18.0");
    let (right, wrong) = (
        sha256(&it.vendor.get(&unlisted.assets[&host()]).unwrap()),
        "0".repeat(64),
    );
    it.script(&format!(
        "iacup install terragrunt@0.18.0 [--json]
        iacup install terragrunt@0.18.0 --sha256 {wrong}
        iacup install terraform@1.5.7 --sha256 {wrong}
        iacup install hashicorp/aws@3.74.0 --sha256 {wrong}
        iacup install terragrunt@0.18.0 --sha256 {right} [--json]
        iacup install terragrunt@0.18.0 --sha256 {wrong}
        iacup list
        iacup pin terragrunt@0.18.0
        iacup lock
        cat iacup.lock"
    ));
    it.check("install-sha256");
}
