//! Peak memory for a module that a program has generated.

use anyhow::Result;
use iacup_testkit::Sandbox;

use super::Setup;
use super::measure::{case, compare, time_and_memory};

/// `start`, then as many numbered parts as make it `megabytes` long, then `end`.
fn generated(megabytes: usize, start: &str, part: impl Fn(usize) -> String, end: &str) -> String {
    let mut text = start.to_owned();
    for index in (0..).take(megabytes * 1_000_000 / part(0).len()) {
        text += &part(index);
    }
    text + end
}

pub fn run(setup: &Setup) -> Result<()> {
    let sandbox = Sandbox::new(&setup.binaries).set_up();
    sandbox.vendor.publish("terraform", "1.9.8");
    sandbox
        .vendor
        .publish_provider("registry.terraform.io/hashicorp/aws", "1.0.0");
    sandbox.write("iacup.toml", "");
    let native = |index| {
        format!(
            "resource \"aws_instance\" \"it_{index:06}\" {{\n  ami  = var.ami\n  tags = {{ Name = \"it\" }}\n}}\n"
        )
    };
    sandbox.write(
        "hcl/main.tf",
        generated(
            8,
            "terraform {\n  required_version = \"~> 1.9\"\n}\n",
            native,
            "",
        ),
    );
    let json = |index| {
        format!(
            "\"it_{index:06}\": {{\"ami\": \"${{var.ami}}\", \"tags\": {{\"Name\": \"it\"}}}},\n"
        )
    };
    let start = r#"{"terraform": {"required_version": "~> 1.9"}, "resource": {"aws_instance": {"#;
    sandbox.write(
        "json/main.tf.json",
        generated(26, start, json, r#""last": {}}}}"#),
    );
    let sandbox = &sandbox;
    for (dir, title) in [
        ("hcl", "An 8 MB .tf of small resources"),
        ("json", "A 26 MB .tf.json of small resources"),
    ] {
        let lines = [
            "iacup lock",
            "iacup install",
            "iacup status",
            "terraform init",
            "terraform plan",
        ];
        let cases = lines.map(|line| {
            case(line, move || {
                time_and_memory(sandbox, &sandbox.line(dir, line))
            })
        });
        compare(title, 3, cases.into())?;
    }
    Ok(())
}
