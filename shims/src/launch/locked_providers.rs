//! Keeps the engine from running a provider that the policy forbids, in a root that ran `init` before the rule came.

use std::path::Path;

use crate::base::{Files, Limit, Result};
use crate::model::{Origin, PackageName};
use crate::project::{TERRAFORM_LOCK, TerraformLock};
use crate::settings::{Policy, Subject};

pub fn check(files: &Files, policy: &Policy, dir: &Path) -> Result<()> {
    let Some(file) = files.read_text_if_present(&dir.join(TERRAFORM_LOCK), Limit::LOCK)? else {
        return Ok(());
    };
    if is_plainly_permitted(policy, &file.text) {
        return Ok(());
    }
    let lock = TerraformLock::parse(file)?;
    for ((address, entry), location) in lock.entries.into_iter().zip(lock.locations.into_values()) {
        policy.check(
            &Subject::package(&PackageName::Provider(address), Some(&entry.version)),
            &Origin::File(location),
        )?;
    }
    Ok(())
}

/// Parsing the HCL would double the shim's time. So a file that is laid out as Terraform writes it is only skimmed.
fn is_plainly_permitted(policy: &Policy, text: &str) -> bool {
    let is_permitted = |block: &str| {
        let (address, rest) = block.strip_prefix(" \"")?.split_once("\" {\n  version")?;
        let (version, _) = rest
            .trim_start_matches(' ')
            .strip_prefix("= \"")?
            .split_once('"')?;
        let name = PackageName::Provider(address.parse().ok()?);
        Some(policy.permits(&Subject::package(&name, Some(&version.parse().ok()?))))
    };
    text.split("provider")
        .skip(1)
        .all(|block| is_permitted(block) == Some(true))
}
