//! `mirror` and `export`, and the files that they write.

use iacup_testkit::executables::{header, host};

use super::{AWS, THING, Transcript, needing, start};

fn repository() -> Transcript {
    let mut it = start(&[
        ("terraform", "1.5.7 1.9.8"),
        ("kustomize", "5.8.1"),
        (AWS, "3.74.0"),
        (THING, "1.0.0"),
    ]);
    it.file(
        "iacup.toml",
        "[tools]\nterraform = \"1.9\"\nkustomize = \"5\"\n",
    );
    it.file("app/main.tf", &needing("hashicorp/aws", ">= 3"));
    it.file(
        "mac/iacup.toml",
        "platforms = [\"darwin_arm64\"]\n[tools]\nterraform = \"1.5.7\"\n",
    );
    it
}

#[test]
fn mirror() {
    let mut it = repository();
    it.each_alone(
        "cd ../user && iacup mirror ../out [--json]
        iacup mirror ../out iacup
        iacup mirror ../out --recursive --json
        iacup lock --platform <host>,darwin_arm64; iacup mirror ../out --json",
    );
    it.script(&format!(
        "iacup mirror ../mirror --verify [--json]
        iacup mirror ../mirror --recursive --platform <host> [--json]
        iacup mirror ../mirror terraform@1.5.7 {THING} --platform darwin_arm64
        find ../mirror
        cat ../mirror/_iacup/manifest.json
        cat ../mirror/_iacup/versions/terraform.json
        cat ../mirror/{AWS}/index.json
        cat ../mirror/{AWS}/3.74.0.json
        cat ../mirror/registry.terraform.io/.well-known/terraform.json
        cat ../mirror/registry.terraform.io/v1/providers/hashicorp/aws/versions
        iacup mirror ../mirror --verify [--json]
        IACUP_MIRROR=../mirror iacup list terraform --remote
        IACUP_MIRROR=../mirror iacup install terraform@1.5.7
        IACUP_MIRROR=../mirror iacup install tofu
        IACUP_MIRROR=../mirror iacup install hashicorp/null
        IACUP_MIRROR=../mirror iacup install terraform kustomize hashicorp/aws --offline
        IACUP_MIRROR=../mirror IACUP_MIRROR_KEY=RWQ{key} iacup install terraform --force
        IACUP_MIRROR_KEY=RWQ{key} iacup mirror ../mirror --verify
        iacup mirror ../mirror terraform@9.9.9 --prune [--json]
        iacup mirror ../mirror terraform@1.9.8 --prune [--json]
        find ../mirror
        rm ../mirror/_iacup/versions/terraform.json",
        key = "A".repeat(53)
    ));
    it.note("The archive is changed.");
    it.write(
        format!(
            "../mirror/releases.hashicorp.com/terraform/1.9.8/terraform_1.9.8_{}.zip",
            host()
        ),
        "changed",
    );
    it.script("iacup mirror ../mirror --verify [--json]\niacup mirror ../mirror terraform@1.9.8\niacup mirror ../mirror --verify");
    it.check("mirror");
}

#[test]
fn export() {
    let mut it = repository();
    it.write("../iacup-darwin", header("darwin_arm64"));
    it.config("[defaults]\nterraform = \"1.9\"\ntofu = \"1.9.1\"\n[credentials.\"a.example\"]\ntoken = \"secret\"");
    it.file("../own.toml", "# Ours.\noffline = true\n");
    let here = "--platform <host> --output ../out.tar --with-iacup ../iacup";
    let there = "--platform darwin_arm64 --output ../out.tar";
    it.each_alone(&format!(
        "iacup export --recursive {here} [--json]; tar ../out.tar
        SOURCE_DATE_EPOCH=86400 iacup export terraform@1.5 {there} --with-iacup ../iacup-darwin --prefix /tools --config ../own.toml; tar ../out.tar
        iacup export --recursive {there} --with-iacup ../iacup-darwin --json
        iacup export terraform@1.5.7 {there}
        iacup export terraform@1.5.7 {there} --with-iacup ../iacup
        iacup export terraform@1.5.7 terraform@9.9.9 {here} [--json]; tar ../out.tar
        iacup export terraform@1.5.7 --platform <host> --output app"
    ));
    it.config("");
    it.script(&format!("cd ../user && iacup export {here} [--json]"));
    it.check("export");
}
