//! Small pieces of configuration that tests in several folders write.

use iacup_testkit::Signer;

/// A `.tflint.hcl` with the ruleset `cloud`, which `signer` must have signed.
pub fn signed_ruleset(source: &str, version: &str, signer: &Signer) -> String {
    let key = signer.armored();
    format!(
        r#"plugin "cloud" {{
  enabled     = true
  source      = "{source}"
  version     = "{version}"
  signing_key = <<KEY
{key}
KEY
}}
"#
    )
}

pub fn calling(name: &str, source: &str) -> String {
    format!("module \"{name}\" {{\n  source = \"{source}\"\n}}\n")
}

pub fn calling_version(name: &str, source: &str, version: &str) -> String {
    format!("module \"{name}\" {{\n  source  = \"{source}\"\n  version = \"{version}\"\n}}\n")
}

pub fn needing_aws(constraint: &str) -> String {
    let aws = format!("aws = {{ source = \"hashicorp/aws\", version = \"{constraint}\" }}");
    format!("terraform {{\n  required_providers {{\n    {aws}\n  }}\n}}\n")
}

/// A `terragrunt.hcl` whose module comes from `source`.
pub fn unit_of(source: &str) -> String {
    format!("terraform {{\n  source = \"{source}\"\n}}\n")
}
