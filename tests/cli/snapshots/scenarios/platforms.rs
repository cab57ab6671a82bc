//! Releases that lack a build, and pins that ask for another CPU's.

use iacup_testkit::executables::{header, host};

use super::{AWS, needing, start};

#[test]
fn a_missing_build_and_emulation() {
    let mut it = start(&[]);
    it.vendor
        .publish_for("terraform", "1.0.1", &["darwin_amd64", &host()]);
    it.vendor.publish_for(
        "terraform",
        "1.5.7",
        &["darwin_amd64", "darwin_arm64", &host()],
    );
    it.vendor
        .publish_provider_for(AWS, "2.0.0", &["darwin_amd64", &host()], None);
    it.vendor.publish_provider_for(
        AWS,
        "3.74.0",
        &["darwin_amd64", "darwin_arm64", &host()],
        None,
    );
    it.write("../iacup-darwin", header("darwin_arm64"));
    it.file("main.tf", &needing("hashicorp/aws", "< 3"));
    for pin in [
        "1.0.1",
        "1.0 --emulate",
        "1.5.7 --emulate",
        "1.5.7 --arch amd64",
    ] {
        it.script(&format!("iacup pin terraform@{pin}\ncat iacup.toml"));
        it.each_alone(
            "iacup install --platform darwin_arm64 [--json]
            iacup install hashicorp/aws@2.0.0 --platform darwin_arm64
            iacup lock --platform darwin_arm64; cat iacup.lock; cat .terraform.lock.hcl
            iacup mirror ../out --platform darwin_arm64 --json
            iacup export --platform darwin_arm64 --output ../out.tar --with-iacup ../iacup-darwin --json",
        );
    }
    it.script("iacup pin terraform@1.0.1 --native\ncat iacup.toml");
    it.each_alone(
        "IACUP_EMULATE=1 iacup install --platform darwin_arm64
        IACUP_ARCH=amd64 iacup install terraform@1.5.7 --platform darwin_arm64",
    );
    it.check("platforms");
}

/// Only this CPU runs linux_386 builds, and the list of supported platforms names it.
#[test]
#[cfg(target_arch = "x86_64")]
fn on_linux_amd64() {
    let mut it = start(&[("terraform", "1.5.7")]);
    it.vendor.publish_for("terraform", "0.11.0", &["linux_386"]);
    it.script(
        "iacup install terraform@1.5.7 --platform freebsd_amd64
        iacup install terraform@1.5.7 --platform nonsense
        iacup install terraform@0.11.0 --platform linux_386
        iacup pin terraform@0.11.0
        terraform version
        iacup status
        iacup pin terraform@0.11.0 --emulate
        iacup status [--json]
        iacup which terraform
        iacup lock --platform <host>
        cat iacup.lock
        rm iacup.lock
        iacup pin terraform@0.11 --native
        iacup which terraform
        IACUP_ARCH=386 iacup which terraform
        TFENV_ARCH=386 iacup status
        TFENV_ARCH=386 iacup doctor --offline",
    );
    it.check("platforms-linux-amd64");
}
