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
