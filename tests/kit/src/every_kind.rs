//! A repository that uses each kind of package, for the tests of what lists them all.

use crate::executables::{foreign, host};
use crate::{Sandbox, archives};

const APP: &str = r#"terraform {
  required_providers {
    aws   = { source = "hashicorp/aws" }
    thing = { source = "registry.corp.example/team/thing" }
  }
}
module "net" {
  source = "git::https://builder:s3cret@github.com/acme/net.git//vpc?ref=v1.0.0"
}
"#;
const NET: &str = "module \"label\" {\n  source = \"acme/label/null\"\n  version = \"~> 1.0\"\n}\n";
const RULESET: &str = "github.com/acme/tflint-ruleset-cloud";

impl Sandbox {
    /// Publishes stand-ins too. Locking it takes `add_git` and `trusting_companions`.
    pub fn write_repository_with_every_kind(&self) {
        let vendor = &self.vendor;
        vendor.publish("terraform", "1.9.8");
        vendor.publish("kustomize", "5.8.1");
        vendor.publish_companion("tflint", "0.62.1", None);
        vendor.publish_ruleset(RULESET, "cloud", "1.0.0", None);
        vendor.publish_provider("registry.terraform.io/hashicorp/aws", "3.74.0");
        vendor.publish_provider("registry.corp.example/team/thing", "1.0.0");
        vendor
            .repository("github.com/acme/net")
            .release("v1.0.0", &[("vpc/main.tf", NET)]);
        vendor
            .repository("git.example.test/acme/base")
            .release("base/v1+2", &[("kustomization.yaml", "{}")]);
        vendor.put(
            "files.example.test/label.zip",
            archives::zip(&[("main.tf", b"")]),
        );
        let location = "https://files.example.test/label.zip?token=s3cret";
        vendor.publish_module("registry.terraform.io/acme/label/null", "1.2.0", location);

        let platforms = format!("platforms = [\"{}\", \"{}\"]\n", host(), foreign());
        self.write(
            "iacup.toml",
            platforms + "[tools]\nterraform = \"1.9\"\ntflint = \"0.62.1\"\n",
        );
        self.write("app/main.tf", APP);
        self.write(
            "app/.tflint.hcl",
            format!("plugin \"cloud\" {{\n  source = \"{RULESET}\"\n  version = \"1.0.0\"\n}}\n"),
        );
        self.write("k8s/.kustomize-version", "5.8.1");
        self.write(
            "k8s/kustomization.yaml",
            "resources:\n- https://git.example.test/acme/base?ref=base/v1%2B2\n",
        );
    }
}
