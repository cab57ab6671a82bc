//! `terraform init` through the shim: what Terraform is given, and the files that are left.

use iacup_testkit::{Fault, Signer};

use super::{AWS, THING, Transcript, needing, pinning_terraform, publish, start};

fn root(terraform: &str, providers: &str) -> Transcript {
    let mut it = start(&[
        ("terraform", terraform),
        (AWS, "3.74.0 3.75.0"),
        (THING, "1.0.0"),
    ]);
    it.file("iacup.toml", &(pinning_terraform(terraform) + providers));
    it.file("app/main.tf", &needing("hashicorp/aws", "~> 3.74"));
    it.file("app/thing.tf", &needing(THING, "1.0.0"));
    it
}

#[test]
fn with_the_store() {
    let mut it = root("1.5.7", "");
    it.each_alone(
        "cd app && IACUP_PROVIDER_STORE=false terraform init; find app
        cd app && terraform init -plugin-dir=mine; find app
        cd app && terraform init -help; find app
        cd app && terraform init -lockfile=readonly; find app
        cd app && TF_DATA_DIR=data terraform init; find app
        cd app && IACUP_LOCKED=1 terraform init; find app
        cd app && iacup exec terraform init; find app
        terraform -chdir=absent init",
    );
    it.script(
        "terraform -chdir=app init -input=false\nfind app\ncat app/.terraform.lock.hcl\niacup list",
    );
    it.note("3.76.0 is published.");
    publish(&it, AWS, "3.76.0");
    it.script(
        "cd app && terraform init
        find app
        cd app && TF_CLI_ARGS_init=-upgrade terraform init
        find app
        cat app/.terraform.lock.hcl
        cd app && IACUP_PROVIDER_STORE=false terraform init
        find app",
    );
    it.check("init-store");
}

#[test]
fn with_a_mirror_and_offline() {
    let mut it = root("1.5.7", "");
    it.each_alone(
        "cd app && IACUP_OFFLINE=1 terraform init\ncd app && IACUP_MIRROR=<mirror-url> terraform init; find app",
    );
    it.script("iacup mirror ../mirror terraform@1.5.7 hashicorp/aws@3.74.0");
    it.each_alone("cd app && IACUP_MIRROR=<root>/mirror terraform init; find app");
    it.script(&format!(
        "iacup mirror ../mirror {THING}
        cd app && IACUP_MIRROR=<root>/mirror IACUP_OFFLINE=1 terraform init -input=false
        find app
        cat app/.terraform.lock.hcl
        rm app/.terraform
        cd app && IACUP_OFFLINE=1 terraform init
        find app
        iacup uninstall hashicorp/aws@3.74.0
        iacup doctor --recursive --offline
        cd app && IACUP_OFFLINE=1 terraform init
        find app"
    ));
    it.check("init-mirror-and-offline");
}

#[test]
fn with_a_provider_that_cannot_be_had() {
    let mut it = root("1.5.7", "");
    let init = "cd app && terraform init; find app";
    it.note("One provider's archive is missing.");
    it.vendor.fail_always(
        "terraform-provider-thing_1.0.0_linux",
        Fault::Status(404, Vec::new()),
    );
    it.each_alone(init);
    it.vendor.release();
    it.note("Its signature is by another key.");
    it.vendor.fail_always(
        "thing_1.0.0_SHA256SUMS.72D7468F.sig",
        Fault::Body(Signer::generate().sign(b"")),
    );
    it.each_alone(init);
    it.vendor.release();
    let hashes = format!("hashes = [\"zh:{}\"]", "0".repeat(64));
    it.file(
        "app/.terraform.lock.hcl",
        &format!("provider \"{AWS}\" {{\n  version = \"3.74.0\"\n  {hashes}\n}}\n"),
    );
    it.each_alone(&format!(
        "{init}\ncd app && IACUP_MIRROR=<mirror-url> terraform init; find app"
    ));
    it.check("init-failures");
}

#[test]
fn before_0_14() {
    for terraform in ["0.12.31", "0.13.7"] {
        let mut it = root(terraform, "");
        let inits = "cd app && terraform init; find app\ncd app && IACUP_MIRROR=<mirror-url> terraform init; find app";
        it.each_alone(inits);
        it.script("iacup pin hashicorp/aws@3.74.0");
        it.each_alone(inits);
        it.script(&format!("iacup pin {THING}@1.0.0\ncat iacup.toml"));
        it.each_alone(inits);
        it.file("app/main.tf", &needing("hashicorp/aws", ">= 3.75"));
        it.each_alone(inits);
        it.check(&format!("init-{terraform}"));
    }
}
