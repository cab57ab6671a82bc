//! Keeps the engine from running a provider that the policy forbids, in a root that ran `init`
//! before the rule came.

use std::path::Path;

use crate::base::{Files, Limit, Result};
use crate::model::{Origin, PackageName, Version};
use crate::project::{TERRAFORM_LOCK, TerraformLock};
use crate::settings::{Policy, Subject};

/// Fails if the `.terraform.lock.hcl` in `dir` names a provider that the policy forbids.
pub fn check(files: &Files, policy: &Policy, dir: &Path) -> Result<()> {
    let Some(file) = files.read_text_if_present(&dir.join(TERRAFORM_LOCK), Limit::LOCK)? else {
        return Ok(());
    };
    if is_plainly_permitted(policy, &file.text) {
        return Ok(());
    }

    let lock = TerraformLock::parse(file)?;
    for ((address, entry), location) in lock.entries.into_iter().zip(lock.locations.into_values()) {
        let provider = Subject::package(&PackageName::Provider(address), Some(&entry.version));
        policy.check(&provider, &Origin::File(location))?;
    }
    Ok(())
}

/// Whether the file is laid out as Terraform writes it, and the policy permits all its providers.
/// The text is only skimmed, since parsing the HCL would double the shim's time.
fn is_plainly_permitted(policy: &Policy, text: &str) -> bool {
    let mut blocks = text.split("provider").skip(1);
    blocks.all(|block| skim(block).is_some_and(|provider| policy.permits(&provider)))
}

/// The provider and version in the text that follows the keyword `provider`.
fn skim(block: &str) -> Option<Subject> {
    let (address, rest) = block.strip_prefix(" \"")?.split_once("\" {\n  version")?;
    let value = rest.trim_start_matches(' ').strip_prefix("= \"")?;
    let version: Version = value[..value.find('"')?].parse().ok()?;

    let name = PackageName::Provider(address.parse().ok()?);
    Some(Subject::package(&name, Some(&version)))
}
